"""What becomes of generated accounts when their source changes or fails, without Slurm."""

from dataclasses import replace
from datetime import timedelta

import pytest

from sacctsync.config import side_files
from sacctsync.impact.assess import with_impact
from sacctsync.model.controller import Controller, Enforced, Job
from sacctsync.model.plan import Deferred
from sacctsync.model.release import Release
from sacctsync.model.state import Key
from sacctsync.run import exports
from sacctsync.run.inputs import Inputs
from sacctsync.run.observe import groups_of
from sacctsync.run.reconcile import plan_for
from tests.review.states import EMPTY

FROM_GROUPS = '"p-{id}": {for_each: {group: "g-{id}"}, share: 2, grpjobs: 7}\n'
FROM_ROWS = '"p-{id}": {for_each: {row: feed.csv}, share: 2, users: "{members}"}\n'
GROUPS = {"g-1": "alice", "g-2": "alice,bob"}
FEED = "id,members\n1,alice\n2,alice;bob\n"
P2 = Key("alpha", "p-2")


class Cluster:
    """A state that follows each plan."""

    def __init__(self, files):
        self.files, self.live = files, replace(EMPTY, controllers={"alpha": Controller()})
        files.settings(prune=["users", "accounts"], state_dir="state")
        files.groups(GROUPS)
        files.write("feed.csv", FEED)

    def plan(self, allowance=0):
        self.site = site = Inputs(config=self.files.folder / "sacctsync.yaml").site()
        return plan_for(site, self.live, groups_of(site, self.live, exports=exports.checked_exports(site)), allowance)

    def apply(self, accounts="", allowance=0):
        if accounts:
            self.files.accounts(accounts)
        plan = self.plan(allowance)
        exports.remember_exports(self.site)
        self.live = replace(self.live, state=plan.after)
        assert self.plan().changes == ()
        return plan

    def wait(self, **span):
        self.live = replace(self.live, time=self.live.time + timedelta(**span))

    @property
    def associations(self):
        return {
            key: {n: v for n, v in own.items() if v is not None} for key, own in self.live.state.associations.items()
        }


@pytest.fixture
def cluster(files, monkeypatch):
    monkeypatch.setattr(side_files, "QUIET_SECONDS", 0)
    return Cluster(files)


def waiting(plan):
    return {("deferred" if isinstance(i, Deferred) else "held", i.code, str(i.change.subject)) for i in plan.waiting}


def test_an_account_whose_group_has_gone_is_closed_and_later_removed(files, cluster):
    cluster.apply(FROM_GROUPS)
    files.groups({"g-1": "alice"})
    plan = cluster.apply()
    assert "its group has gone" in next(change.why for change in plan.changes if change.subject == P2)
    assert waiting(plan) == {("deferred", "grace", "account p-2")}
    assert (cluster.associations[P2]["grpsubmitjobs"], cluster.associations[P2]["grpjobs"]) == (0, 0)
    assert Key("alpha", "p-2", "bob") in cluster.associations

    cluster.wait(days=14, seconds=-1)
    assert cluster.plan().changes == ()
    cluster.wait(seconds=1)
    assert waiting(cluster.apply()) == set()
    assert {key.account for key in cluster.associations} == {"root", "p-1"}


def test_a_group_that_returns_gets_all_back_and_its_grace_starts_anew(files, cluster):
    cluster.apply(FROM_GROUPS)
    before = cluster.associations
    for _ in range(2):
        files.groups({"g-1": "alice"})
        cluster.apply()
        cluster.wait(days=10)
        assert cluster.plan().changes == ()
        files.groups(GROUPS)
        cluster.apply()
        assert cluster.associations == before


def test_without_prune_it_is_closed_and_stays(files, cluster):
    files.settings(prune=["users"])
    cluster.apply(FROM_GROUPS)
    files.groups({"g-1": "alice"})
    cluster.apply()
    cluster.wait(days=400)
    plan = cluster.plan()
    assert (plan.changes, [item.change.subject for item in plan.unpruned]) == ((), [P2])
    assert cluster.associations[P2]["grpsubmitjobs"] == 0


def test_an_account_made_by_hand_is_not_closed_for_its_name(files, cluster):
    files.settings(prune=[])
    cluster.apply(FROM_GROUPS + "p-hand: {share: 2}")
    assert cluster.apply(FROM_GROUPS).changes == ()


def test_declaring_an_orphan_reopens_it_and_takes_its_marks_off(files, cluster):
    cluster.apply(FROM_GROUPS)
    files.groups({"g-1": "alice"})
    cluster.apply()
    cluster.apply(FROM_GROUPS + "p-2: {share: 2, users: [alice, bob]}")
    assert cluster.associations[P2].keys().isdisjoint({"comment", "grpsubmitjobs"})
    assert cluster.associations[P2]["grpjobs"] == 7


def test_an_account_that_its_date_had_closed_stays_closed_through_it_all(files, cluster):
    cluster.apply(FROM_GROUPS + "p-2: {generated: true, until: 2026-01-01}")
    before = cluster.associations
    files.groups({"g-1": "alice"})
    cluster.apply()
    assert cluster.associations[P2]["grpsubmitjobs"] == 0
    files.groups(GROUPS)
    cluster.apply()
    assert cluster.associations == before


@pytest.mark.parametrize(
    ("accounts", "file", "text"),
    [
        (FROM_GROUPS, "group", None),
        (FROM_GROUPS, "group", "g-1:x:1:alice\ng-"),
        (FROM_GROUPS, "group", "other:x:1:alice\n"),
        ('"p-{user}": {for_each: {user_in: g-2}}', "group", "g-1:x:1:alice\n"),
        ('"p-{user}": {for_each: {user_in: g-2}}', "group", "g-2:x:1:\n"),
        (FROM_ROWS, "feed.csv", None),
    ],
)
def test_a_source_that_fails_or_gives_nothing_closes_nothing(files, cluster, accounts, file, text):
    cluster.apply(accounts)
    files.write(file, text) if text else (files.folder / file).unlink()
    cluster.wait(days=99)
    plan = cluster.plan(allowance=1000)
    assert (plan.changes, {item.code for item in plan.waiting}) == ((), {"source-unreadable"})


def test_a_failing_source_keeps_an_orphan_past_its_grace(files, cluster):
    cluster.apply(FROM_ROWS)
    files.write("feed.csv", "id,members\n1,alice\n")
    cluster.apply()
    cluster.wait(days=99)
    files.write("feed.csv", "")
    assert cluster.plan().changes == ()


@pytest.mark.parametrize("feed", [FEED + '3,"carol,dave"\n', "id,members\n1,alice\n1,bob\n2,alice\n2,bob\n1,carol\n"])
def test_an_export_cut_at_any_byte_loses_nothing(files, cluster, feed):
    files.write("feed.csv", feed)
    cluster.apply(FROM_ROWS)
    whole = cluster.live
    for length in range(len(feed)):
        cluster.live = whole
        files.write("feed.csv", feed[:length])
        plan = cluster.apply()
        assert whole.state.associations.keys() <= plan.after.associations.keys(), feed[:length]
        if not feed[:length].endswith("\n"):
            assert plan.changes == (), feed[:length]


@pytest.mark.parametrize(
    ("row", "cell"),
    [
        ("2,bob,,2027-02-30", "feed.csv:3:4"),
        ("2,bob,,01/07/2031", "feed.csv:3:4"),
        ("2,bob,144.000,", "feed.csv:3:3"),
        ("2,bob,,2020-01-01", "feed.csv:3:4"),
        ("2,bob,carol,1,2031-01-01", "feed.csv:3:5"),
        ("2,alice,1,\n2,bob,2,", "feed.csv:4:3"),
        ("2 ,bob,x,", "feed.csv:3:3"),
    ],
)
def test_a_bad_row_keeps_its_account_as_it_is_and_the_rest_goes_on(files, cluster, row, cell):
    files.write("feed.csv", "id,members,cpus,end\n1,alice,1,\n2,alice;bob,1,\n")
    keys = 'grptres: {cpu: "{cpus}"}, from: 2025-01-01, until: "{end}"}'
    cluster.apply(FROM_ROWS.replace('"}\n', f'", {keys}\n') + "child: {parent: p-2}")
    files.write("feed.csv", f"id,members,cpus,end\n1,alice,7,\n{row}\n")
    plan = cluster.plan(allowance=1000)
    assert [change.subject for change in plan.changes] == [Key("alpha", "p-1")]
    assert waiting(plan) == {("held", "source-unreadable", "generated p-2")}
    assert cell in plan.held[0].cause


def test_an_account_without_its_hours_is_held_and_not_unlimited(files, cluster):
    files.write("feed.csv", "id,hours\n1,\n")
    files.accounts('"p-{id}": {for_each: {row: feed.csv}, allocation: {cpu: "{hours}h", every: year}}')
    plan = cluster.plan()
    assert (plan.changes, waiting(plan)) == ((), {("held", "source-unreadable", "generated p-1")})
    assert "feed.csv:2:2: cpu: the amount is empty" in plan.held[0].cause


@pytest.mark.parametrize("row", [",bob", "2 x,bob", "2;bob"])
def test_a_row_whose_account_cannot_be_told_closes_none_and_costs_its_member_nothing(files, cluster, row):
    files.write("feed.csv", "id,members\n1,alice\n1,bob\n1,carol\n1,dave\n2,bob\n")
    cluster.apply(FROM_ROWS)
    files.write("feed.csv", f"id,members\n1,alice\n1,dave\n{row}\n")
    plan = cluster.apply(allowance=1000)
    assert [change.subject for change in plan.changes] == [Key("alpha", "p-1", "carol")]
    cluster.wait(days=99)
    assert [change.names.user for change in cluster.apply(allowance=1000).changes if change.action == "remove"] == [
        "carol"
    ]
    assert "grpsubmitjobs" not in cluster.associations[P2] | cluster.associations[Key("alpha", "p-1", "bob")]


def test_the_children_of_a_held_row_that_is_not_in_slurm_wait_for_it(files, cluster):
    files.write("feed.csv", "id,up,share\n1,root,x\n2,p-1,2\n3,root,2\n4,p-5,2\n5,p-4,2\n6,nowhere,2\n")
    plan = cluster.apply('"p-{id}": {for_each: {row: feed.csv}, share: "{share}", parent: "{up}"}\nkid: {parent: p-1}')
    assert {key.account for key in cluster.associations} == {"root", "p-3"}
    assert {item.code for item in plan.held} == {"source-unreadable"}


def test_an_export_with_other_columns_holds_only_its_own_accounts(files, cluster):
    cluster.apply(FROM_ROWS)
    files.write("feed.csv", FEED.replace("members", "people"))
    plan = cluster.apply(FROM_ROWS + "lab: {share: 2}")
    assert {change.names.account for change in plan.changes} == {"lab"}
    assert "has no such column" in plan.held[0].cause


def test_a_last_row_that_starts_like_sums_keeps_the_account_that_it_has(files, cluster):
    files.write("feed.csv", "id\nsum\ng1\n")
    cluster.apply('"{id}": {for_each: {row: feed.csv}, share: 2}')
    files.write("feed.csv", "id\ng1\nsum\n")
    plan = cluster.plan()
    assert (plan.changes, plan.waiting) == ((), ())


def test_a_member_whose_row_has_gone_is_blocked_and_later_removed(files, cluster):
    files.write("feed.csv", "id,members\n2,alice\n2,carol\n2,bob\n")
    cluster.apply(FROM_ROWS)
    files.write("feed.csv", "id,members\n2,alice\n2,carol\n")
    assert waiting(cluster.apply()) == {("deferred", "grace", "user bob in p-2")}
    assert cluster.associations[Key("alpha", "p-2", "bob")]["grpsubmitjobs"] == 0
    cluster.wait(days=14)
    cluster.apply()
    assert Key("alpha", "p-2", "bob") not in cluster.associations


def test_many_closings_are_held_like_many_removals_and_only_once(files, cluster):
    files.groups({f"g-{n}": f"u{n}" for n in range(20)})
    cluster.apply(FROM_GROUPS)
    files.groups({f"g-{n}": f"u{n}" for n in range(10)})
    plan = cluster.plan()
    assert (plan.changes, {item.code for item in plan.held}, plan.allowance_needed) == ((), {"too-many"}, 20)
    assert "20 of 41 associations on alpha would go or be closed" in plan.held[0].cause
    cluster.apply(allowance=20)
    cluster.wait(days=14)
    assert cluster.apply().held == ()
    assert len(cluster.associations) == 21


def test_what_is_below_an_orphan_counts_as_closed_with_it(files, cluster):
    cluster.apply(FROM_GROUPS + "child: {parent: p-2, users: [" + ", ".join(f"u{n}" for n in range(20)) + "]}")
    files.groups({"g-1": "alice"})
    plan = cluster.plan()
    assert (plan.changes, {item.code for item in plan.held}, plan.allowance_needed) == ((), {"too-many"}, 24)


def test_an_odd_group_without_an_account_is_only_a_warning(files, cluster):
    files.write("1.txt", "pi")
    assert cluster.apply('"p-{id}": {for_each: {group: "g-{id}"}, users_file: "{id}.txt"}').waiting == ()
    assert {key.account for key in cluster.associations} == {"root", "free", "p-1"}


def test_a_skipped_group_keeps_its_account(files, cluster):
    for name in "12":
        files.write(f"{name}.txt", "pi")
    cluster.apply('"p-{id}": {for_each: {group: "g-{id}"}, users_file: "{id}.txt"}')
    (files.folder / "2.txt").unlink()
    plan = cluster.plan()
    assert (plan.changes, waiting(plan)) == ((), {("held", "source-unreadable", "generated p-2")})


def test_a_declared_child_keeps_its_generated_parent(files, cluster):
    cluster.apply(FROM_GROUPS + "child: {parent: p-2}")
    files.groups({"g-1": "alice"})
    cluster.apply()
    cluster.wait(days=14)
    assert ("held", "ignored-contents", "account p-2") in waiting(cluster.apply())
    assert P2 in cluster.associations


def test_an_emptied_users_file_removes_no_one(files, cluster):
    files.write("class.txt", "alice\nbob\n")
    cluster.apply("a: {users_file: class.txt}")
    files.write("class.txt", "")
    assert (cluster.plan().changes, {item.code for item in cluster.plan().held}) == ((), {"empty-group"})
    files.write("class.txt", "# no one this term\n")
    assert {change.names.user for change in cluster.apply().changes if change.action == "remove"} == {"alice", "bob"}


def test_without_comments_it_stays_open_and_is_held(files, cluster):
    cluster.live = replace(cluster.live, release=Release((22, 5, 8), (22, 5, 8)))
    cluster.apply(FROM_GROUPS)
    assert "comment" not in cluster.associations[P2]
    files.groups({"g-1": "alice"})
    plan = cluster.plan(allowance=1000)
    assert (plan.changes, waiting(plan)) == ((), {("held", "no-mark", "account p-2")})


def test_the_impact_names_the_jobs_that_will_wait(files, cluster):
    cluster.apply(FROM_GROUPS)
    copies = {key: Enforced({}, {}, 0, 0) for key in cluster.associations}
    job = Job("7", "p-2", "bob", pending=True, qos="normal", minutes=10)
    cluster.live = replace(cluster.live, controllers={"alpha": Controller(copies, jobs=(job,))})
    files.groups({"g-1": "alice"})
    [impact] = with_impact(cluster.plan(), cluster.live).impact
    assert (impact.code, impact.jobs, impact.key) == ("job-stranded", ("7",), P2)


def test_a_closed_account_whose_group_returns_is_told_to_be_generated_again(files, cluster):
    cluster.apply(FROM_GROUPS + "p-2: {generated: true, closed: unpaid}")
    files.groups({"g-1": "alice"})
    cluster.apply()
    files.groups(GROUPS)
    [change] = cluster.apply().changes
    assert change.why.startswith("now generated by")


def test_an_override_may_stand_beside_an_allocation_from_the_row(files, cluster):
    files.write("feed.csv", "id,hours\n2,10\n")
    allocation = 'allocation: {cpu: "{hours}h", every: year}'
    cluster.apply('"p-{id}": {for_each: {row: feed.csv}, ' + allocation + ", alpha: {grpjobs: 3}}")
    assert cluster.associations[P2]["grpjobs"] == 3


def test_a_closing_whose_mark_lies_under_another_gets_its_limit_back(cluster):
    cluster.apply("p-2: {share: 2, closed: unpaid, temporary: [{until: 2027-01-01, grpjobs: 9}]}")
    state, closing = cluster.live.state, "sacctsync closed since=2026-03-01t00:00:00z grpsubmitjobs=none grpjobs=none"
    swapped = {**state.associations[P2], "grpjobs": 9, "comment": f"sacctsync temporary grpjobs=0 comment={closing}"}
    cluster.live = replace(cluster.live, state=replace(state, associations={**state.associations, P2: swapped}))
    cluster.apply()
    assert cluster.associations[P2]["grpjobs"] == 0
