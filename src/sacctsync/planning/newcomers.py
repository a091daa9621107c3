"""Marks what is added while removals are held for their number.

Unmarked, it would swell the base of the next run's percentages, and release the hold with no one having looked.
"""

from collections.abc import Iterable, Iterator, Sequence

from sacctsync.model.marks import NEWCOMER
from sacctsync.model.plan import Change, Waiting
from sacctsync.model.state import State
from sacctsync.planning.guards import Holds
from sacctsync.planning.wanted import Wanted


def with_newcomers_marked(changes: Iterable[Change], holding: Holds, wanted: Wanted) -> Iterator[Change]:
    """The changes come with every such mark cleared. Where the hold goes on, it stays."""
    marked: dict[int, Change] = {}  # like members go on sharing their fields
    for change in changes:
        held = holding.on_size(change)
        if change.action == "add" and held and "comment" not in wanted.sources[change.key].values:
            first = marked.setdefault(
                id(change.fields), change._replace(fields={**change.fields, "comment": (None, NEWCOMER)})
            )
            yield change._replace(fields=first.fields)
        elif change.action == "add" or not (held or wanted.unreadable):  # an unreadable group may hide the leavers
            yield change
        elif (rest := without_mark(change)).fields:
            yield rest


def without_newcomers(changes: Sequence[Change], holding: Holds, live: State) -> tuple[list[Change], list[Waiting]]:
    """For a Slurm with no comment to mark them in: the other changes, and the additions that wait with the hold."""
    waiting = [
        Waiting(change, *cause) for change in changes if change.action == "add" and (cause := holding.on_size(change))
    ]
    subjects = {item.change.subject for item in waiting}
    unknown = {item.change.key.user for item in waiting} - live.users.keys()

    def needs_unknown_user(change: Change) -> bool:
        coordinators = change.fields["coordinators"][1] if "coordinators" in change.fields else ()
        return not unknown.isdisjoint([change.key.user] if change.kind == "user_record" else coordinators)

    return [change for change in changes if change.subject not in subjects and not needs_unknown_user(change)], waiting


def without_mark(change: Change) -> Change:
    if change.fields.get("comment") not in [(None, NEWCOMER), (NEWCOMER, None)]:
        return change
    return change._replace(fields={name: pair for name, pair in change.fields.items() if name != "comment"})
