"""Cases that need no scheduler to judge them."""

import json
from dataclasses import replace

import pytest

from sacctsync.model.controller import Enforced, Job, Partition, SlurmConf
from sacctsync.model.job_ids import is_part_of, parse_job_id
from sacctsync.model.state import Key
from tests.review.states import write_snapshot

WHY = ("why", "--state", "snapshot.json")
PHYSICS = Key("alpha", "physics")


def queued(reason, cpus=2, **more):
    asked = {"qos": "normal", "minutes": 90, "tres": {"cpu": cpus, "mem": 8000, "node": 1}, **more}
    return Job("7", "physics", "alice", pending=True, reason=reason, **asked)


def limits(offline, *keys):
    [job] = json.loads(offline(*WHY, "7", "--format", "json").stdout)["jobs"]
    return [tuple(limit[key] for key in keys) for limit in job["limits"]]


@pytest.mark.parametrize(
    ("typed", "printed", "expected"),
    [
        ("812", "812", True),
        (" 0812 ", "812_4", True),
        ("812.batch", "812+1", True),
        ("812_[1-5%2]", "812_[1-5%2]", True),
        ("812_9", "812_[1-5,9%2]", True),
        ("812_2", "812_[3-5,9%2]", False),
        ("812_4", "812_[1-9:2]", False),
        ("812_1", "812_10", False),
        ("81", "812", False),
    ],
)
def test_job_ids_as_they_are_typed(typed, printed, expected):
    assert is_part_of(parse_job_id(typed), printed) == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["alice"], "for a user, write --user alice"),
        (["7,8"], "is not a job id"),
        (["0"], "is not a job id"),
        (["9" * 10], "is not a job id"),
        ([""], "is not a job id"),
        (["--user", "a,b"], "is not a name"),
        (["--user", ""], "is not a name"),
        (["7", "--user", "alice"], "not both"),
    ],
)
def test_wrong_usage(offline, words, message):
    assert message in offline("why", *words, code=64).stderr


def test_a_temporary_value_says_when_it_lifts_a_limit(files, offline):
    files.settings(timezone="UTC")
    files.accounts("""
        physics:
          share: 10
          users: [alice]
          maxwall: 60
          temporary:
            - {from: 2900-01-01, until: 2900-01-31, maxwall: 70}
            - {from: 2900-03-01, until: 2900-03-31, maxwall: 120}
    """)
    write_snapshot(files, jobs=(queued("AssocMaxWallDurationPerJobLimit"),))
    assert "The files make it 02:00:00 on 2900-03-01 00:00." in offline(*WHY, "7").stdout


def test_a_limit_that_is_not_as_in_the_files_or_the_database(files, offline):
    files.accounts("physics: {share: 10, users: [alice], maxwall: 60}")
    write_snapshot(files, jobs=(queued("AssocMaxWallDurationPerJobLimit"),))
    files.accounts("physics: {share: 10, users: [alice], maxwall: 600}")
    assert "set by hand, or the files are not applied yet: accounts.yaml:1 has 10:00:00" in offline(*WHY, "7").stdout
    stale = {PHYSICS._replace(user="alice"): Enforced({"maxwall": 30}, {})}
    write_snapshot(files, jobs=(queued("AssocMaxWallDurationPerJobLimit"),), associations=stale)
    assert "00:30:00 of run time for each job (maxwall, only in the controller" in offline(*WHY, "7").stdout


def test_an_account_that_is_closed_under_its_earlier_name_points_to_the_new_one(files, offline):
    files.accounts("physics: {share: 10, users: [alice], closed: true}")
    write_snapshot(files, jobs=(queued("AssocGrpJobsLimit"),))
    files.accounts("optics: {share: 10, users: [alice], renamed_from: physics}")
    assert "account physics is closed: it is now optics (accounts.yaml:1)" in offline(*WHY, "7").stdout


def test_a_generated_account_has_the_line_of_its_generator(files, offline):
    files.groups({"hpc-physics": "alice"})
    files.accounts('"{name}":\n  for_each: {group: "hpc-{name}"}\n  share: 10\n  maxwall: 60\n')
    write_snapshot(files, jobs=(queued("AssocMaxWallDurationPerJobLimit"),))
    assert limits(offline, "set_by", "line") == [("file", 4)]


def test_the_limit_that_slurm_names_is_shown_even_if_the_job_seems_to_fit(files, offline):
    files.accounts("physics: {share: 10, users: [alice], maxtres: cpu=4}")
    write_snapshot(files, jobs=(queued("AssocMaxCpuPerJobLimit"),))
    assert "it may need more than squeue shows" in offline(*WHY, "7").stdout
    assert limits(offline, "field", "needed") == [("maxtres", None)]
    write_snapshot(files, jobs=(queued("AssocGrpCpuLimit"),))
    assert "none of that kind binds the job now" in offline(*WHY, "7").stdout


def test_a_limit_in_one_of_several_partitions_holds_a_job_only_if_slurm_names_it(files, offline):
    files.qos("short: {maxwall: 10}")
    files.accounts("physics: {share: 10, users: [alice]}")
    partitions = (Partition("main"), Partition("debug", "short"))
    for reason, expected in (("Priority", 0), ("QOSMaxWallDurationPerJobLimit", 1)):
        write_snapshot(files, jobs=(queued(reason, partitions=("main", "debug")),), partitions=partitions)
        assert limits(offline, "doubt") == [("this holds in only some of its partitions or QOS",)] * expected


@pytest.mark.parametrize(
    ("queue", "blocked_by"),
    [
        ({"7": "AssocMaxJobsLimit", "8": "Priority"}, [None, None]),
        (
            {"7": "AssocMaxJobsLimit", "9+0": "Resources", "9+1": "Resources", "11": "Priority"},
            [None, "7", "7", "9+0"],
        ),
        ({"9+0": "AssocGrpJobsLimit", "9+1": "Resources", "11": "Priority"}, [None, None, "9+0"]),
        ({"7": "Dependency", "9+0": "Resources", "11": "Priority", "12": "AssocGrpJobsLimit"}, [None] * 4),
    ],
)
def test_under_assoc_limit_stop_any_limit_holds_up_a_heterogeneous_job_and_that_holds_up_the_rest(
    files, offline, queue, blocked_by
):
    files.accounts("physics: {share: 10, users: [alice]}")
    jobs = tuple(replace(queued(reason, partitions=("main",)), id=number) for number, reason in queue.items())
    rules = SlurmConf(stops_at_limit=True)
    write_snapshot(files, jobs=jobs, partitions=(Partition("main", nodes="n[1-2]"),), usage_rules=rules)
    answers = json.loads(offline(*WHY, "--user", "alice", "--format", "json").stdout)["jobs"]
    assert {job["job"]: job["blocked_by"] for job in answers} == dict(zip(queue, blocked_by, strict=True))


def test_limits_that_are_not_enforced_hold_nothing(files, offline):
    files.accounts("physics: {share: 10, users: [alice], maxwall: 60}")
    write_snapshot(files, jobs=(queued("Priority"),), enforces_limits=False)
    assert limits(offline, "field") == []
    assert "lacks limits" in offline(*WHY, "7").stdout


def test_a_reason_cannot_drive_the_terminal(files, offline):
    files.accounts("physics: {share: 10, users: [alice]}")
    write_snapshot(files, jobs=(queued("Nodes \x1b[2J"),))
    assert "Nodes \\x1b[2J" in offline(*WHY, "7").stdout
