"""Sorts removals into those made now, those deferred behind a block, and those held."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.marks import Purpose
from sacctsync.model.names import some
from sacctsync.model.plan import Change, Waiting
from sacctsync.model.state import Key, State, Values
from sacctsync.planning import closing
from sacctsync.planning.diff.values import differences
from sacctsync.planning.guards.bystanders import BLOCKED_MEANWHILE, Cause
from sacctsync.planning.guards.judge import Holds
from sacctsync.quirks.table import Quirk


@dataclass
class Removals:
    now: list[Change] = field(default_factory=list)
    blocks: list[Change] = field(default_factory=list)
    deferred: list[Waiting] = field(default_factory=list)
    held: list[Waiting] = field(default_factory=list)
    closed: set[Key] = field(default_factory=set)  # they stay for now, but should take no new job
    warnings: list[str] = field(default_factory=list)


def can_block(live: Live) -> bool:
    return Quirk.COMMENTS.applies(live.release)


def sort_removals(
    site: Site, live: Live, grown: State, candidates: Sequence[Change], holds: Holds, replaced: Collection[Key]
) -> Removals:
    """`replaced` associations are their member's only way in until they go, so they are never blocked."""
    held, deferred = dict(holds.causes), dict(holds.waits)
    while True:
        result = _sorted(site, live, grown, candidates, held, deferred, replaced)
        ready = {change.key for change in result.now}
        if not (
            early := {
                k: min(others - ready) for k, others in holds.takes_along.items() if k in ready and others - ready
            }
        ):
            break
        for key, other in early.items():
            if other in held:
                held[key] = "held-contents", f"{other} is held, and Slurm would delete it too"
            else:
                deferred[key] = "bystander", f"waits for {other}, which Slurm would delete with it"
    _block(result, site, live, grown, replaced)
    return result


def _sorted(
    site: Site,
    live: Live,
    grown: State,
    candidates: Sequence[Change],
    held: dict[Key, Cause],
    deferred: dict[Key, Cause],
    replaced: Collection[Key],
) -> Removals:
    result, work, guards = Removals(), _Work(live), site.settings.guards
    # Members first, then accounts from the leaves up: an account waits for all that is in it.
    for change in sorted(candidates, key=lambda change: (not change.key.user, -_depth(grown, change.key), change.key)):
        key, values = change.key, live.state.associations[change.key]
        since = marks.blocked_since(values)
        grace_ends = (since or live.time) + timedelta(seconds=guards.grace)
        has_grace = guards.grace and key not in replaced and not marks.find(values, Purpose.STAND_IN)
        cause = work.cause(key) or deferred.get(key)
        if cause and since and live.time > grace_ends + timedelta(seconds=guards.max_deferral):
            held.setdefault(key, ("overdue", f"{cause[1]}, for longer than guards.max_deferral"))
        elif not cause and has_grace and live.time < grace_ends:
            cause = "grace", f"in grace until {grace_ends:%Y-%m-%d %H:%M:%S} UTC"

        parent = grown.parent(key) or key
        if key in held:
            result.held.append(Waiting(change, *held[key], since))
            held.setdefault(parent, ("held-contents", f"{key} is held"))
        elif cause:
            blocked_now = live.time if can_block(live) and key not in replaced else None
            result.deferred.append(Waiting(change, *cause, since or blocked_now))
            deferred.setdefault(parent, (cause[0], f"waits for {key}: {cause[1]}" if key.user else cause[1]))
        else:
            result.now.append(change)
    return result


def _block(result: Removals, site: Site, live: Live, grown: State, replaced: Collection[Key]) -> None:
    excluded, effective = set(site.settings.exclude_users), Effective(grown)
    doubtless = [
        item
        for item in result.held
        if item.since or item.change.key.user in excluded or (item.change.key.user and item.code in BLOCKED_MEANWHILE)
    ]
    leaking: dict[str, list[str]] = {}
    unmarked = False
    for item in [item for item in (*result.deferred, *doubtless) if item.change.key not in replaced]:
        change, key = item.change, item.change.key
        values = live.state.associations[key]
        own, qos = marks.without(values, Purpose.BLOCK), closing.usable_qos(key, effective, live)
        limits: Values | None = closing.BLOCK
        overriding = closing.overriding(grown, qos, "grpsubmitjobs") if key.user else []
        if key.user in excluded:
            limits = closing.stopping_limits(own, grown, qos) if overriding else limits
            if cause := _why_unstoppable(key, limits, qos, live):
                result.deferred = [other for other in result.deferred if other is not item]
                result.held = [other for other in result.held if other is not item]
                result.held.append(item._replace(code="unstoppable", cause=f"{item.cause}, and {cause}"))
        else:
            for name in overriding:
                leaking.setdefault(name, []).append(key.user)
        result.closed.add(key)
        if can_block(live):
            target = marks.add(own, Purpose.BLOCK, limits or closing.BLOCK, marks.blocked_since(values) or live.time)
        elif key.user in excluded:
            target = {**values, **(limits or closing.BLOCK)}
            result.warnings.append(f"the block on {key} has no mark on this Slurm: only prune: [values] would lift it")
        else:
            target, unmarked = values, True
        if fields := differences(values, target, ASSOCIATION_FIELDS):
            result.blocks.append(change._replace(action="modify", fields=fields, why=f"blocked: {change.why}"))
    result.warnings += _leaks(leaking, unmarked)


def _why_unstoppable(key: Key, limits: Values | None, qos: set[str], live: Live) -> str:
    if key.cluster in live.controllers and not live.controllers[key.cluster].enforces_limits:
        return "their new jobs can start: AccountingStorageEnforce lacks limits"
    return (
        ""
        if limits
        else f"their new jobs can start: every limit that stops them is overridden by qos {', '.join(sorted(qos))}"
    )


def _depth(state: State, key: Key) -> int:
    return 0 if key.user else state.depth(key)


class _Work:
    """The jobs and burst buffers that keep an association in use."""

    def __init__(self, live: Live) -> None:
        self._jobs: dict[Key, list[str]] = {key: list(jobs) for key, jobs in live.refused.items()}
        self._buffers: dict[Key, list[str]] = {}
        for cluster, controller in live.controllers.items():
            for job in controller.jobs:
                # A restarted controller no longer knows whose uid it was, if the name has left passwd.
                for user in (
                    controller.users_without_uid
                    if job.user.isdigit() and job.user not in live.state.users
                    else [job.user]
                ):
                    _note(self._jobs, Key(cluster, job.account, user), job.partitions, job.id)
            for buffer in controller.buffers:
                _note(self._buffers, Key(cluster, buffer.account, buffer.user), (buffer.partition,), buffer.name)

    def cause(self, key: Key) -> Cause | None:
        found = (("job", self._jobs.get(key)), ("burst buffer", self._buffers.get(key)))
        words = " and ".join(some(noun, list(dict.fromkeys(names))) for noun, names in found if names)
        return ("jobs" if key in self._jobs else "buffers", f"has {words}") if words else None


def _note(index: dict[Key, list[str]], member: Key, partitions: Sequence[str], name: str) -> None:
    # A job may be older than its partition's association, so the plain one always counts as used.
    for key in {member, member.of_account, *(member._replace(partition=partition) for partition in partitions)}:
        index.setdefault(key, []).append(name)


def _leaks(users_by_qos: Mapping[str, list[str]], unmarked: bool) -> Iterator[str]:
    """Where leavers can still submit."""
    if unmarked:
        yield "deferred leavers can still submit jobs: this Slurm has no association comment to mark a block with"
        return
    for name, users in sorted(users_by_qos.items()):
        yield f"qos {name} sets grpsubmitjobs, which overrides the block on {some('user', sorted(set(users)))}"
