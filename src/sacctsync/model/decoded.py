"""Slurm's associations and QOS, taken apart into own values and overlays."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from sacctsync.model.applied import Applied, Versions
from sacctsync.model.change import Qos, Record, Row
from sacctsync.model.codec import IN_COMMENT, IN_DESCRIPTION, Codec
from sacctsync.model.overlays import Kind, Layered, Overlay, with_slots
from sacctsync.model.state import Key, State, Values

# A record that is out of date must not bring a removal nearer, so these are not taken from it.
_NEVER_RECOVERED = frozenset({Kind.ORPHANED, Kind.STAND_IN, Kind.DETOUR})


@dataclass(frozen=True)
class Decoded:
    stored: State  # as Slurm has it
    rows: Mapping[Row, Layered]  # those that are more than their own values
    marked: Mapping[Row, Layered]  # what their marks alone say, of those that have any

    def __getitem__(self, row: Row) -> Layered:
        return self.rows.get(row) or Layered(values_of(self.stored, row) or {})

    def overlay(self, row: Row, kind: Kind) -> Overlay | None:
        layered = self.rows.get(row)
        return layered.overlays.get(kind) if layered else None

    def has(self, row: Row, *kinds: Kind) -> bool:
        return row in self.rows and not self.rows[row].overlays.keys().isdisjoint(kinds)

    def since(self, row: Row, kind: Kind) -> datetime | None:
        overlay = self.overlay(row, kind)
        return overlay.since if overlay else None

    def rows_with(self, kind: Kind) -> list[Row]:
        return [row for row, layered in self.rows.items() if kind in layered.overlays]

    def associations_with(self, *kinds: Kind) -> list[Key]:
        if self._kinds.isdisjoint(kinds):
            return []
        wanted = frozenset(kinds)
        return [row for row, it in self.rows.items() if isinstance(row, Key) and not wanted.isdisjoint(it.overlays)]

    @cached_property
    def _kinds(self) -> set[Kind]:
        return {kind for layered in self.rows.values() for kind in layered.overlays}

    def qos_with(self, kind: Kind) -> list[Qos]:
        return [row for row in self.rows if isinstance(row, Qos) and self.has(row, kind)]

    @cached_property
    def own(self) -> State:
        """The state as it would be without any overlay."""
        if not self.rows:
            return self.stored
        associations, qos = dict(self.stored.associations), dict(self.stored.qos)
        for row, layered in self.rows.items():
            if isinstance(row, Key):
                associations[row] = layered.own
            else:
                qos[row.qos] = layered.own
        return replace(self.stored, associations=associations, qos=qos)


def values_of(state: State, row: Key | Record) -> Values | None:
    if isinstance(row, Key):
        return state.associations.get(row)
    return row.values_in(state)


def codec_of(row: Row) -> Codec:
    """For reading. What can be written depends on Slurm's release."""
    return IN_COMMENT if isinstance(row, Key) else IN_DESCRIPTION


def decode(state: State, applied: Applied, now: datetime) -> Decoded:
    """A row without marks is looked up in the record, since someone may have overwritten its comment."""
    marked, rows = {}, {}
    for row, values in _with_text(state):
        layered = codec_of(row).decode(values)
        if layered.own is not values:
            marked[row], rows[row] = layered, _under_a_parent(row, layered, state)
    for subject, versions in applied.rows.items():
        if not isinstance(subject, Key | Qos) or subject in rows or (found := values_of(state, subject)) is None:
            continue
        layered = _recovered(found, versions, codec_of(subject), now)
        if layered.overlays:
            rows[subject] = layered
    return Decoded(state, rows, marked)


def _with_text(state: State) -> Iterator[tuple[Row, Values]]:
    yield from ((key, values) for key, values in state.associations.items() if "comment" in values)
    yield from ((Qos(name), values) for name, values in state.qos.items())


def _under_a_parent(row: Row, layered: Layered, state: State) -> Layered:
    """An account that was moved aside stays there if its own parent has been deleted since."""
    if Kind.DETOUR not in layered.overlays or not isinstance(row, Key) or "parent" not in layered.own:
        return layered
    if Key(row.cluster, layered.own["parent"]) in state.associations:
        return layered
    return layered._replace(own={**layered.own, "parent": state.associations[row]["parent"]})


def _recovered(values: Values, versions: Versions, codec: Codec, now: datetime) -> Layered:
    """The overlays of the record, as far as the row still has the values that they gave it."""
    own, overlays = values, {}
    for version in versions:
        recorded = codec.decode(version)
        given = recorded.resolved()
        for kind, overlay in recorded.without(_NEVER_RECOVERED).overlays.items():
            kept = {
                slot: value for slot, value in overlay.sets.items() if slot.value_in(values) == slot.value_in(given)
            }
            if overlay.sets and not kept:
                continue
            own = with_slots(own, {slot: slot.value_in(recorded.own) for slot in kept})
            since = now if kind == Kind.BLOCKED else overlay.since  # its grace starts again
            overlays[kind] = overlay._replace(sets=kept, since=since)
    return Layered(own, overlays)
