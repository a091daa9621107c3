"""Every value of an association or a QOS has an owner.

Its *own* values are those that the files or a person gave it. An *overlay* is something that sacctsync lays over them
for a time, such as a closing. Slurm gets the overlay's values, and the own ones come back when the overlay goes.
"""

from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple

from sacctsync.model.state import Values


class Kind(StrEnum):
    """From the bottom up: where two overlays set one value, the later kind wins. Sites' databases hold these words."""

    STAND_IN = "stand-in"  # it keeps a user in Slurm while the rows of their only account are deleted
    GENERATED = "generated"  # a for_each entry made the account
    ORPHANED = "orphaned"  # the group or the row that it was made from has gone
    DELEGATED = "delegated"  # the files declare the account, and leave the rest of its contents to coordinators
    DECLARED = "declared"  # the files have put it into a delegated account
    LEAVING = "leaving"  # a coordinator made it for a member whom the files have since dropped
    TEMPORARY = "temporary"  # it has the values of a `temporary` item
    FREE = "free"  # the jobs of this QOS get past the limits that allocations set: it is free, or a fallback
    DEAR = "dear"  # the account caps the jobs of the dearest QOS by its allocation, or this QOS gets past such caps
    REDUCED = "reduced"  # its allocation has nothing left, so it has other values, or a QOS to fall back on
    BLOCKED = "blocked"  # it takes no new jobs, and waits for its removal
    CLOSED = "closed"  # no job of it, or of anything below it, starts
    SUSPENDED = "suspended"  # the same, because its user is closed
    ALLOCATION = "allocation"  # it has an allocation, which may steer its grptresmins
    USED_UP = "used up"  # its allocation has nothing left, so jobs wait
    NEWCOMER = "added during a hold"  # it does not count towards the guards' percentages
    DETOUR = "detour"  # it has other values for the length of a few commands


CLOSINGS = frozenset({Kind.CLOSED, Kind.SUSPENDED})
STOPS = CLOSINGS | {Kind.USED_UP, Kind.BLOCKED}  # these set limits to 0
FOR_ALLOCATIONS = frozenset({Kind.ALLOCATION, Kind.USED_UP, Kind.REDUCED, Kind.FREE, Kind.DEAR})
TIMED = CLOSINGS | {Kind.BLOCKED, Kind.ORPHANED, Kind.ALLOCATION}  # these have a `since`


class Slot(NamedTuple):
    """A whole field, or one TRES of it."""

    field: str
    tres: str = ""

    def value_in(self, values: Values) -> Any:
        value = values.get(self.field)
        if self.tres:
            return (value or {}).get(self.tres)
        return value

    def __str__(self) -> str:
        return f"{self.field}={self.tres}" if self.tres else self.field


Slots = Mapping[Slot, Any]  # None clears the slot
NOTHING: Mapping[Any, Any] = MappingProxyType({})


class Posting(NamedTuple):
    """What an allocation tells users who have no files."""

    # Only of the TRES for which they cannot work it out. None where PrivateData forbids telling it.
    left: Mapping[str, int | None] = NOTHING
    time: datetime | None = None  # when that was left
    until: datetime | None = None  # the end of the period
    currency: str = ""


class Overlay(NamedTuple):
    sets: Slots = NOTHING
    since: datetime | None = None  # when it began; for an allocation, when its period did
    total: Mapping[str, int] = NOTHING  # an allocation's TRES-minutes in that period
    posting: Posting | None = None
    first: datetime | None = None  # when an allocation was first granted, where carry-over depends on it


class Layered(NamedTuple):
    """An association or a QOS, taken apart."""

    own: Values
    overlays: Mapping[Kind, Overlay] = NOTHING

    def bottom_up(self) -> list[tuple[Kind, Overlay]]:
        return [(kind, self.overlays[kind]) for kind in sorted(self.overlays, key=_LEVELS.__getitem__)]

    def resolved(self) -> Values:
        """The values that Slurm enforces."""
        values = self.own
        for _, overlay in self.bottom_up():
            if overlay.sets:
                values = with_slots(values, overlay.sets)
        return values

    def with_overlay(self, kind: Kind, overlay: Overlay) -> "Layered":
        return Layered(self.own, {**self.overlays, kind: overlay})

    def without(self, kinds: Iterable[Kind]) -> "Layered":
        gone = set(kinds)
        return Layered(self.own, {kind: overlay for kind, overlay in self.overlays.items() if kind not in gone})

    def owner(self, slot: Slot) -> Kind | None:
        """The overlay that gives the slot its value, or None if the value is its own."""
        for kind, overlay in reversed(self.bottom_up()):
            if slot in overlay.sets or Slot(slot.field) in overlay.sets:
                return kind
        return None


_LEVELS = {kind: level for level, kind in enumerate(Kind)}


def with_slots(values: Values, slots: Slots) -> Values:
    if not slots:
        return values
    result = dict(values)
    for (field, tres), value in sorted(slots.items()):  # a whole field comes before its TRES
        if tres:
            _set(result, field, _with_amount(result.get(field), tres, value))
        else:
            _set(result, field, value)
    return result


def _with_amount(amounts: Mapping[str, Any] | None, tres: str, amount: Any) -> dict[str, Any] | None:
    result = dict(amounts or ())
    _set(result, tres, amount)
    return dict(sorted(result.items())) or None


def _set(values: dict[str, Any], name: str, value: Any) -> None:
    if value is None:
        values.pop(name, None)
    else:
        values[name] = value
