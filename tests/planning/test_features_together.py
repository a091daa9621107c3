"""Where two features meet. These only plan, each from the state that the plan before it leaves."""

from dataclasses import replace

import pytest

from sacctsync.adopt.files import adopt
from sacctsync.groups.for_site import groups_for
from sacctsync.model.change import changes_to
from sacctsync.model.controller import Controller, Enforced, Partition, SlurmConf
from sacctsync.model.job_usage import JobUsage
from sacctsync.model.plan import Code
from sacctsync.model.state import Key
from sacctsync.model.stops import is_closed
from sacctsync.planning.remembering import record_after
from sacctsync.planning.wanted import make_wanted
from sacctsync.review.compare import unreviewed
from sacctsync.review.saved_plan import read_saved_plan, save_plan
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import plan_for
from tests.review.states import EMPTY


class Runs:
    def __init__(self, files):
        self.files = files
        controller = Controller(
            usage_rules=SlurmConf(half_life=0, enforce=("associations", "limits", "safe", "wckeys"))
        )
        state = EMPTY.state.with_parts({"wckeys": {}, "licenses": {}})
        usage = {"alpha": JobUsage([0, EMPTY.time.timestamp()])}
        self.live = replace(EMPTY, state=state, controllers={"alpha": controller}, job_usage=usage)

    def apply(self, accounts=None, config="sacctsync.yaml"):
        if accounts:
            self.files.accounts(accounts)
        site, plan = self._plan(config)
        wanted = make_wanted(site, self.groups, self.live.clusters)
        self.live = replace(self.live, state=plan.after, applied=record_after(plan, site, wanted, self.live))
        return plan

    def review(self, accounts):
        self.files.accounts(accounts)
        site, plan = self._plan()
        save_plan(self.files.folder / "plan.json", plan, site, self.groups)

    def unreviewed(self):
        site, plan = self._plan()
        saved = read_saved_plan(self.files.folder / "plan.json")
        return [str(change.subject) for change in unreviewed(saved, plan, site, self.live, self.groups)]

    def _plan(self, config="sacctsync.yaml"):
        site = Inputs(config=self.files.folder / config).site()
        self.groups = groups_for(site, self.live.clusters, discover=True)
        site = site.with_groups(self.groups).at(self.live.time)
        return site, plan_for(site, self.live, self.groups)

    def by_hand(self, account, *users, parent=None):
        state = self.live.state
        rows = {Key("alpha", account, user): {} for user in users}
        if parent:
            rows[Key("alpha", account)] = {"parent": parent}
        state = replace(
            state,
            associations={**state.associations, **rows},
            accounts={account: {}, **state.accounts},
            users={**{user: {} for user in users}, **state.users},
            defaults={**{("alpha", user): account for user in users}, **state.defaults},
        )
        self.live = replace(self.live, state=state)

    @property
    def keys(self):
        return sorted(key.removeprefix("alpha/") for key in self.live.state.records("wckeys"))

    def is_closed(self, *names):
        return is_closed(self.live.state.associations[Key("alpha", *names)])


@pytest.fixture
def runs(files):
    return Runs(files)


def test_keys_still_go_after_an_account_got_a_new_name(files, runs):
    files.settings(prune=["users"])
    runs.apply("old: {users: [alice, bob], wckeys: [grant7]}")
    runs.apply("new: {users: [alice, bob], wckeys: [grant7], renamed_from: old}")
    plan = runs.apply("new: {users: [alice], wckeys: [grant8], renamed_from: old}")
    assert (runs.keys, plan.held) == (["alice/grant8", "bob/grant7"], ())  # he is still in the old one


def test_an_undeclared_account_keeps_only_the_keys_that_it_gave(files, runs):
    files.users("alice: {wckeys: [own]}")
    runs.apply("lab: {users: [alice], wckeys: [both, grant7]}\ngone: {users: [alice], wckeys: [both, theirs]}")
    runs.apply("lab: {users: [alice], wckeys: [both, grant7]}")
    files.users("{}")
    runs.apply("lab: {users: [alice]}")
    assert runs.keys == ["alice/both", "alice/theirs"]


def test_the_members_of_an_ignored_account_keep_their_keys(files, runs):
    files.settings(prune=["wckeys"])
    runs.apply("lab: {users: [alice], wckeys: [grant7]}\next: {users: [alice, bob], wckeys: [theirs]}")
    files.settings(ignore={"accounts": ["ext"]})
    plan = runs.apply("lab: {users: [alice], wckeys: [grant7]}")
    assert (runs.keys, plan.held) == (["alice/grant7", "alice/theirs", "bob/theirs"], ())


def test_an_excluded_users_keys_are_named_while_other_removals_are_held(files, runs):
    files.settings(prune=["users"], guards={"max_removals": 1})
    runs.apply("lab: {users: [alice, bob, carol, dave], wckeys: [grant7]}")
    files.settings(exclude_users=["dave"])
    plan = runs.apply("lab: {users: [alice], wckeys: [grant7]}")
    assert [str(change.subject) for change in plan.changes] == ["user dave in lab", "wckey grant7 of dave"]


@pytest.mark.parametrize("pattern", ["matlab", "matlab@flex"])
def test_a_license_is_ignored_by_either_name(files, runs, pattern):
    files.settings(licenses="licenses.yaml", prune=["licenses"])
    files.write("licenses.yaml", "matlab: {server: flex, count: 5}\nansys: {count: 1}")
    runs.apply("lab:")
    files.settings(ignore={"licenses": [pattern]})
    files.write("licenses.yaml", "ansys: {count: 1}")
    assert runs.apply().changes == ()


def test_a_license_of_a_cluster_that_is_not_served_is_not_pruned(files, runs):
    runs.live = replace(runs.live, known_clusters=("alpha", "beta"))
    files.settings(licenses="licenses.yaml", prune=["licenses"])
    files.write("licenses.yaml", "matlab: {count: 5, allowed: {beta: 2}}\nansys: {count: 1}")
    runs.apply("lab:")
    files.write("licenses.yaml", "ansys: {count: 1}")
    plan = runs.apply()
    assert plan.changes == ()
    assert "license matlab@slurmdb is not in the files, but stays: beta has it" in str(plan.warnings)


def test_the_old_account_stays_open_while_the_new_ones_group_is_empty(files, runs):
    files.groups(old="alice", new="")
    runs.apply("old: {groups: [old]}")
    plan = runs.apply("new: {groups: [new], renamed_from: old}")
    assert not runs.is_closed("old")
    assert [item.code for item in plan.held] == [Code.EMPTY_GROUP]
    files.groups(new="alice")
    assert not runs.apply().held
    assert runs.is_closed("old")


def test_a_partition_that_knows_only_an_accounts_old_name_is_named(runs):
    partitions = Partition("gpu", allowed_accounts=("old",)), Partition("big", allowed_accounts=("old", "new"))
    runs.live = replace(runs.live, controllers={"alpha": Controller(partitions=partitions)})
    [warning] = runs.apply("new: {renamed_from: old}").warnings
    assert "partition gpu of alpha names account old, but not its new name new" in str(warning)


def test_coordinators_members_do_not_hide_a_mistyped_name(files, runs):
    files.settings(prune=["users", "accounts"])
    runs.apply("lab: {delegated: true, users: [alice]}")
    runs.by_hand("lab", "bob", "carol")
    plan = runs.apply("lba: {delegated: true, users: [alice]}")
    assert {item.code for item in plan.held} == {Code.SLIP}
    assert Key("alpha", "lab", "bob") in runs.live.state.associations


def test_a_member_who_leaves_the_files_closed_stays_so_in_a_coordinators_account(runs):
    runs.apply("lab: {delegated: true, users: [alice, bob]}")
    runs.by_hand("team", "bob", parent="lab")
    runs.apply("lab: {delegated: true, users: {alice: {}, bob: {closed: true}}}")
    assert runs.is_closed("team", "bob")
    runs.apply("lab: {delegated: true, users: [alice]}")
    assert runs.is_closed("lab", "bob")
    assert runs.is_closed("team", "bob")
    runs.apply("lab: {delegated: true, users: [alice, bob]}")
    assert not runs.is_closed("team", "bob")


def test_an_unreadable_export_does_not_release_a_hold(files, runs):
    files.settings(prune=["users"], guards={"max_removals": 1})
    files.write("feed.csv", "id,members\n1,alice;bob;carol\n")
    runs.apply('"r-{id}": {for_each: {row: feed.csv}, users: "{members}"}\nlab:')
    files.write("feed.csv", "id,members\n1,alice\n")
    held = runs.apply('"r-{id}": {for_each: {row: feed.csv}, users: "{members}"}\nlab: {users: [dave]}').held
    assert {item.code for item in held} == {Code.TOO_MANY}
    (files.folder / "feed.csv").unlink()
    assert runs.apply().changes == ()


def test_an_import_keeps_the_allocation_of_a_groups_and_of_coordinators_members(files, runs):
    files.groups(lab="alice,bob")
    runs.apply("lab: {delegated: true, groups: [lab], members: {allocation: {cpu: 10h, from: 2026-01-01}}}")
    runs.by_hand("lab", "carol")
    counts = {key: Enforced({}, {}) for key in runs.live.state.associations}
    runs.live = replace(runs.live, controllers={"alpha": replace(runs.live.controllers["alpha"], associations=counts)})
    runs.apply()
    assert "grptresmins" in runs.live.state.associations[Key("alpha", "lab", "carol")]
    settings = Inputs(config=files.folder / "sacctsync.yaml").settings()
    adoption = adopt(runs.live, runs.groups, settings)
    for name, text in adoption.files.items():
        files.write(f"imported/{name}", text)
    assert not changes_to(Key, runs.apply(config="imported/sacctsync.yaml").changes)
    assert "users" not in adoption.files["accounts.yaml"]


HOURS = "allocation: {cpu: 10h, from: 2026-01-01}"
PRICES = {"currency": "EUR", "prices": {"usual": [{"from": "2026-01-01", "cpu": 0.02}]}}


@pytest.mark.parametrize(
    ("other", "keys"),
    [
        ("", HOURS),
        ("", f"members: {{{HOURS}}}"),
        ("", "delegated: true, wckeys: [grant7]"),
        ("firm: {prices: usual, allocation: {money: 100, from: 2026-01-01}}", "prices: usual"),
    ],
)
@pytest.mark.parametrize("groups", [{"g-1": "alice", "g-2": "bob", "g-3": "carol"}, {"g-1": "alice"}])
def test_a_group_may_come_or_go_after_a_review(files, runs, other, keys, groups):
    accounts = f'"p-{{id}}": {{for_each: {{group: "g-{{id}}"}}, {keys}}}\n'
    files.settings(**PRICES)
    files.groups({"g-1": "alice", "g-2": "bob"})
    runs.apply(accounts)
    runs.review(accounts + other)
    files.groups(groups)
    assert runs.unreviewed() == []


def test_a_coordinator_may_add_a_member_after_a_review(runs):
    accounts = f"lab: {{delegated: true, users: [alice], wckeys: [grant7], members: {{maxjobs: 3, {HOURS}}}}}"
    runs.apply(accounts)
    runs.review(accounts)
    runs.by_hand("lab", "bob")
    assert runs.unreviewed() == []
    runs.files.users("bob: {closed: true}")
    assert runs.unreviewed() == ["user bob in lab"]


@pytest.mark.parametrize("account", ["lab", "new"])
def test_delegation_does_not_pass_with_a_reviewed_change_of_the_account(files, runs, account):
    runs.apply("lab: {share: 2}")
    runs.review({"lab": {"share": 3}, "new": {}})
    accounts = {"lab": {"share": 3}, "new": {}}
    files.accounts(accounts | {account: {**accounts[account], "delegated": True}})
    assert runs.unreviewed() == [f"account {account}"]


def test_a_mistyped_name_is_held_while_its_group_cannot_be_read(files, runs):
    files.settings(prune=["users", "accounts"])
    files.groups(lab="alice")
    runs.apply("lab: {groups: [lab]}")
    for _ in range(2):
        assert Code.SLIP in {item.code for item in runs.apply("lba: {groups: [lba]}").held}
    files.groups(lba="bob")
    assert not runs.apply().held
    assert Key("alpha", "lab") not in runs.live.state.associations
