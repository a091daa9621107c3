"""Marks what is added while removals are held for their number.

Unmarked, it would swell the base of the next run's percentages, and release the hold with no one having looked.
"""

from collections.abc import Iterable, Iterator, Sequence

from sacctsync.model import marks
from sacctsync.model.marks import Purpose
from sacctsync.model.plan import Change, Waiting
from sacctsync.model.state import State
from sacctsync.planning.guards.judge import Holds
from sacctsync.planning.wanted import Wanted


def with_newcomers_marked(changes: Iterable[Change], holding: Holds, wanted: Wanted) -> Iterator[Change]:
    """The changes come with every such mark cleared. Where the hold goes on, it stays."""
    marked: dict[int, Change] = {}  # like members go on sharing their fields
    for change in changes:
        held = holding.on_size(change)
        old = change.fields.get("comment", (None,))[0]
        # An unreadable group may hide the leavers.
        if held if change.action == "add" else (held or wanted.unreadable) and _is_marked(old):
            change = change._replace(fields=marked.setdefault(id(change.fields), _with_mark(change)).fields)  # noqa: PLW2901
        if change.action == "add" or change.fields:
            yield change


def _is_marked(comment: str | None) -> bool:
    return bool(marks.find({"comment": comment}, Purpose.NEWCOMER))


def _with_mark(change: Change) -> Change:
    old, new = change.fields.get("comment", (None, None))
    return _with_comment(
        change, old, new if _is_marked(new) else marks.add({"comment": new}, Purpose.NEWCOMER)["comment"]
    )


def _with_comment(change: Change, old: str | None, new: str | None) -> Change:
    fields = {**change.fields, "comment": (old, new)}
    return change._replace(fields={name: pair for name, pair in fields.items() if name != "comment" or old != new})


def without_newcomers(changes: Sequence[Change], holding: Holds, live: State) -> tuple[list[Change], list[Waiting]]:
    """For a Slurm with no comment to mark them in: the other changes, and the additions that wait with the hold."""
    waiting = [
        Waiting(change, *cause)
        for change in changes
        if change.action == "add" and (change.key.user or holding.only_additions) and (cause := holding.on_size(change))
    ]
    subjects = {item.change.subject for item in waiting}
    unknown = {item.change.key.user for item in waiting} - live.users.keys()

    def needs_unknown_user(change: Change) -> bool:
        coordinators = change.fields["coordinators"][1] if "coordinators" in change.fields else ()
        return not unknown.isdisjoint([change.key.user] if change.kind == "user_record" else coordinators)

    return [change for change in changes if change.subject not in subjects and not needs_unknown_user(change)], waiting


def unmarked_comment(comment: str | None) -> str | None:
    return marks.without({"comment": comment}, Purpose.NEWCOMER).get("comment")


def without_mark(change: Change) -> Change:
    return (
        _with_comment(change, *map(unmarked_comment, change.fields["comment"]))
        if "comment" in change.fields
        else change
    )
