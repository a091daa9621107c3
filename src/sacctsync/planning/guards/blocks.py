"""Keeps new jobs off the associations that are sure to go, but cannot go yet."""

from collections.abc import Iterator, Set

from sacctsync.model import marks
from sacctsync.model.change import Change
from sacctsync.model.inheritance import Effective
from sacctsync.model.marks import Purpose
from sacctsync.model.names import some
from sacctsync.model.plan import Code, Deferred, Held, Item, Notice, Part, stage
from sacctsync.model.state import Key
from sacctsync.planning import stopping
from sacctsync.planning.diff.values import marked_differences
from sacctsync.planning.guards.case import Case
from sacctsync.quirks.table import Quirk

_NO_MARK = "deferred leavers can still submit jobs: this Slurm has no association comment to mark a block with"


def sure_to_go(case: Case, timed: Part) -> set[Key]:
    """What is deferred, and what is held for a cause that casts no doubt on the removal itself."""
    return {
        key
        for item in timed.waiting
        if isinstance(key := item.change.subject, Key) and key not in case.replaced
        if isinstance(item, Deferred)
        or item.since
        or key.user in case.excluded
        or (key.user and item.code in {Code.NAMESAKE, Code.BYSTANDER})
    }


@stage
def with_blocks(case: Case, timed: Part, going: Set[Key]) -> Iterator[Item]:
    """The timed removals with their blocks. An excluded user whom nothing can stop is held."""
    live, state, effective = case.live, case.with_additions, Effective(case.with_additions)
    can_mark = Quirk.COMMENTS.applies(live.release)
    leaks: dict[str, set[str]] = {}
    for item in timed.waiting:
        if not isinstance(key := item.change.subject, Key) or key not in going:
            yield item
            continue
        values, qos = live.state.associations[key], stopping.usable_qos(key, effective, live)
        own, limits = marks.without(values, Purpose.BLOCK), stopping.NO_SUBMITTING
        overriding = stopping.overriding(state, qos, "grpsubmitjobs") if key.user else []
        if key.user in case.excluded:
            stop = stopping.no_starting(own, state, qos) if overriding else {}
            limits, cause = {**limits, **(stop or {})}, stopping.why_unstoppable(key, stop, qos, live)
            words = f"{item.cause}, and their new jobs can start: {cause}"
            yield Held(item.change, Code.UNSTOPPABLE, words, item.since) if cause else item
        else:
            yield item
            for name in overriding if can_mark else ():
                leaks.setdefault(name, set()).add(key.user)
        if can_mark:
            target = marks.add(own, Purpose.BLOCK, limits, marks.blocked_since(values) or live.time)
        elif key.user in case.excluded:
            target = {**values, **limits}
            yield Notice(f"the block on {key} has no mark on this Slurm: only prune: [values] would lift it")
        else:
            target = values
            yield Notice(_NO_MARK)
        if fields := marked_differences(values, target):
            yield Change("modify", key, fields, f"blocked: {item.change.why}")
    yield from timed.changes
    for name, users in sorted(leaks.items()):
        yield Notice(f"qos {name} sets grpsubmitjobs, which overrides the block on {some('user', sorted(users))}")
