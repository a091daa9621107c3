"""What the history holds of a run that wrote."""

from typing import NamedTuple

from sacctsync.model.plan import Change


class Recorded(NamedTuple):
    change: Change  # a removal's fields hold the values that went with it
    outcome: str  # made, not made, not enforced, deferred or unknown


class PastRun(NamedTuple):
    id: str
    started: str  # ISO 8601, in UTC
    ended: str | None
    who: str
    host: str
    command: str
    commit: str | None
    dirty: bool
    outcome: str  # applied, failed, interrupted or unfinished
    message: str
    changes: tuple[Recorded, ...] = ()
