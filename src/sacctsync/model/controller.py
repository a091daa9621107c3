"""What a cluster's controller enforces and runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sacctsync.model.state import Key, Values


class Enforced(NamedTuple):
    """An association or a QOS as the controller holds it."""

    # Effective limits by field name, in the same form as the database's: no entry for what is unlimited or default.
    limits: Values
    # Use of the limits that count it, by field name: a number, or a mapping by TRES. No entry for 0.
    usage: Values
    raw_usage: float = 0
    normalized_share: float = 0


@dataclass(frozen=True)
class Job:
    id: str
    account: str
    user: str
    partitions: tuple[str, ...] = ()
    qos: str = ""
    pending: bool = False
    reason: str = ""
    minutes: int | None = None  # its time limit
    tres: Mapping[str, int] = field(default_factory=dict)  # asked for if pending, else allocated


@dataclass(frozen=True)
class Buffer:
    name: str  # the job's id, or a persistent buffer's name
    account: str
    user: str
    partition: str = ""
    plugin: str = ""
    pool: str = ""
    size: int = 0  # bytes
    state: str = ""


@dataclass(frozen=True)
class Controller:
    associations: Mapping[Key, Enforced] = field(default_factory=dict)
    qos: Mapping[str, Enforced] = field(default_factory=dict)
    users_without_uid: frozenset[str] = frozenset()
    jobs: tuple[Job, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    unreadable: tuple[str, ...] = ()  # one sentence for each thing that was printed but not understood
