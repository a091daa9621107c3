"""Our runs and other people's edits, in one order of time."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple

from sacctsync.model.change import Change
from sacctsync.model.edits import Edit
from sacctsync.store.history import PastRun


class ByHand(NamedTuple):
    """What one person did in one second. A single command can leave many rows in the log."""

    time: str  # ISO 8601, in UTC
    who: str
    unless: str
    changes: tuple[Change, ...]  # without old values


Event = PastRun | ByHand


def timeline(runs: Sequence[PastRun], edits: Iterable[Edit]) -> list[Event]:
    """Newest first, as `runs` are. Within one second, a run counts as the later: it may have undone the edit."""
    by_hand = [
        ByHand(time.isoformat(), who, unless, tuple(edit.change for edit in group))
        for (time, who, unless), group in groupby(edits, lambda edit: (edit.time, edit.who, edit.unless))
    ]
    events: list[Event] = []
    for run in runs:
        while by_hand and by_hand[-1].time > run.started:
            events.append(by_hand.pop())
        events.append(run)
    return [*events, *reversed(by_hand)]
