"""Coordinators and admins whom the files do not name."""

import json

import pytest
import yaml

from tests.lab.site import BEFORE_WRITE
from tests.run.planned import findings, planned, rows, snapshot

LABS = """
    lab_1: {{share: 2, users: [carol], coordinators: [{}]}}
    lab11: {{share: 2, users: [{}], coordinators: []}}
"""


def levels(lab):
    return dict(row.split("|") for row in lab.show("user format=user,adminlevel") if not row.endswith("|None"))


@pytest.mark.versions(since="23.11")
def test_a_role_that_reaches_a_lookalike_account(site, lab):
    site.settings(prune=["users"])
    nested = "    bio: {share: 2}\n    lab: {parent: bio}\n    bio_lab: {share: 2, coordinators: [alice]}"
    site.accounts(LABS.format("carol", "alice, bob") + nested)
    assert "Slurm would make carol a coordinator of account lab11 too" in site.apply(code=3).stdout
    held = rows(site.plan(code=3)["held"], "code")
    assert held == {("modify", "lab_1", "stray-role"), ("modify", "bio_lab", "stray-role")}
    assert lab.show("user alice,carol withcoord format=coordinators") == ["", ""]

    lab.sacctmgr("add coordinator account=lab_1 names=carol")
    assert "lab11" in lab.show("user carol withcoord format=coordinators")[0]
    site.accounts(LABS.format("carol", "alice"))
    words = "carol's role as coordinator of lab_1 also reaches account lab11"
    assert words in site.apply().stdout
    assert lab.members("lab11") == ["alice"]
    assert [words in finding["message"] for finding in findings(site, "stray-role")] == [True]
    assert words in site.bare("import", "--out", "new").stdout
    imported = yaml.safe_load((site.folder / "new/accounts.yaml").read_text())
    assert (imported["lab_1"]["coordinators"], imported["lab11"].get("coordinators")) == (["carol"], None)

    site.accounts(LABS.format("", "alice"))
    site.apply()
    assert lab.show("user carol withcoord format=coordinators") == [""]


@pytest.mark.all_versions
def test_a_role_that_is_declared_on_both_lookalikes_is_given(site, lab):
    site.accounts(LABS.format("carol", "alice").replace("[]", "[carol]"))
    assert "also reaches" not in site.apply().stdout
    assert set(lab.show("user carol withcoord format=coordinators")[0].split(",")) == {"lab11", "lab_1"}
    assert findings(site, "stray-role") == []


@pytest.mark.all_versions
def test_undeclared_admins_are_named_until_they_are_pruned(site, lab):
    site.settings(prune=["users", "accounts", "values"], ignore={"users": ["svc"]})
    site.accounts("lab: {share: 2, users: [alice, bob, carol]}")
    site.users("carol: {adminlevel: admin}")
    site.apply()
    lab.sacctmgr("modify user alice set adminlevel=admin", "modify user bob set adminlevel=operator")
    lab.sacctmgr("add user svc account=lab cluster=alpha adminlevel=admin")
    said = site.apply().stdout
    assert "Left in place: 2 admins not in the files (prune: [admins])" in said
    assert "matches" not in said
    assert rows(site.plan()["left"], "prune") == {("modify", "alice", "admins"), ("modify", "bob", "admins")}
    assert [finding["user"] for finding in findings(site, "admin-undeclared")] == ["alice", "bob"]
    site.settings(prune=["admins"])
    site.apply()
    assert levels(lab) == dict.fromkeys(["carol", "root", "svc"], "Administrator")
    assert findings(site, "admin-undeclared") == []
    assert json.loads(site.run("snapshot").stdout)["slurmdbd"]["service_users"] == ["root"]


def test_who_runs_slurm_or_sacctsync_is_never_demoted(files):
    files.accounts("lab: {share: 2, users: [alice, slurm, runner]}")
    files.users({name: {"adminlevel": "admin"} for name in ("alice", "slurm", "runner")})
    snapshot(files, slurmdbd={"service_users": ["runner", "slurm"]})
    files.users("slurm: {defaultaccount: lab}")
    files.settings(prune=["admins", "values"])
    plan = planned(files)
    assert rows(plan["changes"]) == {("modify", "alice")}
    assert sum("is an undeclared administrator, and stays one" in warning for warning in plan["warnings"]) == 2
    files.write("sacctsync.yaml", "prune: [admins]")
    plan = planned(files)
    assert plan["changes"] == []
    assert "prune has admins, but no one is demoted: the settings name no users file" in plan["warnings"]


def test_an_excluded_user_is_granted_nothing(site, lab):
    site.accounts("lab: {share: 2, users: [alice, bob, carol]}")
    site.apply()
    lab.sacctmgr("modify user bob set adminlevel=admin")
    site.users("carol: {adminlevel: admin}")
    site.accounts("lab: {share: 2, users: [alice, bob, carol], coordinators: [carol]}")
    site.settings(exclude_users=["bob", "carol"])
    site.apply(code=3)
    assert lab.members("lab") == ["alice", "bob"]
    lab.sacctmgr("modify user bob set adminlevel=none")
    site.apply()
    assert (lab.members("lab"), levels(lab)) == (["alice"], {"root": "Administrator"})


def test_reading_back_finds_lost_records_levels_roles_and_other_clusters_rows(site, lab):
    keep = "keep: {share: 2, users: [alice, bob], coordinators: [bob]}"
    site.users("alice: {adminlevel: operator}")
    site.accounts(keep + "\nold: {share: 2, users: [carol]}")
    site.apply()
    lab.sacctmgr("add account far cluster=beta", "add user dave account=far cluster=beta")
    site.accounts(keep)
    by_hand = ("delete user dave", "modify user alice set adminlevel=none", "delete coordinator account=keep names=bob")
    hook = "; ".join(f"$REAL -i {command} >/dev/null" for command in by_hand)
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="delete user", hook=hook))
    done = site.run("apply", "--yes", "--prune", "--format", "json", code=1)
    assert rows(json.loads(done.stdout)["lost"], "kind", "cluster") == {
        ("remove", "far/dave", "user", "beta"),
        ("remove", "dave", "user_record", None),
        ("modify", "alice", "user_record", None),
        ("modify", "keep", "account_record", None),
    }
    assert "adminlevel operator -> none" in done.stderr
    site.unwrap("sacctmgr")
    site.apply("--prune")
    assert levels(lab)["alice"] == "Operator"
