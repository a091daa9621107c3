"""What the files declare binds all that a real coordinator makes."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.lab.job_rows import JobRows, job
from tests.lab.slurm import wait_until

PLACES = ("-A lab", "-A lab -p debug", "-A sub")


@pytest.mark.all_versions
def test_a_closed_member_starts_no_job_by_any_way_that_a_coordinator_opens(site, lab, delegated, coordinator, rows):
    delegated()
    site.apply()
    coordinator(
        "add user bob account=lab @ partition=debug grpjobs=3",
        "add account sub parent=lab @",
        "add user bob,carol account=sub @",
    )
    before = rows("grpjobs")
    delegated("users: {bob: {until: 2020-01-01}}")
    site.users("carol: {closed: true}")
    site.apply()
    assert all(lab.try_submit("bob", place).returncode for place in PLACES)
    assert lab.try_submit("carol", "-A sub").returncode

    coordinator("modify user bob where account=sub @ set grpjobs=-1 grpsubmitjobs=-1")
    site.apply()
    assert lab.try_submit("bob", "-A sub").returncode

    delegated()
    site.users("{}")
    site.apply()
    assert rows("grpjobs") == before
    jobs = [*(lab.submit("bob", place) for place in PLACES), lab.submit("carol", "-A sub")]
    for started in jobs:
        lab.wait_for_job(started, "RUNNING")

    delegated("closed: true")
    site.apply()
    assert lab.try_submit("carol", "-A sub").returncode


def test_a_leavers_partition_follows_once_its_job_has_ended(site, lab, delegated, coordinator, rows):
    delegated("members: {partitions: [main]}")
    site.apply()
    coordinator("add user bob account=lab @ partition=debug")
    running = lab.submit("bob", "-A lab -p debug")
    site.groups(lab="alice")
    site.apply()
    assert rows().keys() == {"lab", "lab/alice/main", "lab/bob/debug"}
    assert lab.try_submit("bob", "-A lab -p debug").returncode
    lab.cancel(running)
    site.apply()
    assert rows().keys() == {"lab", "lab/alice/main"}


def test_what_is_said_of_members_holds_for_a_coordinators_too(site, delegated, coordinator, rows):
    delegated("members: {maxjobs: 5}")
    site.apply()
    coordinator(
        "add user carol account=lab @ maxjobs=4 grpjobs=2",
        "add user bob account=lab @ partition=debug",
    )
    site.apply()
    assert rows() == {"lab": "", "lab/alice": "5", "lab/bob": "5", "lab/bob/debug": "5", "lab/carol": "5"}
    delegated("members: {partitions: [main]}")
    site.apply()
    assert rows() == dict.fromkeys(["lab", "lab/alice/main", "lab/bob/main", "lab/carol/main"], "")
    coordinator("delete user carol where account=lab @")
    assert site.plan()["changes"] == []


def test_the_site_decides_who_may_be_admitted(site, delegated, coordinator, rows):
    delegated()
    site.settings(require_group="hpc")
    site.groups(lab="alice,bob", hpc="alice,bob,carol,dan,erin")
    site.apply()
    coordinator("add account sub parent=lab @", "add user carol,dan,erin account=lab,sub @")
    before = rows()
    site.run("plan", "--out", "reviewed.json")

    site.groups(lab="alice,bob")
    held = site.plan(code=3)["held"]
    assert {(item["account"], item["code"]) for item in held} == {(name, "group-unreadable") for name in ("lab", "sub")}
    site.groups(lab="alice,bob", hpc="")
    site.apply(code=3)
    assert rows() == before

    site.groups(lab="alice,bob", hpc="alice,bob,carol,dan")
    site.run("apply", "--yes", "--plan", "reviewed.json")
    site.settings(prune=[], exclude_users=["dan"])
    site.apply()
    assert rows().keys() == {"lab", "lab/alice", "lab/bob", "lab/carol", "sub", "sub/carol"}


@pytest.mark.all_versions
def test_an_excluded_user_keeps_no_role_with_which_to_come_back(site, lab, delegated, coordinator):
    site.settings(prune=[], ignore={"accounts": ["ext"]})
    site.accounts("lab: {share: 10, users: [alice, bob]}\nold: {share: 2, users: [bob, carol], coordinators: [bob]}")
    site.apply()
    delegated(others="new: {share: 2, users: [bob, carol], renamed_from: old}\n    plain: {share: 2}")
    site.apply()
    coordinator("add account sub parent=lab @", "add user bob,carol account=sub @")
    lab.sacctmgr("add account ext cluster=alpha", "add user bob account=ext cluster=alpha")
    lab.sacctmgr("add coordinator account=sub,plain names=bob,carol")

    def coordinated_by(user):
        return set(lab.show(f"user {user} withcoord format=coordinators")[0].split(",")) - {""}

    assert coordinated_by("bob") == {"old", "plain", "sub"}
    site.settings(exclude_users=["bob"])
    changes = site.plan()["changes"]
    assert [change["why"] for change in changes if "coordinators" in change["fields"]] == ["in exclude_users"] * 3
    assert "let themselves back in" not in site.apply().stdout
    assert (coordinated_by("bob"), coordinated_by("carol")) == (set(), {"plain", "sub"})
    assert lab.show("assoc user=bob format=account") == ["ext"]


def test_coordinators_members_do_not_hide_that_a_group_has_shrunk(site, delegated, coordinator):
    delegated()
    site.settings(guards={"max_removal_percent": 100})
    site.groups(lab=",".join(["alice", *(f"g{n}" for n in range(10))]))
    site.apply()
    coordinator(f"add user {','.join(f'c{n}' for n in range(30))} account=lab @")
    site.groups(lab="alice")
    assert {item["code"] for item in site.plan(code=3)["held"]} == {"account-loss"}


def test_allocations_bind_a_coordinators_member_and_sub_account(site, lab, delegated, coordinator):
    delegated("allocation: {cpu: 10h, from: 2020-01-01}\n      members: {allocation: {cpu: 1h, from: 2020-01-01}}")
    site.apply()
    coordinator("add account sub parent=lab @", "add user carol account=lab,sub @")
    records, end = JobRows(lab), datetime.now(UTC) - timedelta(seconds=1)
    for account, minutes in (("lab", 60), ("sub", 600)):
        records.add(job(end - timedelta(minutes=1), end, "carol", account, cpu=minutes))
        site.apply()
        waiting = lab.submit("carol", f"-A {account} -t 1")
        query = ("squeue", "-hj", waiting, "-o", "%r")
        wait_until(lambda query=query: lab.run(*query).stdout.startswith("AssocGrp"), f"the job in {account} waits")


def test_an_import_changes_nothing_for_a_coordinators_members(site, delegated, coordinator):
    delegated("users: {alice: {maxjobs: 5}, bob: {maxjobs: 5}}")
    site.apply()
    coordinator("add user carol account=lab @")
    site.users("carol: {closed: true}")
    site.apply()
    site.run("import", "--out", "imported")
    site.bare("plan", "-c", "imported/sacctsync.yaml", "--prune", "--exit-code")
