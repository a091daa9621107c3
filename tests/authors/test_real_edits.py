"""Hand edits on real Slurm, and who is named for them."""

import csv
import json
from datetime import UTC, datetime

import pytest

ON_THE_LOG = """
    [ "$*" = -P ] || exec $REAL "$@"
    cat >asked.$$
    if grep -q "show txn" asked.$$; then echo >>{calls}; {fault}; fi
    exec $REAL "$@" <asked.$$
"""
ACCOUNTS = """
    physics:
      share: 5
      coordinators: [carol]
      qos: [normal, urgent]
      grptres: {cpu: 64, mem: 8G}
      users: {alice: {maxjobs: 4}, bob: , carol: , dave: }
    quantum: {parent: physics, share: 2, maxjobs: 9, users: [alice]}
    chemistry: {share: 3, description: chemistry, users: [bob]}
"""


@pytest.mark.all_versions
def test_an_operator_a_coordinator_and_an_administrator_are_each_named(site, lab, people):
    site.settings(prune=["users", "values"])
    site.qos("urgent: {priority: 10}\n")
    site.users("bob: {adminlevel: operator}\nalice: {adminlevel: administrator}\n")
    site.accounts(ACCOUNTS)
    site.apply()
    people.edit(
        "bob",
        "modify account physics cluster=alpha set grptres=cpu=128",
        "modify user alice cluster=alpha account=physics set maxjobs=3",
        "modify account chemistry set description=mine",
        "delete user dave cluster=alpha account=physics",
    )
    people.edit(
        "carol",
        "modify account quantum cluster=alpha set maxjobs=2",
        "modify user alice cluster=alpha account=physics set maxsubmitjobs=7",
        "modify user bob cluster=alpha account=physics set qos=urgent",
        "add user bob cluster=alpha account=quantum",
    )
    refused = [
        lab.run("su", who, "-c", "sacctmgr -i modify qos urgent set priority=1", check=False)
        for who in ("bob", "carol")
    ]
    assert lab.show("qos urgent format=priority") == ["10"], refused  # only an administrator may edit a QOS
    people.edit("alice", "modify qos urgent set priority=99 maxtresperuser=cpu=4")
    expected = {
        "urgent": ["alice set priority maxtresperuser"],
        "chemistry": ["bob set description"],
        "alpha physics": ["bob set grptres"],
        "alpha physics alice": ["bob set maxjobs", "carol set maxsubmitjobs"],
        "alpha physics bob": ["carol set qos"],
        "alpha physics dave": ["bob deleted"],
        "alpha quantum": ["carol set maxjobs"],
        "alpha quantum bob": ["carol added"],
    }
    changes = site.plan()["changes"]
    assert people.blamed(changes) == expected

    [local] = lab.show("txn actor=alice format=time")[-1:]
    when = datetime.fromisoformat(local).astimezone(UTC)
    assert [edit["time"] for change in changes if change["qos"] for edit in change["undoes"]] == [when.isoformat()]
    line = f"      undoes: priority, maxtresperuser set by alice at {when:%Y-%m-%d %H:%M:%S} UTC\n"
    assert line in site.apply().stdout

    history = json.loads(people.history("--format", "json"))
    assert people.blamed(history["runs"][0]["changes"]) == expected
    assert [edit for edit in people.logged() if edit[1] == "modify"] == [
        ("bob", "modify", "alpha physics", {"grptres": {"cpu": 128, "mem": 8192}}),
        ("bob", "modify", "alpha physics alice", {"maxjobs": 3}),
        ("bob", "modify", "chemistry", {"description": "mine"}),
        ("carol", "modify", "alpha quantum", {"maxjobs": 2}),
        ("carol", "modify", "alpha physics alice", {"maxsubmitjobs": 7}),
        ("carol", "modify", "alpha physics bob", {"qos": ["urgent"]}),
        ("alice", "modify", "urgent", {"priority": 99, "maxtresperuser": {"cpu": 4}}),
    ]
    assert line in people.history()
    table = csv.DictReader(people.history("--format", "csv", "--qos", "urgent").splitlines())
    assert [
        (row["source"], row["who"], row["to"], "by alice" in row["undoes"])
        for row in table
        if row["field"] == "priority"
    ] == [
        ("apply", "root", "10", True),
        ("hand", "alice", "99", False),
        ("apply", "root", "10", False),
    ]


@pytest.mark.all_versions
def test_root_by_hand_is_told_from_root_running_us(site, lab, people):
    site.settings(prune=["users", "values"])
    site.accounts("physics: {share: 5, maxjobs: 2, coordinators: [alice], users: [alice, bob]}\nbio: {users: [bob]}\n")
    site.users("bob: {defaultaccount: physics, adminlevel: none}\n")
    site.apply()
    people.next_second()
    lab.sacctmgr(
        "modify account physics cluster=alpha set fairshare=9",
        "add coordinator account=physics name=bob",
        "modify user bob cluster=alpha set defaultaccount=bio",
        "modify user bob set adminlevel=operator",
    )
    site.accounts("physics: {share: 5, maxjobs: 3, coordinators: [alice], users: [alice, bob]}\nbio: {users: [bob]}\n")
    assert people.blamed(site.plan()["changes"]) == {
        "alpha physics": ["root set share"],
        "physics": ["root set coordinators"],
        "alpha bob": ["root set defaultaccount"],
        "bob": ["root set adminlevel"],
    }
    site.apply()
    assert people.logged() == [
        ("root", "modify", "alpha physics", {"share": 9}),
        ("root", "modify", "physics", {"coordinators": ["+bob"]}),
        ("root", "modify", "alpha bob", {"defaultaccount": "bio"}),
        ("root", "modify", "bob", {"adminlevel": "operator"}),
    ]
    # What is live now is our own work, so the next edit of the files undoes no one's.
    site.accounts("physics: {share: 6, coordinators: [bob], users: [alice, bob]}\nbio: {users: [alice]}\n")
    assert people.blamed(site.plan()["changes"]) == {}


def test_the_log_is_read_once_for_drift_and_a_failure_costs_only_the_names(site, lab, people):
    site.users("bob: {adminlevel: operator}\n")
    site.accounts("physics: {share: 5, users: [bob]}\n")
    site.apply()
    calls = site.write("calls", "")

    def on_the_log(fault):
        site.wrap("sacctmgr", ON_THE_LOG.format(calls=calls, fault=fault))

    on_the_log(":")
    assert (site.plan()["changes"], calls.read_text()) == ([], "")
    people.edit("bob", "modify account physics cluster=alpha set fairshare=9")
    [named] = site.plan()["changes"]
    assert (named.pop("undoes")[0]["who"], calls.read_text()) == ("bob", "\n")

    for fault in ("exec sleep 60", "$REAL -P <asked.$$ | head -c -20; exit", "echo no answer >&2; exit 1"):
        on_the_log(fault)
        done = site.run("plan", "--format", "json", "--timeout", "4" if "sleep" in fault else "60")
        assert json.loads(done.stdout)["changes"] == [named]
        assert "the plan does not say who made hand edits" in done.stderr
    assert "failed to show the transaction log: no answer" in site.run("history", "--slurm", code=1).stderr
    site.apply()


def test_a_purged_log_names_no_one(site, lab, people):
    site.users("bob: {adminlevel: operator}\n")
    site.accounts("physics: {share: 5, users: [bob]}\n")
    site.apply()
    people.edit("bob", "modify account physics cluster=alpha set fairshare=9")
    lab.run("mariadb", "slurm_acct_db", "-e", "DELETE FROM txn_table")
    assert lab.show("txn") == []
    assert "undoes" not in site.apply().stdout
    assert people.logged() == []


def test_the_daemons_log_line_and_the_webhook_name_the_author(site, lab, people, chat):
    site.users("bob: {adminlevel: operator}\n")
    site.accounts("physics: {share: 5, users: [bob]}\n")
    site.apply()
    site.settings(webhook={"url": chat.url})
    people.edit("bob", "modify account physics cluster=alpha set fairshare=9")
    when = datetime.fromisoformat(lab.show("txn actor=bob format=time")[-1]).astimezone(UTC)
    words = f"account physics on alpha: share set by bob at {when:%Y-%m-%d %H:%M:%S} UTC"
    done = site.run("daemon", "--once", env=site.env | {"no_proxy": "*"})
    assert json.loads(done.stderr.splitlines()[-1])["hand_edits"] == [words]
    assert f"\nhand edit of {words}\n" in chat.messages[0]
    assert site.plan()["changes"] == []
