"""Sorts removals into those made now, those that a later run makes, and those held."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.overlays import CLOSINGS, Kind
from sacctsync.model.plan import Code, Deferred, Held, Item, Obstacle, Part, Waiting, stage
from sacctsync.model.state import Key
from sacctsync.model.stops import in_closed_account, is_closed
from sacctsync.planning.diff.leavers import stays_a_member
from sacctsync.planning.guards.bystanders import bystanders
from sacctsync.planning.guards.case import Case, Holds
from sacctsync.planning.guards.exports import grace_of
from sacctsync.planning.guards.in_use import last_association
from sacctsync.planning.guards.verdict import Verdict


def time_removals(case: Case, verdict: Verdict) -> Part:
    """`case` has only the additions that are really made. One that waits can leave an association the last."""
    if not case.removals:
        return Part()
    held = dict(verdict.holds)
    if verdict.allowance_needed:
        held |= last_association(case, case.removals.keys() - held.keys())
    risks, work = bystanders(case, held.keys()), _Work(case.live)
    held, deferred = held | risks.held, risks.waits
    while True:
        timed = _sorted(case, work, held, deferred)
        ready = {change.subject for change in timed.changes}
        early = {k: min(rest) for k, others in risks.takes_along.items() if k in ready and (rest := others - ready)}
        if not early:
            return timed
        for key, other in early.items():
            if other in held:
                held[key] = Obstacle(Code.HELD_CONTENTS, f"{other} is held, and Slurm would delete it too")
            else:
                deferred[key] = Obstacle(Code.BYSTANDER, f"waits for {other}, which Slurm would delete with it")


def sure_to_go(case: Case, timed: Part) -> dict[Key, Waiting]:
    """What is deferred, and what is held for a cause that casts no doubt on the removal itself."""
    going = {}
    for item in timed.waiting:
        key = item.change.subject
        if not isinstance(key, Key) or key in case.replaced:
            continue
        is_held_for_others = bool(key.user) and item.code in {Code.NAMESAKE, Code.BYSTANDER}
        is_deferred = isinstance(item, Deferred) and not _may_be_held(case, key)
        if is_deferred or is_held_for_others or item.since or key.user in case.excluded:
            going[key] = item
    return going


@stage
def _sorted(case: Case, work: "_Work", held: Holds, deferred: Holds) -> Iterator[Item]:
    """Members first, then accounts from the leaves up. Whatever waits adds its parent to `held` or `deferred`."""
    guards, now, state = case.site.settings.guards, case.live.time, case.with_additions
    for key in sorted(case.removals, key=lambda key: (not key.user, 0 if key.user else -state.depth(key), key)):
        change, parent = case.removals[key], state.parent(key) or key
        blocked_since = case.live.decoded.since(key, Kind.BLOCKED)
        # A replaced association is its member's only way in until it goes, so it is never blocked.
        gets_block = case.live.has_comments and key not in case.replaced and not _may_be_held(case, key)
        grace_ends = (blocked_since or now) + timedelta(seconds=grace_of(case, key))
        obstacle = work.cause(key) or _outage(case, key) or deferred.get(key)
        if (jobs := work.only_queued(key)) and _starts_nothing(case, key):
            words = f"it is closed, so its queued jobs can never start; to drop them: scancel {shlex.join(jobs)}"
            held.setdefault(key, Obstacle(Code.CLOSED_JOBS, words))
        elif obstacle and blocked_since and now > grace_ends + timedelta(seconds=guards.max_deferral):
            held.setdefault(key, Obstacle(Code.OVERDUE, f"{obstacle.words}, for longer than guards.max_deferral"))
        elif not obstacle and gets_block and now < grace_ends and not case.has(key, Kind.STAND_IN):
            obstacle = Obstacle(Code.GRACE, f"in grace until {grace_ends:%Y-%m-%d %H:%M:%S} UTC")

        if key in held:
            yield Held(change, *held[key], blocked_since)
            held.setdefault(parent, Obstacle(Code.HELD_CONTENTS, f"{key} is held"))
        elif obstacle:
            yield Deferred(change, *obstacle, blocked_since or (now if gets_block else None))
            if key.user:
                obstacle = Obstacle(obstacle.code, f"waits for {key}: {obstacle.words}")
            deferred.setdefault(parent, obstacle)
        else:
            yield change


def _outage(case: Case, key: Key) -> Obstacle | None:
    if key.cluster not in case.live.outages or case.has(key, Kind.STAND_IN):
        return None
    words = "only the controller knows its jobs, and whether a reservation or a partition names it"
    return Obstacle(Code.CONTROLLER_DOWN, words)


def _may_be_held(case: Case, key: Key) -> bool:
    """The guards that need the controller could not judge it, so it is not yet sure to go."""
    if key.cluster not in case.live.outages or key.user in case.excluded:
        return False
    return key.of_account in case.removals or stays_a_member(case.site, case.wanted, key)


def _starts_nothing(case: Case, key: Key) -> bool:
    if case.has(key, *CLOSINGS) or in_closed_account(case.with_additions, key):
        return True
    # Where a QOS lets a leaver submit, their block ends up as a closing.
    is_blocked = case.has(key, Kind.BLOCKED) and key.user not in case.excluded
    return is_blocked and is_closed(case.live.state.associations[key])


class _Work:
    """The jobs and burst buffers that keep an association in use."""

    def __init__(self, live: Live) -> None:
        self._jobs: dict[Key, list[str]] = {key: list(jobs) for key, jobs in live.refused.items()}
        self._buffers: dict[Key, list[str]] = {}
        self._queued = {(name, job.id) for name, at in live.controllers.items() for job in at.jobs if job.pending}
        for cluster, controller in live.controllers.items():
            for job in controller.jobs:
                # A restarted controller no longer knows whose uid it was, if the name has left passwd.
                is_nameless = job.user.isdigit() and job.user not in live.state.users
                owners = controller.users_without_uid if is_nameless else [job.user]
                for user in owners:
                    _note(self._jobs, Key(cluster, job.account, user), job.partitions, job.id)
            for buffer in controller.buffers:
                _note(self._buffers, Key(cluster, buffer.account, buffer.user), (buffer.partition,), buffer.name)

    def only_queued(self, key: Key) -> list[str]:
        """Its jobs, if none of them has started and it has no buffer."""
        jobs = self._jobs.get(key, []) if key not in self._buffers else []
        return list(dict.fromkeys(jobs)) if all((key.cluster, job) in self._queued for job in jobs) else []

    def cause(self, key: Key) -> Obstacle | None:
        found = (("job", self._jobs.get(key)), ("burst buffer", self._buffers.get(key)))
        words = " and ".join(some(noun, list(dict.fromkeys(names))) for noun, names in found if names)
        return Obstacle(Code.JOBS if key in self._jobs else Code.BUFFERS, f"has {words}") if words else None


def _note(index: dict[Key, list[str]], member: Key, partitions: Sequence[str], name: str) -> None:
    # A job may be older than its partition's association, so the plain one always counts as used.
    for key in {member, member.of_account, *(member._replace(partition=partition) for partition in partitions)}:
        index.setdefault(key, []).append(name)
