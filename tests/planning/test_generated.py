"""What becomes of generated accounts when their source changes or fails, without Slurm."""

from dataclasses import replace
from datetime import timedelta

import pytest

from sacctsync.groups.for_site import groups_for
from sacctsync.impact.assess import with_impact
from sacctsync.model.controller import Controller, Enforced, Job
from sacctsync.model.plan import Deferred
from sacctsync.model.release import Release
from sacctsync.model.state import Key
from sacctsync.run.inputs import Inputs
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
        files.settings(prune=["users", "accounts"])
        files.groups(GROUPS)
        files.write("feed.csv", FEED)

    def plan(self, allowance=0):
        site = Inputs(config=self.files.folder / "sacctsync.yaml").site()
        return plan_for(site, self.live, groups_for(site, self.live.clusters), allowance)

    def apply(self, accounts="", allowance=0):
        if accounts:
            self.files.accounts(accounts)
        plan = self.plan(allowance)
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
def cluster(files):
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
    assert (plan.changes, [item.change.subject for item in plan.left]) == ((), [P2])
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
            assert not any("grpsubmitjobs" in change.fields for change in plan.changes), feed[:length]


def test_without_a_last_line_break_only_removals_wait(files, cluster):
    files.write("feed.csv", FEED.rstrip())
    assert cluster.apply(FROM_ROWS).waiting == ()
    files.write("feed.csv", "id,members\n2,alice")
    plan = cluster.plan()
    assert {subject for _, _, subject in waiting(plan)} == {"generated p-{id}", "user bob in p-2"}
    assert all("does not end in a line break" in item.cause for item in plan.held)
    files.write("feed.csv", "id,members\n2,alice\n")
    assert {item.change.why for item in cluster.apply().deferred if item.change.names.user} == {"not in feed.csv"}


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


def test_a_date_that_may_be_cut_short_closes_nothing(files, cluster):
    files.write("feed.csv", "id,end\n1,2026-03-05\n2,2026-03-30\n")
    cluster.apply('"p-{id}": {for_each: {row: feed.csv}, until: "{end}"}')
    cluster.wait(days=10)
    files.write("feed.csv", "id,end\n1,2026-03-05\n2,2026-03-3")
    plan = cluster.apply()
    assert [change.subject.account for change in plan.changes] == ["p-1"]
    assert waiting(plan) == {("held", "source-unreadable", "account p-2")}
    files.write("feed.csv", "id,end\n1,2026-03-05\n2,2026-03-3\n")
    assert [change.subject for change in cluster.apply().changes] == [P2]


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
