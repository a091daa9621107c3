"""What can be tested without Slurm: that a seed fixes its case, and that the checks can fail."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.prove import checks
from tests.prove.case import Case, Job
from tests.prove.cluster import Part
from tests.prove.draw import draw_case
from tests.prove.oracle import Obstacle, Oracle

SLURM = {
    "safe": True,
    "multifactor": True,
    "assoc_limit_stop": False,
    "half_life": 0,
    "partitions": {"long": {"DefaultTime": 60}, "short": {"DefaultTime": 10, "QOS": "part"}},
}
FILES = {
    "settings": {},
    "qos": {"normal": {}, "fast": {"usagefactor": 4}, "scavenger": {"usagefactor": 0}, "part": {"grpjobs": 100}},
    "accounts": {
        "science": {"qos": ["normal", "fast", "scavenger"]},
        "physics": {"parent": "science", "groups": ["physics"]},
    },
    "groups": {"physics": ["alice", "bob"]},
}


def oracle_with(science, *jobs):
    oracle = Oracle(SLURM, FILES, has_comments=True)
    for key, value in science.items():
        oracle.happen({"edit": f"accounts.science.{key}", "to": value})
    oracle.apply()
    for job in jobs:
        oracle.submit(job)
    return oracle


def job(name="j1", **request):
    return Job(name, "alice", "physics", **request)


def test_the_harness_loads_nothing_of_the_product():
    script = "import sys, tests.prove.shorten; print([name for name in sys.modules if 'sacctsync' in name])"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True) == "[]\n"


def test_a_seed_fixes_its_case_and_the_saved_text_gives_it_back():
    script = (
        "from tests.prove.draw import draw_case; print(*(draw_case(seed).text() for seed in range(9)), sep='---\\n')"
    )
    texts = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2], text=True)
    assert list(map(Case.parse, texts.split("---\n"))) == list(map(draw_case, range(9)))


@pytest.mark.parametrize(
    ("science", "request_", "causes"),
    [
        ({"grpjobs": 0}, {}, ["grpjobs"]),
        ({"grpjobs": 0}, {"partition": "short"}, []),
        ({"closed": True}, {"partition": "short", "qos": "scavenger"}, ["closed"]),
        ({"maxwall": 30}, {}, ["maxwall"]),
        ({"maxwall": 30, "temporary": [{"until": 1, "maxwall": 90}]}, {}, []),
        ({"allocation": {"cpu": "100min"}}, {}, []),
        ({"allocation": {"cpu": "100min"}}, {"qos": "fast"}, ["allocation"]),
        ({"allocation": {"cpu": "100min", "until": -1}}, {"qos": "scavenger"}, []),
    ],
)
def test_the_oracle_follows_the_manual(science, request_, causes):
    asking = job(**request_)
    assert oracle_with(science, asking).obstacles(asking, []) == [Obstacle(cause, "science") for cause in causes]


def test_an_accounts_new_name_closes_the_old_one_and_takes_its_use_along():
    oracle = oracle_with({})
    oracle.happen({"use": "physics/alice", "minutes": {"cpu": 100}})
    renamed = FILES["accounts"]["physics"] | {"renamed_from": "physics", "allocation": {"cpu": "100min"}}
    oracle.happen({"edit": "accounts.optics", "to": renamed})
    oracle.happen({"edit": "accounts.physics", "to": None})
    oracle.apply()
    old, new = job("j1"), Job("j2", "bob", "optics")
    for asking, obstacle in ((old, Obstacle("closed", "physics")), (new, Obstacle("allocation", "optics"))):
        oracle.submit(asking)
        assert oracle.obstacles(asking, []) == [obstacle]


def test_starts_pass_if_some_order_allows_them():
    plain, overriding, another = job("j1"), job("j2", partition="short"), job("j3")
    oracle = oracle_with({"grpjobs": 1}, plain, overriding, another)
    assert not list(checks.starts_were_allowed(oracle, [overriding, plain], []))
    [found] = checks.starts_were_allowed(oracle, [overriding, plain, another], [])
    assert found.kind == "started in spite of grpjobs"


def test_a_job_that_ends_or_runs_into_our_quota_is_found():
    running = Part("j1", "1", "RUNNING", "None", 60)
    assert [found.job for found in checks.running_jobs_go_on([running], [running._replace(state="TIMEOUT")])] == ["j1"]
    oracle, jobs = oracle_with({}, job()), {"j1": job()}
    assert not list(checks.no_quota_will_end_a_job(oracle, jobs, [running], {("science", "cpu"): 60}))
    assert list(checks.no_quota_will_end_a_job(oracle, jobs, [running], {("science", "cpu"): 59}))


def test_a_wrong_explanation_and_a_silent_impact_are_found():
    waiting, closed = Part("j1", "1", "PENDING", "AssocGrpJobsLimit", 60), [Obstacle("closed", "science")]
    limit = {"field": "maxjobs", "named_by_slurm": True, "code": "limit"}
    answer = {"reason": waiting.reason, "message": "", "limits": [limit]}
    kinds = [found.kind for found in checks.why_is_right(waiting, closed, answer)]
    assert kinds == ["why does not find the limit behind AssocGrpJobsLimit", "why does not say closed"]
    assert list(checks.impact_foretold({"impact": []}, {"j1": "1"}, {"j1"}, {"j1": closed}))


def test_a_value_an_id_or_usage_that_is_not_back_is_found():
    oracle = oracle_with({})
    first, now = {"physics": {"id": "4", "grptres": "cpu=8"}}, {"physics": {"id": "9", "grptres": "cpu=8,node=0"}}
    kinds = [found.kind for found in checks.values_are_back(oracle, first, now, {})]
    assert kinds == ["grptres did not come back", "id did not come back"]
    assert list(checks.usage_is_kept(oracle, {"physics/alice": 90}, {"physics/alice": 0}, seconds=5))
