"""What becomes of additions and edits while removals are held for their number.

What is added meanwhile is marked. Unmarked, it would swell the base of the next run's percentages, and release the hold
with no one having looked.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sacctsync.model import marks
from sacctsync.model.change import Change, FieldChanges, Subject, UnknownLeavers, UserRecord, changes_to
from sacctsync.model.marks import Purpose
from sacctsync.model.plan import Code, Held, Item, stage
from sacctsync.model.state import Key, State, once_per_record
from sacctsync.planning.guards.case import Case
from sacctsync.planning.guards.verdict import Verdict, judge
from sacctsync.quirks.table import Quirk


@stage
def admit(changes: Sequence[Change], case: Case, verdict: Verdict) -> Iterator[Item]:
    for key, cause in case.wanted.unreadable.items():
        yield Held(Change("remove", UnknownLeavers(*key[:2]), {}, "no one leaves"), Code.GROUP_UNREADABLE, cause)
    items: Iterable[Change | Held] = changes
    if Quirk.COMMENTS.applies(case.live.release):
        items = _with_marks(changes, verdict, bool(case.wanted.unreadable))
    elif _would_release_a_hold(case, verdict):
        items = _with_additions_held(changes, verdict, case.live.state)
    for item in items:
        if verdict.freeze and isinstance(item, Change) and not _lets_in(item, case.live.state):
            yield Held(item, *verdict.freeze)
        else:
            yield item


def _lets_in(change: Change, live: State) -> bool:
    """An addition, or the return of a blocked member."""
    key = change.subject
    return change.action == "add" or (isinstance(key, Key) and bool(marks.blocked_since(live.associations[key])))


def _with_marks(changes: Iterable[Change], verdict: Verdict, groups_failed: bool) -> Iterator[Change]:
    """The changes come with every such mark cleared. It stays while a hold does, or a failed group could hide one."""
    marked = once_per_record(_marked)
    for change in changes:
        held = isinstance(change.subject, Key) and verdict.on_additions_to(change.subject)
        old = change.fields.get("comment", (None,))[0]
        if not (held if change.action == "add" else (held or groups_failed) and _is_marked(old)):
            yield change
        elif fields := marked(change.fields):
            yield change._replace(fields=fields)


def _is_marked(comment: str | None) -> bool:
    return bool(marks.find({"comment": comment}, Purpose.NEWCOMER))


def _marked(fields: FieldChanges) -> FieldChanges:
    old, new = fields.get("comment", (None, None))
    new = new if _is_marked(new) else marks.add({"comment": new}, Purpose.NEWCOMER)["comment"]
    return {name: pair for name, pair in {**fields, "comment": (old, new)}.items() if name != "comment" or old != new}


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
