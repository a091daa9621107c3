import shutil
import time

import pytest

from tests.lab.site import BEFORE_WRITE
from tests.lab.slurm import wait_until

BLOCK = "assoc woplimits user=alice account=a format=grpsubmitjobs,comment"
WITH_COMMENTS = pytest.mark.versions(since="23.02")


@pytest.fixture
def two_labs(site):
    site.settings(prune=["users", "accounts"])
    site.accounts("a: {share: 9, groups: [ga]}\nb: {share: 2, users: [alice]}")
    site.groups(ga="alice,carol")
    site.apply()
    return site


@pytest.mark.all_versions
def test_a_leaver_with_a_job_is_deferred_while_another_joins(two_labs, lab):
    job = lab.submit("alice", "-t 5")
    lab.wait_for_job(job, "RUNNING")
    two_labs.groups(ga="bob,carol")
    done = two_labs.apply()
    assert f"has job {job}" in done.stdout
    assert (lab.members("a"), lab.default_account("alice")) == (["alice", "bob", "carol"], "b")
    assert lab.run("squeue", "-hj", job, "-o", "%T").stdout == "RUNNING\n"
    assert "AssocGrpSubmitJobsLimit" in lab.try_submit("alice", "-A a -t 1").stderr
    lab.submit("alice", "-t 1")
    lab.cancel(job)
    two_labs.apply()
    assert lab.members("a") == ["bob", "carol"]


@pytest.mark.all_versions
def test_a_refusal_by_slurm_is_deferred_and_the_rest_goes_on(two_labs, lab):
    two_labs.groups(ga="alice,bob,carol")
    two_labs.apply()
    job = lab.submit("bob", "--hold -t 5")
    lab.wait_for_job(job, "PENDING")
    two_labs.groups(ga="alice")
    two_labs.wrap("squeue", "true")  # as if the job came after the plan
    done = two_labs.run("apply", "--yes")
    assert f"has job {job}" in done.stdout
    assert "1 removed. 1 deferred." in done.stdout
    assert lab.members("a") == ["alice", "bob"]
    two_labs.unwrap("squeue")
    assert two_labs.plan()["changes"] == []


@pytest.mark.all_versions
def test_an_account_waits_for_the_jobs_below_it(site, lab):
    site.accounts("keep: {share: 2}\ntop: {share: 2}\nleaf: {parent: top, users: [alice, bob]}")
    site.apply()
    job = lab.submit("alice", "--hold -t 5")
    lab.wait_for_job(job, "PENDING")
    site.accounts("keep: {share: 2}")
    site.apply("--prune")
    assert (sorted(lab.accounts()), lab.members("leaf")) == (["keep", "leaf", "top"], ["alice"])
    assert all(f"job {job}" in item["cause"] for item in site.plan("--prune")["deferred"])

    site.accounts("keep: {share: 2}\ntop: {share: 2}\nleaf: {parent: top, users: [alice]}")
    site.apply()
    lab.cancel(lab.submit("alice", "-t 1"))
    lab.cancel(job)
    site.accounts("keep: {share: 2}")
    site.apply("--prune")
    assert lab.accounts() == {"keep": "root"}


@WITH_COMMENTS
def test_a_member_who_returns_in_grace_is_unblocked_with_no_local_state(two_labs, lab):
    lab.sacctmgr("modify user where name=alice account=a cluster=alpha set grpsubmitjobs=7 'comment=visiting | fellow'")
    two_labs.settings(guards={"grace": "1d"})
    two_labs.groups(ga="carol")
    assert "in grace until" in two_labs.apply().stdout
    [blocked] = lab.show(BLOCK)
    assert blocked.startswith("0|sacctsync blocked since=")
    shutil.rmtree(two_labs.folder / "state")
    two_labs.groups(ga="alice,carol")
    two_labs.apply()
    assert lab.show(BLOCK) == ["7|visiting | fellow"]
    lab.submit("alice", "-A a -t 1")


@WITH_COMMENTS
def test_a_leaver_goes_when_grace_ends_and_can_join_again(two_labs, lab):
    two_labs.settings(guards={"grace": "1d"})
    two_labs.groups(ga="carol")
    two_labs.apply()
    assert lab.members("a") == ["alice", "carol"]
    time.sleep(1)
    two_labs.settings(guards={"grace": "1s", "max_removals": 0})
    two_labs.apply()
    assert lab.members("a") == ["carol"]
    two_labs.groups(ga="alice,carol")
    two_labs.apply()
    assert lab.show(BLOCK) == ["|"]


def test_a_removal_deferred_too_long_is_held(two_labs, lab):
    job = lab.submit("alice", "--hold -t 5")
    two_labs.groups(ga="carol")
    two_labs.apply()
    time.sleep(2)
    two_labs.settings(guards={"max_deferral": "1s"})
    [held] = two_labs.plan(code=3)["held"]
    assert (held["code"], held["cause"]) == ("overdue", f"has job {job}, for longer than guards.max_deferral")
    two_labs.apply(code=3)
    assert lab.show(BLOCK)[0].startswith("0|")


def test_a_burst_buffer_is_named(two_labs, lab):
    job = lab.submit("alice", "-t 5", "#BB_LUA pool=fast capacity=2GiB\nsleep 600")
    wait_until(lambda: "Allocated Buffers" in lab.run("scontrol", "show", "burst").stdout, "the buffer exists")
    two_labs.groups(ga="carol")
    assert f"has job {job} and burst buffer {job}" in two_labs.apply().stdout


def test_a_qos_that_overrides_the_block_lets_no_job_in(two_labs, lab):
    lab.spoiled = True
    lab.sacctmgr("modify qos normal set grpsubmitjobs=100")
    two_labs.settings(guards={"grace": "1d"})
    two_labs.groups(ga="carol")
    two_labs.apply()
    assert "AssocMaxSubmitJobLimit" in lab.try_submit("alice", "-A a -t 1").stderr


@pytest.mark.versions(before="23.02")
def test_grace_is_refused_without_comments(two_labs):
    two_labs.settings(guards={"grace": "1d"})
    assert "grace needs the association comment of Slurm 23.02" in two_labs.run("plan", code=1).stderr


@pytest.mark.versions(since="24.05.4", before="25.11")
def test_a_stand_in_left_by_an_interrupted_run_is_cleared_away(site, lab):
    site.accounts("a: {share: 2, users: [alice]}")
    site.apply()
    site.accounts("a: {share: 2, users: {alice: {partitions: [debug]}}}")
    cut = "head -2 input | $REAL -i; kill -KILL $PPID; exit"
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="sacctsync stand-in", hook=cut))
    site.run("apply", "--yes", "--prune", code=-9)
    assert lab.default_account("alice") == "root"
    site.unwrap("sacctmgr")
    site.apply("--prune")
    assert (lab.show("assoc user=alice format=account,partition"), lab.default_account("alice")) == (["a|debug"], "a")


def test_an_outage_of_the_group_moves_no_default_onto_a_block(two_labs, lab):
    two_labs.users("alice: {defaultaccount: a}")
    two_labs.settings(guards={"grace": "1d"})
    two_labs.groups(ga="carol")
    two_labs.apply()
    two_labs.groups()
    two_labs.apply(code=3)
    assert lab.default_account("alice") == "b"


def test_a_block_that_becomes_ignored_is_a_warning(two_labs):
    two_labs.settings(guards={"grace": "1d"})
    two_labs.accounts("b: {share: 2, users: [alice]}")
    two_labs.apply()
    two_labs.settings(ignore={"accounts": ["a"]})
    assert "account a on alpha is ignored, so it stays blocked" in two_labs.apply().stdout


def test_status_and_the_daemon_name_who_is_blocked_or_held(two_labs):
    two_labs.settings(guards={"grace": "1d"})
    two_labs.groups(ga="carol")
    two_labs.apply()
    status = two_labs.run("status", "--user", "alice", "--exit-code", code=2).stdout
    assert "[association-blocked] user alice in a: takes no new jobs" in status
    two_labs.groups(ga="")
    assert "held: remove user carol in a on alpha: group ga exists" in two_labs.run("daemon", "--once", code=3).stderr
    assert two_labs.plan(code=3)["changes"] == []
