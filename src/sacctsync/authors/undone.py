"""Finds the hand edits that a plan undoes. Only an edit that left what Slurm has now is ever named."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sacctsync.authors.ours import UNRECORDED
from sacctsync.model.change import AccountRecord, Change, HandEdit, Subject, UserRecord
from sacctsync.model.edits import Edit, Log, Shift
from sacctsync.model.plan import Plan, Waiting
from sacctsync.model.state import Key

_UNTOUCHED = object()
_DEEDS = {"add": "added", "modify": "set", "remove": "deleted"}


def with_hand_edits(plan: Plan, log: Log, by_hand: Iterable[Edit]) -> Plan:
    """`by_hand` are those of the log's edits that were not ours."""
    finder = _Finder(log, by_hand)

    def waiting(items: Sequence[Waiting]) -> tuple[Waiting, ...]:
        return tuple(item._replace(change=finder.named(item.change)) for item in items)

    deferred, held = waiting(plan.deferred), waiting(plan.held)
    # Blocking what is to be removed is the first step of undoing its addition.
    leaving = {
        item.change.subject: item.change.hand_edits for item in (*deferred, *held) if item.change.action == "remove"
    }
    changes = tuple(
        change._replace(hand_edits=leaving[change.subject]) if change.subject in leaving else finder.named(change)
        for change in plan.changes
    )
    return replace(plan, changes=changes, deferred=deferred, held=held)


def with_authors(changes: Iterable[Change], log: Log) -> list[Change]:
    """The changes, each with the edits that it would undo, whoever made them."""
    return list(map(_Finder(log, log.edits).named, changes))


class _Finder:
    def __init__(self, log: Log, by_hand: Iterable[Edit]) -> None:
        self._known = log.associations
        self._by_hand = {(edit.number, edit.subject): edit for edit in by_hand if edit.unless != UNRECORDED}
        self._edits: dict[Subject, list[Edit]] = {}  # newest first
        self._renamed_to: dict[str, list[Edit]] = {}
        for edit in reversed(log.edits):
            self._edits.setdefault(edit.subject, []).append(edit)
            if isinstance(edit.subject, UserRecord) and "name" in edit.values:
                self._renamed_to.setdefault(edit.values["name"], []).append(edit)

    def named(self, change: Change) -> Change:
        if not self._by_hand:
            return change
        fields: dict[int, list[str]] = {}
        edits: dict[int, Edit] = {}
        for name, origin in self._origins(change):
            if origin and (edit := self._by_hand.get((origin.number, origin.subject))):
                edits[edit.number] = edit
                fields.setdefault(edit.number, []).append(name)
        found = tuple(_hand_edit(change, edits[number], fields[number]) for number in sorted(edits))
        return change._replace(hand_edits=found) if found else change

    def _origins(self, change: Change) -> Iterator[tuple[str, Edit | None]]:
        if change.action != "modify":
            yield "", (self._deletion if change.action == "add" else self._addition)(change.subject)
            return
        edits = self._edits.get(change.subject, [])
        if edits:
            for name, (live, wanted) in change.fields.items():
                default = change.table[name].default if name in change.table else None
                for item in _differing(live, wanted):
                    yield name, _origin(edits, name, item, None if live == default else live)

    def _addition(self, subject: Subject) -> Edit | None:
        renames = self._renamed_to.get(subject.user, []) if isinstance(subject, Key) else []
        edits = [edit for edit in self._edits.get(subject, ()) if edit.action != "modify"]
        last = max((*edits, *renames), key=lambda edit: edit.number, default=None)
        return last if last and last.action != "remove" else None

    def _deletion(self, subject: Subject) -> Edit | None:
        """The first edit since the last addition that took it away."""
        edits = self._edits.get(subject, [])
        added = next((edit.number for edit in edits if edit.action != "remove"), 0)
        ends = [edit for edit in edits if edit.action == "remove"]
        if isinstance(subject, Key):  # deleting a user or an account leaves no rows for its associations
            for edit in (
                *self._edits.get(UserRecord(subject.user), ()),
                *self._edits.get(AccountRecord(subject.account), ()),
            ):
                renamed = "name" in edit.values and subject._replace(user=edit.values["name"]) in self._known
                if renamed or (edit.action == "remove" and subject in self._known):
                    ends.append(edit)
        return min((edit for edit in ends if edit.number > added), key=lambda edit: edit.number, default=None)


def _differing(live: Any, wanted: Any) -> list[str]:
    """Each entry of a list has an author of its own. A plain value is the one entry ""."""
    if not isinstance(live, Mapping | tuple) and not isinstance(wanted, Mapping | tuple):
        return [""]
    return [item for item in {*(live or ()), *(wanted or ())} if _entry(live, item) != _entry(wanted, item)]


def _entry(value: Any, item: str) -> Any:
    if isinstance(value, Shift):
        signs = [shifted[0] for shifted in value if shifted[1:] == item.lstrip("+-")]
        return ((signs[0] == "-") == item.startswith("-") or None) if signs else _UNTOUCHED
    if not item or value is None:
        return value
    return value.get(item) if isinstance(value, Mapping) else item in value or None


def _origin(edits: Sequence[Edit], name: str, item: str, live: Any) -> Edit | None:
    """The edit that gave the entry its live value. Later edits may have repeated that value."""
    origin, now = None, _entry(live, item)
    for edit in edits:
        if edit.action == "modify" and name not in edit.values:
            continue
        if name == "parent" and edit.action == "add":  # moves are not logged, so one may have come since
            return origin
        if edit.action == "remove":
            return origin or (edit if live is None else None)
        if (value := _entry(edit.values.get(name), item)) is _UNTOUCHED:
            continue
        if value != now:
            return origin
        origin = edit
    # Whoever adds something does not thereby choose each value that they leave out.
    return None if origin and origin.action == "add" and now is None else origin


def _hand_edit(change: Change, edit: Edit, fields: list[str]) -> HandEdit:
    deed = "user renamed" if "name" in edit.values else _DEEDS[edit.action]
    if edit.action == "remove" and edit.subject != change.subject:
        deed = "user deleted" if isinstance(edit.subject, UserRecord) else "account deleted"
    named = tuple(dict.fromkeys(fields)) if deed == "set" else ()
    return HandEdit(edit.who, edit.time.isoformat(), deed, named, edit.unless, edit.number)
