"""Members' own allocations, an account's new name, and what takes the place of the stop."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from sacctsync.errors import FileError
from sacctsync.model.applied import Applied
from sacctsync.model.controller import Job
from sacctsync.model.state import Key
from tests.lab.job_rows import JobRows, job
from tests.lab.site import Site
from tests.lab.slurm import SAFE, wait_until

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


def removed(plan):
    return [change.names.account for change in plan.changes if change.action == "remove"]


BIG = {"big": {"share": 50, "users": ["alice", "bob", *(f"u{n}" for n in range(60))]}}


def test_all_accounts_that_a_held_one_replaces_stay(cluster):
    entry = {"share": 5, "users": ["alice", "bob"], "allocation": QUARTER}
    cluster.files.settings(prune=["accounts"])
    cluster.files.accounts({"a": entry, "b": entry, **BIG})
    cluster.apply()
    cluster.use(600, account="a")
    cluster.use(600, account="b")
    for more in ({}, {"renamed_from": "b"}):
        cluster.files.accounts({"new": entry | more, **BIG})
        plan = cluster.plan()
        assert (plan.changes, [item.code for item in plan.held]) == ((), ["slip"])


def test_a_changed_key_is_held_where_only_members_have_hours(cluster):
    entry = {"share": 5, "users": ["alice", "bob"], "members": {"allocation": QUARTER}}
    cluster.files.accounts({"lab": entry, **BIG})
    cluster.apply()
    cluster.use(1000)
    cluster.files.accounts({"new": entry, **BIG})
    assert [item.code for item in cluster.plan().held] == ["slip"]


@pytest.mark.parametrize(
    "export", ["id,qos,old\n1,fsat,lab\n2,fast,\n", "id,qos,old\n1,a b,lab\n2,fast,\n", "id,qos,old\n2,fast,\n", ""]
)
def test_no_fault_of_an_export_removes_an_earlier_name(cluster, export):
    entry = {"share": 5, "users": ["alice"], "allocation": QUARTER}
    cluster.files.settings(prune=["accounts", "users"])
    cluster.files.qos({"fast": None})
    cluster.files.accounts({"lab": entry, **BIG})
    cluster.apply()
    rows = {"for_each": {"row": "grants.csv"}, "qos": "{qos}", "renamed_from": "{old}"}
    cluster.files.accounts({"proj-{id}": entry | rows, **BIG})
    whole = "id,qos,old\n1,fast,lab\n2,fast,\n"
    cluster.files.write("grants.csv", whole)
    cluster.apply()
    before = cluster.values("comment")
    cluster.files.write("grants.csv", export)
    assert removed(cluster.apply()) == []
    cluster.files.write("grants.csv", whole)
    cluster.apply()
    assert cluster.values("comment") == before


def test_a_record_that_was_begun_while_the_export_was_missing_takes_no_grace_away(cluster):
    cluster.files.settings(prune=["accounts", "users"])
    cluster.files.accounts({"proj-{id}": {"for_each": {"row": "grants.csv"}, "share": 2, "users": ["alice"]}, **BIG})
    cluster.files.write("grants.csv", "id\n1\n2\n")
    cluster.apply()
    for name in ("proj-1", "proj-2"):
        del cluster.state.associations[Key("alpha", name)]["comment"]
    cluster.applied = Applied()
    (cluster.files.folder / "grants.csv").unlink()
    cluster.apply()
    cluster.files.write("grants.csv", "id\n1\n")
    assert removed(cluster.plan()) == []


@pytest.mark.parametrize(("queued", "listed"), [("normal", ("normal",)), ("low", ("low", "normal"))])
def test_new_hours_bring_the_own_qos_back_whatever_is_queued(cluster, queued, listed):
    cluster.files.qos({"low": None})
    own = {"users": ["alice"], "qos": ["normal"], "defaultqos": "normal"}
    cluster.grant(own, used_up={"set": {"qos": ["low"], "defaultqos": "low"}})
    cluster.use(1000)
    cluster.apply()
    cluster.at("2027-04-01")
    cluster.jobs = (Job("1", "lab", "alice", qos=queued, pending=True),)
    cluster.apply()
    assert cluster.values("qos", "defaultqos") == [listed, "normal"]


def test_values_that_slurm_would_refuse_are_an_error_before_the_hours_are_used(cluster):
    cluster.files.qos({"low": None})
    cluster.grant({"qos": ["normal"], "defaultqos": "normal"}, used_up={"set": {"qos": ["low"]}})
    with pytest.raises(FileError, match="with the values of used_up, the default QOS"):
        cluster.plan()


@pytest.mark.parametrize("used_up", [{"fallback_qos": "low"}, {"set": {"grpjobs": 1}}])
def test_new_hours_end_a_reduction_whose_mark_and_record_are_lost(any_cluster, used_up):
    cluster = any_cluster
    cluster.files.qos({"low": None})
    cluster.grant({"users": ["alice"]}, used_up=used_up)
    cluster.use(1000)
    cluster.apply()
    cluster.state.associations[Key("alpha", "lab")].pop("comment", None)
    cluster.applied = Applied()
    cluster.apply()
    cluster.at("2027-04-01")
    cluster.apply()
    assert cluster.values("qos", "defaultqos", "grpjobs", "grptresrunmins") == [None] * 4


def test_an_earlier_name_that_is_still_declared_is_an_error(files, offline):
    files.accounts("old:\nnew: {renamed_from: old}")
    assert "accounts.yaml:2: renamed_from: old is still declared" in offline("validate", code=1).stderr


@pytest.mark.all_versions
def test_real_jobs_start_and_wait_as_each_allocation_says(lab_with, tmp_path):
    lab = lab_with(SAFE + "SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=1")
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
