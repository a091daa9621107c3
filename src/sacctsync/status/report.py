"""What a status holds. None always means unknown. The names of the fields are those of the JSON output."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from sacctsync.model.controller import Buffer, Node, Pool, SlurmConf
from sacctsync.status.findings import Finding

NEARLY = 0.9
UPCOMING_DAYS = 30


@dataclass(frozen=True)
class Recovery:
    """When a used-up quota lets jobs start again, if nothing more is charged to it."""

    by: Literal["decay", "reset", "never", "unknown"]
    seconds: int | None = None  # at most this long after the status's time
    reset_on: date | None = None  # the day that begins with the reset


@dataclass(frozen=True)
class Quota:
    field: str  # grptresmins or grpwall
    tres: str  # empty for grpwall
    limit: float  # minutes
    used: float | None
    recovery: Recovery | None = None  # only once it is used up

    @property
    def fraction(self) -> float | None:
        return None if self.used is None else self.used / self.limit if self.limit else 1.0

    @property
    def used_up(self) -> bool:
        return self.used is not None and self.used >= self.limit


@dataclass(frozen=True)
class AllocationQuota(Quota):
    """Its field is "allocation", and its limit what was granted and carried. Money is in the currency."""

    period_end: datetime | None = None
    next_period: datetime | None = None
    runs_out: datetime | None = None  # at the recent rate, if that is within the period
    level: float = 0  # the highest `warn` level that is reached, in percent
    stops: bool = True
    pooled: bool = False
    enforced_by: Literal["limit", "stopping", "nothing"] | None = None
    enforcement_cause: str = ""  # why not by the limit
    # Minutes. Both are infinite while a job without a time limit runs.
    held: float | None = None  # what running jobs may still use
    can_overdraw: float | None = None  # how far that can still take the balance below zero

    @property
    def used_up(self) -> bool:
        """So that its jobs wait."""
        return self.stops and self.used is not None and self.limit - self.used < 1


@dataclass(frozen=True)
class HalfLife:
    """Seconds, with 0 for no decay."""

    tres: str
    declared: int | None  # None if nothing declares one
    reported: int | None
    source: str  # of the reported one: an account, a QOS, NoDecay or PriorityDecayHalfLife


@dataclass(frozen=True)
class AssociationUse:
    account: str
    user: str
    partition: str
    parent: str  # empty for root and for users
    depth: int
    share: int | str
    normalized_share: float | None
    raw_usage: float | None  # billing-seconds
    tres_minutes: Mapping[str, int] | None
    quotas: tuple[Quota, ...]
    half_lives: tuple[HalfLife, ...]
    held_by: tuple[str, ...]  # the accounts above it that have used up a quota


@dataclass(frozen=True)
class QosUse:
    name: str
    raw_usage: float | None
    tres_minutes: Mapping[str, int] | None
    quotas: tuple[Quota, ...]
    half_lives: tuple[HalfLife, ...]


@dataclass(frozen=True)
class Capacity:
    tres: str
    total: int
    in_service: int | None


@dataclass(frozen=True)
class BufferUse:
    """The bytes that an association holds, with everything below it."""

    account: str
    user: str
    partition: str
    tres: str
    used: int
    limit: int | None  # None if it has none


@dataclass(frozen=True)
class ClusterStatus:
    name: str
    controller: Literal["up", "down", "absent"]
    associations: tuple[AssociationUse, ...]  # in the order of the tree
    qos: tuple[QosUse, ...]
    conf: SlurmConf | None = None
    capacity: tuple[Capacity, ...] | None = None
    nodes: tuple[Node, ...] | None = None  # only those that are wholly or partly out of service
    pools: tuple[Pool, ...] | None = None
    buffers: tuple[Buffer, ...] | None = None
    buffer_use: tuple[BufferUse, ...] | None = None


@dataclass(frozen=True)
class Upcoming:
    """A date in the files. The names are empty where they do not apply."""

    time: datetime
    account: str
    user: str
    cluster: str
    qos: str
    event: str
    place: str


@dataclass(frozen=True)
class Status:
    time: datetime
    clusters: tuple[ClusterStatus, ...]
    findings: tuple[Finding, ...]  # worst first
    upcoming: tuple[Upcoming, ...] = ()  # soonest first
