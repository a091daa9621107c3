"""What `why` found out. Amounts are in the limit's unit, and None is "not known"."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from sacctsync.allocations.posted import PostedBalance
from sacctsync.errors import Place
from sacctsync.impact.limits import Limit
from sacctsync.model.controller import Job
from sacctsync.model.state import Key


class Origin(NamedTuple):
    """Who set a limit."""

    by: Literal["file", "rule", "allocation", "sacctsync", "hand", "controller", "unknown"]
    text: str = ""
    place: Place | None = None


class Clearing(NamedTuple):
    """When a limit should let the job go."""

    by: Literal["job-end", "decay", "reset", "period", "date", "never", "unknown"]
    text: str = ""
    time: datetime | None = None


@dataclass(frozen=True)
class LimitInUse:
    limit: Limit
    origin: Origin
    used: float | None = None  # always None for a limit on each job
    account: str = ""  # whose use it is, for a QOS's limit per account
    replaced_by: tuple[str, ...] = ()  # the QOS under which an association's limit does not count


@dataclass(frozen=True)
class Obstacle:
    code: Literal["limit", "closed", "allocation", "qos-missing", "no-default-time"]
    message: str
    bound: LimitInUse
    clearing: Clearing
    is_named: bool  # it is the kind of limit that Slurm gives as the reason
    details: str = ""  # its use, and what the job asks for
    asked: float | None = None
    needed: float | None = None  # the value with which it would let the job go
    users: Mapping[str, float] = field(default_factory=dict)  # who uses it, the most first
    jobs: tuple[str, ...] = ()  # the running jobs that do
    doubt: str = ""
    held: float | None = None  # what running jobs may still use of a quota, where that counts against it


@dataclass(frozen=True)
class JobAnswer:
    cluster: str
    job: Job
    message: str  # what Slurm's reason or the job's state means, where no obstacle says it
    obstacles: tuple[Obstacle, ...] = ()
    blocked_by: str = ""  # the job ahead of it that holds it up under assoc_limit_stop


class Barrier(NamedTuple):
    """A reason why a job cannot be submitted."""

    code: str
    message: str


@dataclass(frozen=True)
class Membership:
    key: Key
    is_default: bool
    qos: tuple[str, ...]
    default_qos: str
    limits: tuple[LimitInUse, ...]
    barriers: tuple[Barrier, ...]


@dataclass(frozen=True)
class QosLimits:
    name: str
    partitions: tuple[str, ...]  # those that have it as their QOS
    limits: tuple[LimitInUse, ...]


@dataclass(frozen=True)
class UserAnswer:
    cluster: str
    user: str
    barriers: tuple[Barrier, ...]  # those that stop every account
    memberships: tuple[Membership, ...]
    qos: tuple[QosLimits, ...]
    jobs: tuple[JobAnswer, ...]
    knows_jobs: bool  # not without a controller, nor where PrivateData hides them
    notes: tuple[str, ...] = ()

    @property
    def can_submit(self) -> bool:
        return not self.barriers and (not self.memberships or any(not m.barriers for m in self.memberships))


@dataclass(frozen=True)
class Answer:
    time: datetime
    jobs: tuple[JobAnswer, ...] = ()
    users: tuple[UserAnswer, ...] = ()  # one for each cluster
    notes: tuple[str, ...] = ()
    balances: tuple[PostedBalance, ...] = ()  # that bind the user
