"""What a real coordinator makes in a delegated account stays, and is told."""

import json
import shutil

import pytest

MADE = (
    "add user carol account=lab @",
    "modify user bob where account=lab @ set maxjobs=0",
    "add user bob account=lab @ partition=debug",
    "add account sub parent=lab @ grpjobs=3",
    "add user dan account=sub @ maxjobs=2",
)


@pytest.mark.all_versions
def test_it_stays_is_no_drift_and_is_listed_with_its_maker(site, lab, people, delegated, coordinator, rows):
    delegated(others="other: {share: 5, users: [alice]}")
    site.apply()
    coordinator(*MADE)
    before = rows()
    lab.sacctmgr("add user carol account=other cluster=alpha", "modify account lab where cluster=alpha set maxjobs=9")
    site.apply()
    assert rows() == before
    assert site.run("plan", "--exit-code").stdout.endswith("Slurm matches the files.\n")
    findings = json.loads(site.in_process("status", "--format", "json", code=None))["findings"]
    assert {finding["code"] for finding in findings} <= {"user-without-uid", "no-default-time"}

    made = json.loads(site.in_process("show", "lab", "--format", "json"))["alpha"]["lab"]["by_coordinators"]
    told = {
        (item["account"], item["user"], item["partition"]): (
            item["fields"],
            [(e["who"], e["deed"]) for e in item["edits"]],
        )
        for item in made
    }
    assert told[("lab", "carol", None)] == told[("lab", "bob", "debug")] == ({}, [("alice", "added")])
    assert told[("lab", "bob", None)] == ({"maxjobs": 0}, [("alice", "set")])
    assert told[("sub", None, None)][0] == {"parent": "lab", "grpjobs": 3}
    assert len(told) == 5
    assert "user dan in sub on alpha  # added by alice at " in site.in_process("show")
    assert "carol" not in site.in_process("show", "--user", "dan") + site.in_process("show", "other")
    added = {names for who, action, names, _ in people.logged() if (who, action) == ("alice", "add")}
    assert {"alpha lab carol", "alpha lab bob debug", "alpha sub", "alpha sub dan"} <= added

    site.write("snapshot.json", site.run("snapshot").stdout)
    assert site.plan("--state", "snapshot.json")["changes"] == []
    assert "user dan in sub on alpha\n" in site.in_process("show", "--state", "snapshot.json")

    site.run("import", "--out", "imported")
    imported = (site.folder / "imported/accounts.yaml").read_text()
    assert "delegated: true" in imported
    assert not any(word in imported for word in ("carol", "sub", "maxjobs"))
    site.bare("plan", "-c", "imported/sacctsync.yaml", "--prune", "--exit-code")


@pytest.mark.all_versions
def test_what_came_from_the_files_leaves_and_a_lost_record_removes_no_one(site, lab, delegated, coordinator, rows):
    delegated(others="old: {parent: lab, users: [alice]}")
    site.groups(lab="alice,bob,erin")
    site.apply()
    coordinator(*MADE, "add user carol account=old @")
    coordinator("add user bob account=sub @")
    site.groups(lab="alice,erin")
    delegated()
    assert "bob has left lab, but user bob in sub on alpha is left to coordinators" in site.apply().stdout
    staying = {"lab", "lab/alice", "lab/carol", "sub", "sub/bob", "sub/dan"}
    assert rows().keys() == staying | {"lab/erin"}

    shutil.rmtree(site.folder / "state")
    site.groups(lab="alice")
    said = site.apply()
    if lab.version == "22.05":
        assert rows().keys() == staying | {"lab/erin"}
        assert "leaves account sub, carol, erin to its coordinators: no mark or record" in said.stdout + said.stderr
    else:
        assert rows().keys() == staying
        assert "no mark or record" not in said.stdout + said.stderr


def test_a_coordinators_comment_hides_no_leaver_and_a_joiner_becomes_the_files(site, delegated, coordinator, rows):
    delegated()
    site.apply()
    coordinator("modify user bob where account=lab @ set comment=mine", "add user carol account=lab @")
    site.groups(lab="alice,carol")
    site.apply()
    assert rows().keys() == {"lab", "lab/alice", "lab/carol"}
    site.groups(lab="alice")
    site.apply()
    assert rows().keys() == {"lab", "lab/alice"}


def test_it_goes_with_the_delegation_and_returns_within_the_grace(site, delegated, coordinator, rows):
    site.settings(guards={"grace": "1d"})
    delegated(others="other: {share: 5, users: [alice]}")
    site.apply()
    coordinator(*MADE)
    site.run("plan", "--out", "reviewed.json")
    site.accounts("{lab: {share: 10, coordinators: [alice], groups: [lab]}, other: {share: 5, users: [alice]}}")
    site.run("apply", "--yes", "--plan", "reviewed.json", code=1)
    assert "lab is no longer delegated" in site.apply().stdout
    blocked = {row for row, limit in rows("grpsubmitjobs").items() if limit}
    assert blocked == {"lab/carol", "lab/bob/debug", "sub", "sub/dan"}
    assert rows("comment")["lab/bob"] == rows()["lab/bob"] == ""

    delegated(others="other: {share: 5, users: [alice]}")
    site.apply()
    assert set(rows("grpsubmitjobs").values()) == {""}

    site.settings(guards={})
    site.accounts("other: {share: 5, users: [alice]}")
    site.apply("--allow-removals", "8")
    assert rows().keys() == {"other", "other/alice"}


def test_it_stays_as_long_as_a_generated_account_does(site, delegated, coordinator, rows):
    site.accounts('"{id}": {for_each: {group: "{id}"}, share: 10, delegated: true, coordinators: [alice]}')
    site.groups(lab="alice,bob", other="alice")
    site.apply()
    coordinator(*MADE)
    before = rows()
    assert site.plan()["deferred"] == []
    site.groups(other="alice")
    site.apply()
    assert rows() == before
    site.settings(guards={"generated_grace": 0})
    site.apply()
    assert rows().keys() == {"other", "other/alice"}


def test_an_account_below_can_be_taken_out_of_the_delegation(site, delegated, coordinator, rows):
    delegated(others="free: {parent: lab}\n    strict: {parent: lab, delegated: false}")
    site.apply()
    for account in ("free", "strict"):
        coordinator(f"add user bob account={account} @", f"modify account {account} where @ set maxjobs=4")
    site.apply()
    assert rows() == {"lab": "", "lab/alice": "", "lab/bob": "", "free": "4", "free/bob": "", "strict": ""}


def test_it_stays_under_the_old_name_of_a_renamed_account(site, delegated, coordinator, rows):
    delegated()
    site.apply()
    coordinator(*MADE)
    before = rows()
    site.accounts("new: {renamed_from: lab, share: 10, delegated: true, groups: [lab]}")
    assert "is closed with what coordinators made in it: account sub, bob, carol" in site.apply().stdout
    assert before.items() <= rows().items()


def test_show_needs_no_slurm(files, offline):
    files.settings(slurm={"bin_dir": "wrappers"})
    files.accounts("lab: {share: 2, delegated: true}")
    said = offline("show", "lab")
    assert "delegated = true" in " ".join(said.stdout.split())
    assert "what coordinators have made is not shown" in said.stderr
