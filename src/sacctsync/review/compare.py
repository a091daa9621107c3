"""Compares a new plan with the one that was reviewed. Paths, reasons and old values play no part."""

import json
from collections.abc import Mapping
from typing import Any

from sacctsync.config.site import Site
from sacctsync.groups.for_site import group_patterns
from sacctsync.groups.reading import matching
from sacctsync.model.causes import Why
from sacctsync.model.change import (
    Change,
    DefaultAccount,
    InController,
    Names,
    Record,
    UnknownLeavers,
    UserRecord,
    changes_to,
    names_of,
)
from sacctsync.model.live import Groups, Live
from sacctsync.model.overlays import FOR_ALLOCATIONS, Kind
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key
from sacctsync.planning.delegation import with_delegated
from sacctsync.planning.diff.values import without_overlays
from sacctsync.planning.planner import make_plan
from sacctsync.planning.wanted import make_wanted
from sacctsync.review.allocations import AllocationReview
from sacctsync.review.generators import GeneratorReview
from sacctsync.review.saved_plan import SETTINGS, SavedChange, SavedPlan, digests

_NOT_ONLY_MARKS = (Why.CLOSED, Why.DELEGATED, Why.UNDELEGATED)


def unreviewed(saved: SavedPlan, plan: Plan, site: Site, live: Live, groups: Groups) -> list[Change]:
    """What the plan makes, defers or holds that was not reviewed, and follows from neither the groups nor a date."""
    then = site.with_groups(groups).at(saved.time or live.time, live.timezone)
    review = _Review(saved, plan, then, live, groups)
    refused = _refused(review, plan)
    early, late = sorted([then.now.time, live.time])
    if not refused or not any(early < due.time <= late for due in then.due):
        return refused
    # What would pass if no date had fallen due since the review is the work of such a date.
    undated = make_plan(then, make_wanted(then, groups, live.clusters), live)
    for_other_causes = {change.subject for change in _refused(review, undated)}
    return [change for change in refused if change.subject in for_other_causes or not review.same_dates(change.names)]


def _refused(review: "_Review", plan: Plan) -> list[Change]:
    waiting = [item.change for item in plan.waiting]
    leaving = {change.subject for change in waiting if change.action == "remove"}
    # A block is the first step of a removal, and is judged as that removal.
    asked = [change for change in plan.changes if change.subject not in leaving] + waiting
    return [change for change in asked if not review.passes(change)]


class _Review:
    def __init__(self, saved: SavedPlan, plan: Plan, site: Site, live: Live, groups: Groups) -> None:
        self._site, self._live = site, live
        self._delegation = with_delegated(site, make_wanted(site, groups, live.clusters), live).delegation
        self._deferred = {change.subject: change for change in saved.deferred}
        self._held = {change.subject: change for change in saved.held}
        self._held_now = {item.change.subject for item in plan.held}
        self._digests_then, self._digests_now = saved.declarations, digests(site, plan.clusters)
        self._allocations = AllocationReview(self._digests_then, self._digests_now)
        self._approved = {change.subject: change for change in saved.changes}
        self._unedited = self._digests_then == self._digests_now
        self._groups_then = saved.groups
        self._groups_now = {name: frozenset(map(str.lower, users)) for name, users in groups.members.items()}
        self._regrouped = {
            user for name, users in self._groups_now.items() for user in users ^ saved.groups.get(name, frozenset())
        }
        self._generators = GeneratorReview(self._digests_then, self._digests_now, site, live)
        gone = matching(saved.groups.keys() - self._groups_now.keys(), group_patterns(site))
        self._regrouped.update(*(saved.groups[name] for name in gone))
        removals: list[SavedChange | Change] = [
            *saved.changes,
            *saved.deferred,
            *changes_to(Key, plan.changes, "remove"),
        ]
        self._leavers = {it.subject.user for it in removals if it.action == "remove" and isinstance(it.subject, Key)}
        reviewed = (*self._approved, *self._deferred, *self._held)
        self._in_review = {(of.cluster, of.user) for of in reviewed if isinstance(of, Key | DefaultAccount) and of.user}

    def passes(self, change: Change) -> bool:
        key = change.names
        same_default = self._same(f"default {key.cluster} {key.user}")
        # A new user's default account comes with their associations, not as a change of its own.
        if change.action == "add" and not same_default:
            return False
        if self._same(SETTINGS) and self._generators.passes(change):
            return True
        # Delegation shows in no value, so it would pass with any reviewed change of its account.
        if isinstance(change.subject, Key) and not key.user and not self._same(f"delegated {key.account}"):
            return False
        if self._allocations.is_reviewed(change.subject):
            change = without_overlays(change, FOR_ALLOCATIONS)
        elif change.is_because(Why.ALLOCATION):
            return False
        # A closing that shows no values is held, or lies over a stop that will end. Either way it needs a review.
        only_a_mark = (
            change.action == "modify" and not change.fields and not any(map(change.is_because, _NOT_ONLY_MARKS))
        )
        if isinstance(change.subject, InController) or only_a_mark or self._was_reviewed(change):
            return True
        match change.subject:
            case Key() as member if member.user:
                is_leaving = change.action == "remove"
                if is_leaving and self._live.decoded.has(member, Kind.STAND_IN):
                    return True
                if not is_leaving and member in self._delegation.made:
                    holder = names_of(self._delegation.made[member])
                    return self._same_membership(holder) and not _concerns_a_suspension(change)
                was, now = (self._is_member(member, groups) for groups in (self._groups_then, self._groups_now))
                return self._same_membership(key) and ((was and not now) if is_leaving else (now and not was))
            case UnknownLeavers():
                return self._same_membership(key)
            case DefaultAccount(cluster, user):
                return same_default and (user in self._regrouped or (cluster, user) in self._in_review)
            case UserRecord(user):
                return user in self._regrouped and self._same(f"user {user}")
            case Record() as record if key.user:
                is_due = change.action != "remove" or key.user in self._regrouped or key.user in self._leavers
                return is_due and self._same(SETTINGS) and self._same(record.part)
        return "coordinators" in change.fields and self._coordinators_follow_the_groups(change)

    def same_dates(self, key: Names) -> bool:
        if key.account or key.qos:
            return self._same(f"dates {key.account}" if key.account else f"dates of qos {key.qos}")
        return self._same(f"default {key.cluster} {key.user}")

    def _same(self, declaration: str) -> bool:
        return self._digests_then.get(declaration) == self._digests_now.get(declaration)

    def _same_membership(self, key: Names) -> bool:
        return self._same(SETTINGS) and self._same(f"members {key.cluster} {key.account}")

    def _was_reviewed(self, change: Change) -> bool:
        subject = change.subject
        approved = self._approved.get(subject)
        if approved and self._allocations.is_reviewed(subject):
            approved = approved.without_allocations()
        if _covers(approved, change):
            return True
        # What was shown as waiting may go ahead because time passed or a person allowed it, never because of an edit.
        # The guards on size count across accounts, so any edit could be what lifted a hold.
        held = self._held.get(subject) if subject in self._held_now or self._unedited else None
        return self._same_membership(change.names) and _covers(self._deferred.get(subject, held), change)

    def _is_member(self, key: Key, groups: Mapping[str, frozenset[str]]) -> bool:
        """A group that the review could not read had no members: people can have joined it, but no one has left."""
        account, required = self._site.tree(key.cluster).get(key.account), self._site.settings.require_group
        if required and key.user not in groups.get(required, ()):
            return False
        if key in self._delegation.made:
            return True
        if account is None:
            return False
        return key.user in account.users or any(key.user in groups.get(group, ()) for group in account.groups)

    def _coordinators_follow_the_groups(self, change: Change) -> bool:
        """Slurm gives a role only to a user whom it has, so a declared coordinator gets theirs on joining."""
        old, new = change.fields["coordinators"]
        saved = self._approved.get(change.subject)
        expected = (saved.targets.get("coordinators", old) if saved else old) or ()
        rest = change._replace(fields={name: pair for name, pair in change.fields.items() if name != "coordinators"})
        return (
            self._same(SETTINGS)
            and self._same(f"coordinators {change.names.account}")
            and set(new) ^ set(expected) <= self._regrouped
            and (not rest.fields or self._was_reviewed(rest))
        )


def _concerns_a_suspension(change: Change) -> bool:
    """No digest tells whether the users file had it at the review."""
    layers = change.layers
    return layers is not None and Kind.SUSPENDED in {*layers.before.overlays, *layers.after.overlays}


def _covers(saved: SavedChange | None, change: Change) -> bool:
    """Whether the change leads to the reviewed values. Someone may have made a part of it by hand."""
    if saved is None or "remove" in (saved.action, change.action):
        return saved is not None and saved.action == change.action
    reviewed = saved.targets
    targets: dict[str, Any] = json.loads(json.dumps({name: new for name, (_, new) in change.fields.items()}))
    if change.action == "add":  # an addition that has lost a limit is another addition
        return saved.action == "add" and targets == reviewed
    return all(name in reviewed and reviewed[name] == value for name, value in targets.items())
