"""Sorts removals into those made now, those that a later run makes, and those held."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sacctsync.model import marks
from sacctsync.model.live import Live
from sacctsync.model.marks import Purpose
from sacctsync.model.names import some
from sacctsync.model.plan import Cause, Code, Deferred, Held, Item, Part, stage
from sacctsync.model.state import Key
from sacctsync.planning.guards.bystanders import bystanders
from sacctsync.planning.guards.case import Case, Holds
from sacctsync.planning.guards.exports import grace_of
from sacctsync.planning.guards.in_use import last_association
from sacctsync.planning.guards.verdict import Verdict
from sacctsync.planning.stopping import in_closed_account
from sacctsync.quirks.table import Quirk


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
                held[key] = Cause(Code.HELD_CONTENTS, f"{other} is held, and Slurm would delete it too")
            else:
                deferred[key] = Cause(Code.BYSTANDER, f"waits for {other}, which Slurm would delete with it")


@stage
def _sorted(case: Case, work: "_Work", held: Holds, deferred: Holds) -> Iterator[Item]:
    """Members first, then accounts from the leaves up. Whatever waits adds its parent to `held` or `deferred`."""
    guards, now, state = case.site.settings.guards, case.live.time, case.with_additions
    for key in sorted(case.removals, key=lambda key: (not key.user, 0 if key.user else -state.depth(key), key)):
        change, parent = case.removals[key], state.parent(key) or key
        since = marks.blocked_since(case.live.state.associations[key])
        # A replaced association is its member's only way in until it goes, so it is never blocked.
        gets_block = Quirk.COMMENTS.applies(case.live.release) and key not in case.replaced
        grace = grace_of(case, key)
        has_grace = grace and gets_block and not case.has_mark(key, Purpose.STAND_IN)
        grace_ends = (since or now) + timedelta(seconds=grace)
        cause = work.cause(key) or deferred.get(key)
        if (jobs := work.only_queued(key)) and _is_closed(case, key):
            words = f"it is closed, so its queued jobs can never start; to drop them: scancel {shlex.join(jobs)}"
            held.setdefault(key, Cause(Code.CLOSED_JOBS, words))
        elif cause and since and now > grace_ends + timedelta(seconds=guards.max_deferral):
            held.setdefault(key, Cause(Code.OVERDUE, f"{cause.words}, for longer than guards.max_deferral"))
        elif not cause and has_grace and now < grace_ends:
            cause = Cause(Code.GRACE, f"in grace until {grace_ends:%Y-%m-%d %H:%M:%S} UTC")
        if key in held:
            yield Held(change, *held[key], since)
            held.setdefault(parent, Cause(Code.HELD_CONTENTS, f"{key} is held"))
        elif cause:
            yield Deferred(change, *cause, since or (now if gets_block else None))
            deferred.setdefault(parent, Cause(cause.code, f"waits for {key}: {cause.words}") if key.user else cause)
        else:
            yield change


def _is_closed(case: Case, key: Key) -> bool:
    marked = case.has_mark(key, Purpose.CLOSED) or case.has_mark(key, Purpose.SUSPENDED)
    return marked or in_closed_account(case.with_additions, key)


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
                for user in controller.users_without_uid if is_nameless else [job.user]:
                    _note(self._jobs, Key(cluster, job.account, user), job.partitions, job.id)
            for buffer in controller.buffers:
                _note(self._buffers, Key(cluster, buffer.account, buffer.user), (buffer.partition,), buffer.name)

    def only_queued(self, key: Key) -> list[str]:
        """Its jobs, if none of them has started and it has no buffer."""
        jobs = self._jobs.get(key, []) if key not in self._buffers else []
        return list(dict.fromkeys(jobs)) if all((key.cluster, job) in self._queued for job in jobs) else []

    def cause(self, key: Key) -> Cause | None:
        found = (("job", self._jobs.get(key)), ("burst buffer", self._buffers.get(key)))
        words = " and ".join(some(noun, list(dict.fromkeys(names))) for noun, names in found if names)
        return Cause(Code.JOBS if key in self._jobs else Code.BUFFERS, f"has {words}") if words else None


def _note(index: dict[Key, list[str]], member: Key, partitions: Sequence[str], name: str) -> None:
    # A job may be older than its partition's association, so the plain one always counts as used.
    for key in {member, member.of_account, *(member._replace(partition=partition) for partition in partitions)}:
        index.setdefault(key, []).append(name)
