"""Edits that the log records in a roundabout way."""

from datetime import datetime
from unittest.mock import ANY

import pytest


@pytest.mark.all_versions
def test_lists_moves_and_deletions(site, lab, people):
    site.settings(prune=["users", "accounts", "qos", "values"], guards={"max_removal_percent": 100})
    site.qos("hi: {flags: [nodecay]}\nlo:\ngone: {priority: 4}\n")
    site.accounts("""
        lab: {share: 2, qos: [normal, hi], users: {alice: {partitions: [debug]}, carol: }}
        old: {share: 2, users: [alice]}
        sub: {share: 2}
    """)
    site.users("alice: {defaultaccount: lab}")
    site.apply()
    people.next_second()
    lab.sacctmgr(
        "modify qos hi set flags+=DenyOnLimit preempt=lo",
        "delete qos gone",
        "add qos extra",
        "modify account lab cluster=alpha set qos+=lo",
        "modify user alice cluster=alpha account=lab partition=debug set maxwall=2:00:00",
        "delete user carol",
        "delete account old",
        "modify account sub cluster=alpha set parent=lab",
        "modify account lab set description='a|b, share=1'",
    )
    assert [edit[1:] for edit in people.logged()] == [
        ("modify", "hi", {"flags": ["+denyonlimit"], "preempt": ANY}),
        ("remove", "gone", {}),
        ("add", "extra", {"description": "extra"}),
        ("modify", "alpha lab", {"qos": ["+lo"]}),
        ("modify", "alpha lab alice debug", {"maxwall": 120}),
        ("remove", "carol", {}),
        ("remove", "old", {}),
        ("modify", "lab", {"description": "a|b, share=1"}),
    ]
    assert people.logged("--qos", "hi")[0][3]["preempt"] in (["lo"], ["+lo"])  # 26.05 logs the whole list
    changes = site.plan()["changes"]
    assert people.blamed(changes) == {
        "extra": ["root added"],
        "gone": ["root deleted"],
        "hi": ["root set flags preempt"],
        "lab": ["root set description"],
        "alpha lab": ["root set qos"],
        "alpha lab alice debug": ["root set maxwall"],
        "alpha lab carol": ["root user deleted"],
        "alpha old": ["root account deleted"],
        "alpha old alice": ["root account deleted"],
    }
    assert [change["account"] for change in changes if "undoes" not in change] == ["sub"]  # Slurm logs no move
    site.apply()


@pytest.mark.all_versions
def test_a_rename_is_blamed_under_both_names(site, lab, people):
    site.settings(prune=["users"], guards={"max_removal_percent": 100})
    site.accounts("lab: {share: 2, users: [alice, bob]}")
    site.apply()
    people.next_second()
    lab.sacctmgr("modify user where name=bob set newname=robert")
    assert [edit[1:] for edit in people.logged()] == [("modify", "bob", {"name": "robert"})]
    plan = site.plan(code=None)  # on 23.11 to 24.05.3 robert is held, since deleting him would take bob along
    assert people.blamed(plan["changes"] + plan["held"]) == {
        "alpha lab bob": ["root user renamed"],
        "alpha lab robert": ["root user renamed"],
    }
    site.accounts("lab: {share: 2, users: [alice, robert]}")
    site.apply()


def test_our_rows_are_known_although_slurmdbds_clock_is_off(site, lab, people):
    site.users("bob: {adminlevel: operator}")
    site.accounts("lab: {share: 2, users: [alice, bob]}")
    site.apply()
    people.edit("bob", "modify account lab cluster=alpha set fairshare=9")
    # An earlier test's rows can equal ours, and would show the clock to be right.
    shift = "DELETE FROM txn_table WHERE timestamp < {:.0f}; UPDATE txn_table SET timestamp = timestamp + 120"
    lab.spoiled = True
    lab.run("mariadb", "slurm_acct_db", "-e", shift.format(datetime.fromisoformat(people.start).timestamp()))
    assert people.logged() == [("bob", "modify", "alpha lab", {"share": 9})]


@pytest.mark.versions(since="23.11")
def test_a_role_that_a_removal_makes_safe_is_in_the_history(site, lab, people):
    site.settings(prune=["accounts"])
    site.accounts("lab_1: {share: 2, users: [carol]}\nlab11: {share: 2}")
    site.apply()
    site.accounts("lab_1: {share: 2, users: [carol], coordinators: [carol], description: new}")
    site.run("apply", "--yes", code=3)
    assert lab.show("user carol withcoord format=coordinators") == ["lab_1"]
    assert "coordinators = none -> carol" in site.run("history", "-n", "1").stdout
    assert (people.logged(), site.plan()["changes"]) == ([], [])
