"""Renaming a user, without Slurm."""

from dataclasses import replace

import pytest

from sacctsync.store.snapshot import snapshot_text
from tests.planning.test_guards import plan, waiting
from tests.review.states import matching
from tests.run.planned import planned, rows, snapshot


@pytest.fixture
def renamed(files):
    """Slurm has `before`, the files say `after`, and bo is now called bea."""

    def planning(before, after, code=0):
        files.settings(prune=["users", "accounts"])
        files.accounts(before)
        snapshot(files)
        files.accounts(after)
        files.users("bea: {renamed_from: bo}")
        return planned(files, code=code)

    return planning


@pytest.mark.parametrize("listed", ["bo", "bea"])
def test_neither_name_joins_or_leaves(renamed, listed):
    [change] = renamed("lab: {users: [bo]}", f"lab: {{users: [{listed}]}}")["changes"]
    assert (change["kind"], change["fields"]) == ("user_record", {"name": {"from": "bo", "to": "bea"}})


def test_the_key_does_nothing_once_the_old_name_is_gone(renamed):
    assert renamed("lab: {users: [bea]}", "lab: {users: [bea]}")["changes"] == []


def test_a_group_that_still_has_the_old_name_brings_nobody_back(renamed):
    found = renamed("lab: {users: [bea]}", "lab: {users: [bo]}")
    assert (found["changes"], "still lists the old name bo" in found["warnings"][0]) == ([], True)


@pytest.mark.parametrize(("account", "users"), [("lab", "bo, bea"), ("y2020-bo", "bo")])
def test_a_rename_that_would_do_harm_holds_that_user_alone(renamed, account, users):
    found = renamed(f"{account}: {{users: [{users}]}}", f"{account}: {{users: [bea, eve]}}", code=3)
    assert rows(found["held"], "code") == {("modify", "bo", "rename")}
    assert rows(found["changes"]) == {("add", f"{account}/eve")}


def test_a_rename_waits_for_the_uid(files):
    files.accounts("lab: {users: [bo]}")
    live, _ = matching(files)
    files.users("bea: {renamed_from: bo}")
    found = plan(files, replace(live, unresolved=frozenset({"bea"})))
    assert (found.changes, waiting(found)) == ((), {("deferred", "no-uid", "user bo")})


def test_the_plan_says_what_a_personal_account_loses(renamed):
    found = renamed("p_bo: {users: [bo]}", "p_bo: {closed: true, users: [bea]}\np_bea: {users: [bea]}")
    assert any("p_bea starts without the usage and the jobs of p_bo" in warning for warning in found["warnings"])


@pytest.mark.parametrize(("excluded", "other"), [("bo", "bea"), ("bea", "bo")])
def test_the_plan_warns_of_an_exclusion_that_has_only_one_of_the_names(files, renamed, excluded, other):
    renamed("lab: {users: [bo]}", "lab: {users: [bea]}")
    files.settings(exclude_users=[excluded])
    assert any(f"the name {other} is not, so exclude it too" in words for words in planned(files)["warnings"])


def test_a_closing_binds_the_old_name_too(renamed):
    found = renamed("lab: {users: [bo]}", "lab: {users: {bea: {until: 2026-01-01}}}")
    [closing] = [change for change in found["changes"] if change["kind"] == "user"]
    assert (closing["user"], closing["fields"]["grpjobs"]["to"]) == ("bo", 0)


def test_an_ignored_license_stays_while_a_user_is_renamed(files):
    files.accounts("lab: {users: [bo]}")
    live, groups = matching(files)
    licenses = {"matlab@flex": {"count": 5}, "theirs@flex": {"count": 5}}
    live = replace(live, state=live.state.with_parts({"licenses": licenses}))
    files.write("snapshot.json", snapshot_text(live, groups))
    files.write("licenses.yaml", "matlab: {server: flex, count: 5}")
    files.settings(licenses="licenses.yaml", prune=["licenses"], ignore={"licenses": ["theirs@*"]})
    files.users("bea: {renamed_from: bo}")
    assert [change["kind"] for change in planned(files)["changes"]] == ["user_record"]
