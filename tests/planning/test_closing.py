"""Closing and dates, without Slurm. The snapshots are of 1 March 2026."""

import json

import pytest

from tests.run.planned import planned, release, rows, snapshot

LAB = "lab: {share: 2, grpjobs: 7, users: [bob]"


def fields(plan):
    [change] = plan["changes"]
    return {name: pair["to"] for name, pair in change["fields"].items() if name != "comment"}


@pytest.mark.parametrize(
    ("qos", "limits"),
    [("{}", {"grpjobs": 0}), ("{grpjobs: 50}", {"grptres": {"node": 0}}), ("{grptres: {cpu: 8}}", {"grpjobs": 0})],
)
def test_a_closing_uses_a_limit_that_no_qos_within_reach_sets(files, qos, limits):
    files.qos(f"normal:\nown: {qos}\nout-of-reach: {{grpjobs: 1, grptres: {{node: 1}}}}")
    below = "\nsub: {parent: lab, users: {eve: {qos: [own]}}}"
    files.accounts(LAB + "}" + below)
    snapshot(files)
    files.accounts(LAB + ", closed: true}" + below)
    plan = planned(files)
    plan["changes"] = [change for change in plan["changes"] if change["kind"] == "account"]
    assert fields(plan) == {"grpsubmitjobs": 0, **limits}


def test_a_closing_that_every_limit_misses_is_held(files):
    files.qos("normal: {grpjobs: 50, grptres: {node: 9}}")
    files.accounts(LAB + "}")
    snapshot(files)
    files.accounts(LAB + ", closed: true}")
    [held] = planned(files, code=3)["held"]
    assert (held["code"], "overridden by qos normal" in held["cause"]) == ("unstoppable", True)


def test_a_closing_follows_a_qos_in_the_plan_that_edits_it(files):
    files.accounts(LAB + ", closed: true}")
    snapshot(files)
    files.qos("normal: {grpjobs: 50}")
    _, account = planned(files)["changes"]
    assert fields({"changes": [account]}) == {"grpjobs": 7, "grptres": {"node": 0}}
    files.qos("normal: {grpjobs: 50, grptres: {node: 9}}")
    assert rows(planned(files, code=3)["held"], "code") == {("modify", "lab", "unstoppable")}


@pytest.mark.parametrize(("member", "user"), [("{closed: true}", ""), ("", "{closed: true}")])
def test_a_closed_member_who_has_left_the_files_stays_closed_under_a_new_qos(files, member, user):
    files.accounts(f"lab: {{users: {{bob: {member}}}}}")
    files.users(f"bob: {user}")
    snapshot(files)
    files.accounts("lab:")
    assert planned(files)["changes"] == []
    files.qos("normal: {grpjobs: 50}")
    _, bob = planned(files)["changes"]
    assert fields({"changes": [bob]}) == {"grpjobs": None, "grptres": {"node": 0}}
    files.qos("normal: {grpjobs: 50, grptres: {node: 9}}")
    assert rows(planned(files, code=3)["held"], "code") == {("modify", "lab/bob", "unstoppable")}


def test_the_plan_names_an_ignored_account_that_stays_closed(files):
    files.accounts(LAB + ", closed: true}")
    snapshot(files)
    files.accounts("free:")
    files.settings(ignore={"accounts": ["lab"]})
    assert any("account lab on alpha is ignored, so it stays closed" in words for words in planned(files)["warnings"])


def test_a_closing_that_slurm_does_not_enforce_is_held(files):
    files.accounts(LAB + ", closed: true}")
    snapshot(files, controller={"enforces_limits": False})
    [held] = planned(files, code=3)["held"]
    assert (held["code"], "AccountingStorageEnforce lacks limits" in held["cause"]) == ("unstoppable", True)


def test_without_a_comment_a_closing_overwrites_no_undeclared_value(files):
    files.accounts(LAB + "}")
    snapshot(files, **release("22.05.8"))
    files.accounts("lab: {share: 2, users: [bob], closed: true}")
    plan = planned(files, code=3)
    assert (plan["changes"], rows(plan["held"], "code")) == ([], {("modify", "lab", "no-mark")})


def test_deleting_the_line_reopens_with_what_was_there(files):
    files.accounts(LAB + ", closed: true}")
    snapshot(files)
    assert planned(files)["changes"] == []
    files.accounts("lab: {share: 2, users: [bob]}")
    assert fields(planned(files)) == {"grpjobs": 7, "grpsubmitjobs": None}


def test_no_date_deletes_anything(files):
    files.settings(prune=["users", "accounts", "values"], timezone="UTC")
    files.accounts("lab: {until: 2026-06-30, users: {bob: {until: 2026-04-30}, eve: }}")
    snapshot(files)
    closed = {at: rows(planned(files, "--at", at)["changes"]) for at in ("2026-04-30", "2026-05-01", "2036-01-01")}
    assert list(closed.values()) == [set(), {("modify", "lab/bob")}, {("modify", "lab/bob"), ("modify", "lab")}]


def test_a_temporary_value_goes_back_without_prune(files):
    files.qos("normal: {temporary: [{until: 2026-03-15, priority: 5}]}")
    boost = "temporary: [{until: 2026-03-15, maxjobs: 9}]"
    files.accounts(f"lab: {{{boost}, users: {{bob: {{{boost}}}}}}}")
    snapshot(files)
    assert planned(files)["changes"] == []
    changes = planned(files, "--at", "2026-03-17")["changes"]
    assert [change["fields"] for change in changes] == [
        {"priority": {"from": 5, "to": 0}},
        *[{"maxjobs": {"from": 9, "to": None}}] * 2,
    ]


def test_a_temporary_item_that_is_deleted_in_force_ends(files):
    files.accounts("lab: {grpjobs: 7, temporary: [{until: 2026-03-15, grpjobs: 70, maxjobs: 9}]}")
    snapshot(files)
    files.accounts("lab: {grpjobs: 7}")
    plan = planned(files)
    assert (fields(plan), plan["left"]) == ({"grpjobs": 7, "maxjobs": None}, [])


def test_a_plan_for_another_time_cannot_be_saved_or_applied(files, offline):
    files.accounts("lab:")
    snapshot(files)
    assert "--at" in offline("plan", "--state", "snapshot.json", "--at", "2027-01-01", "--out", "p", code=64).stderr
    assert "No such option" in offline("apply", "--at", "2027-01-01", code=64).stderr


def test_status_lists_what_falls_due_in_30_days(files, offline):
    files.settings(timezone="Europe/Berlin")
    files.accounts("""
        cs101: {from: 2026-03-10, until: 2026-06-30}
        lab:
          users: {bob: {until: 2026-03-04}, eve: {until: 2026-02-01}}
          temporary: [{until: 2026-03-15, maxjobs: 9}]
    """)
    snapshot(files)

    def upcoming(*words):
        status = json.loads(offline("status", "--state", "snapshot.json", "--format", "json", *words).stdout)
        return [(date["time"], date["event"]) for date in status["upcoming"]]

    ends = ("2026-03-16T00:00:00+01:00", "account lab loses its temporary maxjobs")
    assert upcoming() == [
        ("2026-03-05T00:00:00+01:00", "user bob in lab closes"),
        ("2026-03-10T00:00:00+01:00", "account cs101 opens"),
        ends,
    ]
    assert upcoming("--user", "eve") == [ends]
    text = " ".join(offline("status", "--state", "snapshot.json").stdout.split())
    assert "Due in the next 30 days When What Where 2026-03-05 00:00 CET user bob in lab closes accounts.yaml:3" in text


def test_a_reviewed_apply_lets_a_date_pass_but_no_edit_of_it(files, offline):
    files.settings(timezone="UTC")
    files.accounts("lab: {until: 2026-03-02, users: [bob]}\nother: {until: 2027-01-01}")
    snapshot(files)
    offline("plan", "--state", "snapshot.json", "--out", "plan.json")
    later = json.loads((files.folder / "snapshot.json").read_text()) | {"time": "2026-03-05T00:00:00Z"}
    files.write("snapshot.json", json.dumps(later))
    check = ("apply", "--dry-run", "--state", "snapshot.json", "--plan", "plan.json", "--format", "json")
    assert rows(json.loads(offline(*check).stdout)["changes"]) == {("modify", "lab")}
    files.accounts("lab: {until: 2026-03-02, users: [bob]}\nother: {until: 2026-03-02}")
    assert rows(json.loads(offline(*check, code=1).stdout)["unreviewed"]) == {("modify", "other")}
