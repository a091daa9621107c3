"""Closing, dates and renames on real Slurm, judged by sbatch, squeue and sacctmgr."""

import pytest

from tests.lab.slurm import wait_until

ROWS = "assoc woplimits format=cluster,account,user,id,grpjobs,grpsubmitjobs,grptres,maxjobs"
LATER = "--begin=now+1hour"


def queue(lab, job):
    return lab.run("squeue", "-hj", job, "-o", "%T %r").stdout.strip()


def release(lab, job):
    lab.run("scontrol", "update", f"job={job}", "starttime=now")


def wait_for(lab, job, words):
    wait_until(lambda: queue(lab, job).startswith(words), f"job {job} is {words}")


def raw_usage(lab, user):
    return float(lab.enforced()["lab", user, ""]["UsageRaw/Norm/Efctv"].split("/")[0])


@pytest.mark.all_versions
def test_a_suspended_user_comes_back_with_the_same_ids_usage_and_limits(site, lab):
    site.accounts("lab: {users: {alice: , bob: {grpjobs: 5, maxjobs: 4}}}\nother: {users: [bob]}")
    site.apply()
    lab.wait_for_job(lab.submit("bob", "-A lab", "sleep 2"), "COMPLETED")
    used, before = wait_until(lambda: raw_usage(lab, "bob"), "bob has usage"), lab.show(ROWS)
    queued = lab.submit("bob", f"-A lab {LATER}")

    site.users("bob: {closed: RT 123}")
    assert queued in site.run("plan").stdout
    site.apply()
    assert [lab.try_submit("bob", f"-A {account}").returncode for account in ("lab", "other")] == [1, 1]
    release(lab, queued)
    wait_for(lab, queued, "PENDING AssocGrpJobsLimit")
    lab.submit("alice", LATER)

    site.users("bob:" if lab.client >= (23, 2) else "bob: {closed: false}")
    site.apply()
    assert lab.show(ROWS) == before
    assert raw_usage(lab, "bob") >= used * 0.99
    wait_for(lab, queued, "RUNNING")


@pytest.mark.all_versions
def test_a_closed_account_starts_no_job_although_its_qos_has_limits_of_its_own(site, lab):
    site.qos("normal: {grpjobs: 50, grpsubmitjobs: 50, maxsubmitjobsperuser: 50}")
    below = {"sub": {"parent": "lab", "users": ["bob"]}, "other": {"users": ["bob"]}}
    site.accounts({"lab": {"share": 2, "grptres": {"cpu": 8}}, "sub": below["sub"]})
    site.apply()
    site.accounts({"lab": {"share": 2, "grptres": {"cpu": 8}}, **below})
    site.apply()
    before, running = lab.show(ROWS), lab.submit("bob")
    wait_for(lab, running, "RUNNING")

    site.accounts({"lab": {"share": 2, "grptres": {"cpu": 8}, "closed": "grant ended"}, **below})
    site.apply()
    assert lab.default_account("bob") == "other"
    late = lab.submit("bob", "-A sub")
    assert queue(lab, running).startswith("RUNNING")
    lab.cancel(running)
    wait_for(lab, late, "PENDING AssocGrpNodeLimit")

    site.accounts({"lab": {"share": 2, "grptres": {"cpu": 8}, "closed": False}, **below})
    site.apply()
    assert (lab.show(ROWS), lab.default_account("bob")) == (before, "sub")
    wait_for(lab, late, "RUNNING")


def test_a_default_that_was_chosen_during_a_closing_stays_after_it(site, lab):
    site.accounts("lab: {users: [bob]}")
    site.apply()
    others = "\nsecond: {share: 9, users: [bob]}\nthird: {users: [bob]}"
    site.accounts("lab: {closed: true, users: [bob]}" + others)
    site.apply()
    assert lab.default_account("bob") == "second"
    lab.sacctmgr("modify user where name=bob cluster=alpha set defaultaccount=third")
    site.accounts("lab: {users: [bob]}" + others)
    site.apply()
    assert lab.default_account("bob") == "third"


@pytest.mark.all_versions
def test_a_suspension_comes_and_goes_in_an_account_that_the_files_lack(site, lab):
    site.accounts("lab: {users: [bob]}\nother: {users: [bob]}")
    site.apply()
    before = lab.show(ROWS)
    site.accounts("lab: {users: [bob]}")
    for closed in (True, False):
        site.users({"bob": {"closed": closed}})
        site.apply()
        assert lab.try_submit("bob", f"-A other {LATER}").returncode == closed
    assert lab.show(ROWS) == before


def test_reopening_restores_values_and_a_comment_that_were_set_by_hand(site, lab):
    site.accounts("lab: {users: [bob]}")
    site.apply()
    lab.sacctmgr("modify account lab where cluster=alpha set grpjobs=3 grpsubmitjobs=9 comment='ask pat'")
    before = lab.show(f"{ROWS},comment")
    for keys in (", closed: true", ""):
        site.accounts(f"lab: {{users: [bob]{keys}}}")
        site.apply()
        assert lab.try_submit("bob", LATER).returncode == bool(keys)
    assert lab.show(f"{ROWS},comment") == before


def test_a_closed_account_leaves_once_its_queued_jobs_are_cancelled(site, lab):
    site.settings(prune=["users", "accounts"], guards={"max_removal_percent": 100})
    site.accounts("lab: {users: [bob]}")
    site.apply()
    queued = lab.submit("bob", LATER)
    site.accounts("lab: {users: [bob], closed: true}")
    site.apply()
    site.accounts("free:")
    assert f"scancel {queued}" in site.apply(code=3).stdout
    lab.cancel(queued)
    site.apply()
    assert lab.accounts() == {"free": "root"}


@pytest.mark.all_versions
def test_a_renamed_user_keeps_their_ids_and_can_submit(site, lab):
    site.settings(prune=["users"], clusters=["alpha", "beta"])
    site.accounts("lab: {users: {bob: {maxjobs: 4}}, coordinators: [bob]}")
    site.apply()
    before = lab.show(ROWS)

    site.accounts("lab: {users: {nobody-yet: {maxjobs: 4}}, coordinators: [nobody-yet]}")
    site.users("nobody-yet: {renamed_from: bob}")
    assert "nobody-yet has no Unix account yet" in site.apply().stdout
    assert lab.show(ROWS) == before

    site.accounts("lab: {users: {carol: {maxjobs: 4}}, coordinators: [carol]}")
    site.users("carol: {renamed_from: bob}")
    site.apply()
    assert lab.show(ROWS) == sorted(row.replace("|bob|", "|carol|") for row in before)
    assert lab.show("account lab withcoord format=coordinators") == ["carol"]
    lab.submit("carol", LATER)
