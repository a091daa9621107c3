"""Turns the overlays that Slurm holds back into keys of the files, as far as their marks tell."""

from collections.abc import Iterable, Iterator
from typing import Any

from sacctsync.model.decoded import Decoded
from sacctsync.model.money import MONEY
from sacctsync.model.names import listed
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key

# What cannot be rebuilt, and what the first apply then does.
_LOST = {
    Kind.GENERATED: "the for_each entry that made {}: the files name each account",
    Kind.TEMPORARY: "the temporary values of {}: the files have the lasting ones, which the first apply brings back",
    Kind.BLOCKED: "the block on {}: the files list them, so the first apply lifts it",
    Kind.ALLOCATION: (
        "the allocation of {} beyond the hours of its present period: add every, until, carry_over, grants, money, "
        "pooled, used_up, contact and renamed_from where they apply"
    ),
}


class OverlayKeys:
    def __init__(self, decoded: Decoded) -> None:
        self._decoded = decoded
        self.suspended = {key.user for key in decoded.associations_with(Kind.SUSPENDED)}
        closed = set(decoded.associations_with(Kind.CLOSED))
        # Outside its dates an allocation leaves no amount, only its stop.
        closed |= {key for key in decoded.associations_with(Kind.USED_UP) if not decoded.has(key, Kind.ALLOCATION)}
        # No file can close only some of a member's partitions, so one closed association closes the member.
        self._closed = {key[:3] for key in closed}

    def of(self, key: Key) -> dict[str, Any]:
        keys: dict[str, Any] = {"closed": True} if key[:3] in self._closed else {}
        overlay = self._decoded.overlay(key, Kind.ALLOCATION)
        if overlay and overlay.since and overlay.total.keys() - {MONEY}:
            amounts = {tres: _amount(minutes) for tres, minutes in overlay.total.items() if tres != MONEY}
            keys["allocation"] = {**amounts, "from": f"{overlay.since:%Y-%m-%d %H:%M}Z"}
        return keys

    def lost(self, imported: Iterable[Key]) -> Iterator[str]:
        keys = set(imported)
        rows = [row for row in self._decoded.rows if row in keys or not isinstance(row, Key)]
        for kind, words in _LOST.items():
            if names := sorted({str(row) for row in rows if self._decoded.has(row, kind)}):
                yield words.format(listed(names))


def _amount(minutes: int) -> str:
    return f"{minutes}min" if minutes % 60 else f"{minutes // 60}h"
