"""Marks what is added while removals are held for their number.

Unmarked, it would swell the base of the next run's percentages, and release the hold with no one having looked.
"""

from collections.abc import Iterable, Iterator

from sacctsync.model.marks import NEWCOMER
from sacctsync.model.plan import Change
from sacctsync.planning.guards import Holds
from sacctsync.planning.wanted import Wanted


def with_newcomers_marked(changes: Iterable[Change], holding: Holds, wanted: Wanted) -> Iterator[Change]:
    """The changes come with every such mark cleared. Where the hold goes on, it stays."""
    shrinking = {key.of_account for key, (code, _) in holding.causes.items() if code == "account-loss"}
    marked: dict[int, Change] = {}  # like members go on sharing their fields
    for change in changes:
        held = change.kind in {"account", "user"} and (holding.only_additions or change.key.of_account in shrinking)
        if change.action == "add" and held and "comment" not in wanted.sources[change.key].values:
            first = marked.setdefault(
                id(change.fields), change._replace(fields={**change.fields, "comment": (None, NEWCOMER)})
            )
            yield change._replace(fields=first.fields)
        elif change.action == "add" or not (held or wanted.unreadable):  # an unreadable group may hide the leavers
            yield change
        elif (rest := without_mark(change)).fields:
            yield rest


def without_mark(change: Change) -> Change:
    if change.fields.get("comment") not in [(None, NEWCOMER), (NEWCOMER, None)]:
        return change
    return change._replace(fields={name: pair for name, pair in change.fields.items() if name != "comment"})
