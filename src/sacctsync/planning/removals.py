"""Sorts removals into those made now, those deferred behind a block, and those held."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.plan import Change, Waiting
from sacctsync.model.state import Key, State
from sacctsync.planning.guards import Cause, Holds
from sacctsync.planning.user_deletion import NAMESAKE
from sacctsync.planning.values import differences


@dataclass
class Removals:
    now: list[Change] = field(default_factory=list)
    blocks: list[Change] = field(default_factory=list)
    deferred: list[Waiting] = field(default_factory=list)
    held: list[Waiting] = field(default_factory=list)
    closed: set[Key] = field(default_factory=set)  # they stay for now, but should take no new job
    warnings: list[str] = field(default_factory=list)


def can_block(live: Live) -> bool:
    return live.version >= ASSOCIATION_FIELDS["comment"].since


def sort_removals(site: Site, live: Live, grown: State, candidates: Sequence[Change], holds: Holds) -> Removals:
    result, work = Removals(), _Work(live)
    guards, excluded = site.settings.guards, set(site.settings.exclude_users)
    held, deferred = dict(holds.causes), dict(holds.waits)
    # Members first, then accounts from the leaves up: an account waits for all that is in it.
    for change in sorted(candidates, key=lambda change: (not change.key.user, -_depth(grown, change.key), change.key)):
        key, values = change.key, live.state.associations[change.key]
        since = marks.blocked_since(values)
        grace_ends = (since or live.time) + timedelta(seconds=guards.grace)
        cause = work.cause(key) or deferred.get(key)
        if cause and since and live.time > grace_ends + timedelta(seconds=guards.max_deferral):
            held.setdefault(key, ("overdue", f"{cause[1]}, for longer than guards.max_deferral"))
        elif not cause and guards.grace and live.time < grace_ends and values.get("comment") != marks.STAND_IN:
            cause = "grace", f"in grace until {grace_ends:%Y-%m-%d %H:%M:%S} UTC"

        parent = grown.parent(key) or key
        if key in held:
            result.held.append(Waiting(change, *held[key], since))
            held.setdefault(parent, ("held-contents", f"{key} is held"))
        elif cause:
            result.deferred.append(Waiting(change, *cause, since or (live.time if can_block(live) else None)))
            deferred.setdefault(parent, (cause[0], f"waits for {key}: {cause[1]}" if key.user else cause[1]))
        else:
            result.now.append(change)
            continue
        if key not in held or since or key.user in excluded or held[key][0] == NAMESAKE:
            result.closed.add(key)
            fields = differences(values, marks.blocked(values, live.time), ASSOCIATION_FIELDS)
            if fields and can_block(live):
                result.blocks.append(change._replace(action="modify", fields=fields, why=f"blocked: {change.why}"))
    result.warnings += _leaks(live, grown, result.closed)
    return result


def _depth(state: State, key: Key) -> int:
    return 0 if key.user else state.depth(key)


class _Work:
    """The jobs and burst buffers that keep an association in use."""

    def __init__(self, live: Live) -> None:
        self._jobs: dict[Key, list[str]] = {key: list(jobs) for key, jobs in live.refused.items()}
        self._buffers: dict[Key, list[str]] = {}
        for cluster, controller in live.controllers.items():
            for job in controller.jobs:
                _note(self._jobs, Key(cluster, job.account, job.user), job.partitions, job.id)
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


def _leaks(live: Live, grown: State, closed: set[Key]) -> Iterator[str]:
    """Where leavers can still submit."""
    if closed and not can_block(live):
        yield "deferred leavers can still submit jobs: this Slurm has no association comment to mark a block with"
        return
    overriding: Mapping[str, list[str]] = {name: [] for name, values in grown.qos.items() if "grpsubmitjobs" in values}
    effective = Effective(grown)
    for key in sorted(closed) if overriding else ():
        controller = live.controllers.get(key.cluster)
        usable = {*effective[key].get("qos", ()), *(controller.partition_qos if controller else ())}
        for name in usable & overriding.keys() if key.user else ():
            overriding[name].append(key.user)
    for name, users in overriding.items():
        if users:
            yield f"qos {name} sets grpsubmitjobs, which overrides the block on {some('user', sorted(set(users)))}"
