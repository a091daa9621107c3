"""Members' own allocations, an account's new name, and what takes the place of the stop."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from sacctsync.model.controller import Job
from sacctsync.model.state import Key
from tests.lab.job_rows import JobRows, job
from tests.lab.site import Site
from tests.lab.slurm import wait_until

QUARTER = {"cpu": "1000h", "every": "quarter"}


def member(cluster, user, *names, account="lab", partition=""):
    return [cluster.state.associations[Key("alpha", account, user, partition)].get(name) for name in names]


def test_a_members_hours_are_their_own_over_all_their_partitions(any_cluster, offline):
    cluster, each = any_cluster, {"cpu": "40h", "every": "month"}
    users = {"alice": {"partitions": ["main", "debug"]}, "bob": None, "carol": {"allocation": each | {"cpu": "80h"}}}
    cluster.files.accounts({"lab": {"share": 5, "members": {"allocation": each}, "users": users}})
    cluster.apply()
    assert [member(cluster, user, "grptresmins") for user in ("bob", "carol")] == [[{"cpu": 2400}], [{"cpu": 4800}]]
    cluster.use(41)
    cluster.counts.clear()
    cluster.apply()
    for partition in ("main", "debug"):
        assert member(cluster, "alice", "grpjobs", "grptresmins", partition=partition) == [0, None]
    assert member(cluster, "bob", "grpjobs") == cluster.values("grpjobs") == [None]
    [lab] = json.loads(offline("usage", "lab", *cluster.snapshot(), "--format", "json").stdout)["accounts"]
    assert {part["user"]: part["tres"]["cpu"] for part in lab["users"]} == {
        "alice": {"used": 2460, "granted": 2400, "left": -60},
        "bob": {"used": 0, "granted": 2400, "left": 2400},
        "carol": {"used": 0, "granted": 4800, "left": 4800},
    }
    cluster.at("2027-03-01")
    cluster.apply()
    assert member(cluster, "alice", "grpjobs", partition="main") == [None]


def test_a_members_allocation_that_is_edited_after_the_review_is_refused(cluster, offline):
    def declare(hours):
        cluster.files.accounts({"lab": {"users": ["alice"], "members": {"allocation": QUARTER | {"cpu": hours}}}})

    declare("10h")
    offline("plan", *cluster.snapshot(), "--out", "plan.json")
    cluster.use(10)
    offline("apply", "--dry-run", *cluster.snapshot(), "--plan", "plan.json")
    declare("900h")
    offline("apply", "--dry-run", *cluster.snapshot(), "--plan", "plan.json", code=1)


def test_other_values_apply_in_place_of_the_stop_and_go_again(cluster):
    cluster.grant({"grptres": {"mem": 100}}, used_up={"set": {"grpjobs": 3, "share": 1, "grptres": {"cpu": 8}}})
    cluster.apply()
    assert cluster.values("grptresmins") == [None]  # a job that waited for the rest would never use it up
    cluster.use(1000)
    cluster.apply()
    assert cluster.values("grpjobs", "share", "parent", "grptres") == [3, None, "root", {"cpu": 8, "mem": 100}]
    cluster.failure = "sacct failed"
    assert cluster.plan().changes == ()
    cluster.failure = ""
    cluster.at("2027-04-01")
    cluster.apply()
    assert cluster.values("grpjobs", "share", "grptres") == [None, 5, {"mem": 100}]


def test_access_to_the_fallback_lasts_while_jobs_are_queued_under_it(cluster):
    cluster.files.qos({"low": None})
    users = {"alice": None, "bob": {"qos": ["normal"], "defaultqos": "normal"}}
    cluster.grant({"users": users}, used_up={"fallback_qos": "low"})
    cluster.use(1000)
    cluster.apply()
    assert cluster.values("qos", "defaultqos") == [("+low",), "low"]
    assert member(cluster, "bob", "qos", "defaultqos") == [("low", "normal"), "low"]
    cluster.at("2027-04-01")
    cluster.jobs = (Job("1", "lab", "bob", qos="low", pending=True),)
    cluster.apply()
    assert member(cluster, "bob", "qos", "defaultqos") == [("low", "normal"), "normal"]
    cluster.jobs = ()
    cluster.apply()
    assert member(cluster, "bob", "qos") + cluster.values("qos", "defaultqos") == [("normal",), None, None]


@pytest.mark.parametrize(
    ("used_up", "words"),
    [
        ("halt", "expected stop, warn"),
        ({"set": {}}, "expected stop, warn"),
        ({"set": {"grpjobs": 1}, "fallback_qos": "low"}, "expected stop, warn"),
        ({"set": {"grpjbos": 1}}, "did you mean 'grpjobs'"),
    ],
)
def test_a_wrong_used_up_is_an_error_with_its_line(cluster, offline, used_up, words):
    cluster.grant(used_up=used_up)
    said = offline("validate", code=1).stderr
    assert "accounts.yaml:" in said
    assert words in said


def test_a_changed_key_is_held_until_it_names_the_old_account(cluster):
    entry = {"share": 5, "users": ["alice", "bob"], "allocation": QUARTER}
    cluster.files.settings(prune=["accounts"])
    cluster.files.accounts({"lab": entry, "big": {"share": 50, "users": ["alice"]}})
    cluster.files.users({})
    cluster.apply()
    cluster.state.defaults["alpha", "alice"] = "lab"
    cluster.use(600)
    cluster.files.accounts({"new": entry, "big": {"share": 50, "users": ["alice"]}})
    plan = cluster.plan()
    assert (plan.changes, [item.code for item in plan.held], plan.allowance_needed) == ((), ["slip"], 1)

    cluster.files.accounts({"new": entry | {"renamed_from": "lab"}, "big": {"share": 50, "users": ["alice"]}})
    plan = cluster.apply()
    assert (plan.waiting, plan.unpruned) == ((), ())
    assert cluster.values("grptresmins", account="new") == [{"cpu": 400 * 60}]
    assert cluster.values("grpjobs", "grpsubmitjobs") == [0, 0]
    assert cluster.state.defaults["alpha", "alice"] == "new"


def test_an_earlier_name_that_is_still_declared_is_an_error(files, offline):
    files.accounts("old:\nnew: {renamed_from: old}")
    assert "accounts.yaml:2: renamed_from: old is still declared" in offline("validate", code=1).stderr


@pytest.mark.all_versions
def test_real_jobs_start_and_wait_as_each_allocation_says(lab_with, tmp_path):
    lab = lab_with("AccountingStorageEnforce=associations,limits,qos,safe")
    site, now = Site(tmp_path, lab), datetime.now(UTC)
    hours = {"cpu": "10h", "from": f"{now - timedelta(days=3):%Y-%m-%d}"}
    accounts = {
        "soft": {"users": ["alice"], "allocation": hours | {"used_up": {"fallback_qos": "low"}}},
        "slow": {"users": ["alice"], "allocation": hours | {"used_up": {"set": {"grpjobs": 1}}}},
        "course": {"users": ["alice", "bob"], "members": {"allocation": hours}},
        "old": {"users": ["carol"], "allocation": hours},
    }
    site.qos("low:")
    site.accounts(accounts)
    site.apply()
    spent = [("alice", "soft"), ("alice", "slow"), ("alice", "course"), ("carol", "old")]
    JobRows(lab).add(*(job(now - timedelta(hours=12), now - timedelta(hours=1), *who) for who in spent))
    queued = lab.submit("alice", "-A soft -t 5 --hold")
    accounts["new"] = accounts.pop("old") | {"renamed_from": "old"}
    site.accounts(accounts)
    site.apply()
    lab.run("scontrol", "release", queued)

    def reason(job_id):
        def decided():
            state, why = lab.run("squeue", "-hj", job_id, "-o", "%T %r").stdout.strip().split(maxsplit=1)
            return "runs" if state == "RUNNING" else why if why.startswith("Assoc") else None

        return wait_until(decided, f"job {job_id} starts, or waits for a limit")

    def fate(user, options):
        return reason(lab.submit(user, f"-t 5 {options}"))

    assert [fate("alice", "-A soft"), reason(queued)] == ["runs", "AssocGrpNodeRunMinutes"]
    assert [fate("alice", "-A slow"), fate("alice", "-A slow")] == ["runs", "AssocGrpJobsLimit"]
    assert [fate("alice", "-A course"), fate("bob", "-A course")] == ["AssocGrpJobsLimit", "runs"]
    assert reason(lab.submit("bob", "-A course -t 700")) == "AssocGrpCPUMinutesLimit"
    assert (fate("carol", ""), lab.default_account("carol")) == ("AssocGrpJobsLimit", "new")
    assert lab.try_submit("carol", "-A old").returncode
    assert "Jobs under qos low still start" in site.run("why", queued).stdout

    accounts["soft"]["allocation"]["cpu"] = "100h"
    site.accounts(accounts)
    site.apply()
    wait_until(lambda: reason(queued) == "runs", "the job that kept its place starts")
    assert lab.show("assoc account=soft user=alice format=qos,defaultqos") == ["normal|"]
