"""Reads the marks of closings, so that the files say `closed` and keep the limits from before it."""

from dataclasses import replace
from typing import NamedTuple

from sacctsync.model import marks
from sacctsync.model.marks import Purpose
from sacctsync.model.state import Key, State


class Closings(NamedTuple):
    opened: State  # as it would be without them
    closed: frozenset[Key]  # accounts, and members without their partition
    suspended: frozenset[str]


def closings_in(state: State) -> Closings:
    rows = state.associations
    marked = {key for key, values in rows.items() if marks.find(values, Purpose.CLOSED)}
    # No file can close only some of a member's partitions.
    partly_open = {key._replace(partition="") for key in rows.keys() - marked} if marked else set()
    closed = {key for key in marked if key._replace(partition="") not in partly_open}
    suspended = {key for key, values in rows.items() if key.user and marks.find(values, Purpose.SUSPENDED)}
    opened = {key: marks.without(rows[key], Purpose.CLOSED, Purpose.SUSPENDED) for key in closed | suspended}
    return Closings(
        replace(state, associations={**rows, **opened}),
        frozenset(key._replace(partition="") for key in closed),
        frozenset(key.user for key in suspended),
    )
