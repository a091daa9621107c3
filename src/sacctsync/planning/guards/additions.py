"""Which additions and edits are made while removals are held for their number."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sacctsync.model.causes import Why, stated
from sacctsync.model.change import Change, Subject, UnknownLeavers, UserRecord, changes_to
from sacctsync.model.plan import Code, Held, Item, stage
from sacctsync.model.state import Key, State
from sacctsync.planning.guards.case import Case
from sacctsync.planning.guards.verdict import Verdict, judge


@stage
def admit(changes: Sequence[Change], case: Case, verdict: Verdict) -> Iterator[Item]:
    for key, cause in case.wanted.unreadable.items():
        unknown = Change("remove", UnknownLeavers(*key[:2]), {}, stated("no one leaves"))
        yield Held(unknown, Code.GROUP_UNREADABLE, cause)
    items: Iterable[Change | Held] = changes
    if not case.live.has_comments and _would_release_a_hold(case, verdict):
        items = _with_additions_held(changes, verdict, case.live.state)
    for item in items:
        if verdict.freeze and isinstance(item, Change) and not _lets_in(item):
            yield Held(item, *verdict.freeze)
        else:
            yield item


def _lets_in(change: Change) -> bool:
    return change.action == "add" or change.is_because(Why.UNBLOCKED)


def _would_release_a_hold(case: Case, verdict: Verdict) -> bool:
    next_run = replace(case, live=replace(case.live, state=case.with_additions))
    return bool(verdict.allowance_needed) and judge(next_run, 0).allowance_needed < verdict.allowance_needed


def _with_additions_held(changes: Sequence[Change], verdict: Verdict, live: State) -> Iterator[Change | Held]:
    """For a Slurm with no comment to mark them in. The roles of users who are thus not added wait too."""
    held: dict[Subject, Held] = {
        change.subject: Held(change, *cause)
        for change in changes_to(Key, changes, "add")
        if (change.subject.user or verdict.freeze) and (cause := verdict.on_additions_to(change.subject))
    }
    absent = {item.change.names.user for item in held.values()} - live.users.keys()
    for change in changes:
        coordinators = change.fields.get("coordinators", ((), ()))[1]
        if absent.isdisjoint([change.subject.user] if isinstance(change.subject, UserRecord) else coordinators):
            yield held.get(change.subject, change)
