"""What a cluster's controller enforces and runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sacctsync.model.state import Key, Values

NO_TIME_LIMIT = 2**32 - 1  # minutes, as Slurm stores UNLIMITED


class Enforced(NamedTuple):
    """An association or a QOS as the controller holds it."""

    # Effective limits by field name, in the same form as the database's: no entry for what is unlimited or default.
    limits: Values
    # Use of the limits that count it, by field name: a number, or a mapping by TRES. No entry for 0.
    usage: Values
    raw_usage: float = 0
    normalized_share: float = 0  # Slurm prints two decimals
    unknown: tuple[str, ...] = ()  # fields that were printed but not understood: their absence above means nothing


@dataclass(frozen=True)
class QosPart:
    """One user's or one account's use of a QOS, by field name and then by TRES, with "" for a count of jobs."""

    qos: str
    account: str
    user: str
    limits: Mapping[str, Mapping[str, int]]
    usage: Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class Job:
    id: str
    account: str
    user: str
    partitions: tuple[str, ...] = ()
    qos: str = ""  # with commas, if it may run under any of several
    pending: bool = False
    reason: str = ""
    minutes: int | None = None  # its time limit
    tres: Mapping[str, int] = field(default_factory=dict)  # asked for if pending, else allocated
    state: str = ""  # squeue's, in lower case
    seconds_left: int | None = None  # until a running job reaches its time limit
    priority: int = 0
    submitted: int | None = None  # seconds since 1970
    association_id: str = ""  # it keeps the one that it was submitted under

    @property
    def qos_names(self) -> list[str]:
        return self.qos.split(",")

    @property
    def request(self) -> tuple[object, ...]:
        """All that limits judge it by. A long queue has few distinct requests."""
        who = self.account, self.user, self.association_id
        return self.pending, *who, self.partitions, self.qos, self.minutes, *self.tres.items()


class Use(NamedTuple):
    """What a job asks for of one kind of object, as squeue prints it."""

    job: str
    user: str
    is_pending: bool
    text: str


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
class Pool:
    """A pool of burst buffer space, in bytes. None is no bound."""

    plugin: str
    name: str
    total: int | None = 0
    free: int | None = 0
    used: int | None = 0


@dataclass(frozen=True)
class Drained:
    """Part of a node that is out of service."""

    tres: str  # cpu, mem, gres/NAME, or gres/NAME:TYPE where the type is known
    count: int
    reason: str = ""


@dataclass(frozen=True)
class Node:
    name: str
    state: tuple[str, ...] = ()  # the base state, then its flags, in lower case
    reason: str = ""
    tres: Mapping[str, int] = field(default_factory=dict)  # as configured
    drained: tuple[Drained, ...] | None = ()  # None if it could not be read
    max_drained: str = ""  # MaxDrainedTres, as written in slurm.conf
    gres: tuple[str, ...] = ()  # as TRES names, with and without their types; `tres` has only the tracked ones


@dataclass(frozen=True)
class SlurmConf:
    """The settings that decide what usage does. None if one could not be read."""

    half_life: int | None = None  # seconds; 0 is no decay
    calc_period: int | None = None  # seconds
    reset_period: str = "none"
    enforce: tuple[str, ...] = ()
    stops_at_limit: bool = False  # assoc_limit_stop: no job starts behind one that waits for a limit
    hides_usage: bool = False  # PrivateData has usage

    @property
    def counts_usage(self) -> bool:
        """Not under priority/basic, which has no period at which to count."""
        return self.calc_period != 0


@dataclass(frozen=True)
class Partition:
    name: str
    qos: str = ""  # its limits bind every job in the partition
    listed_qos: tuple[str, ...] = ()  # in AllowQos or DenyQos
    allowed_accounts: tuple[str, ...] = ()
    denied_accounts: tuple[str, ...] = ()
    max_time: int | None = None  # minutes; None is no limit
    default_time: int | None = None  # minutes, or NO_TIME_LIMIT; None if it is not set
    denied_qos: tuple[str, ...] = ()  # those of `listed_qos` that are in DenyQos
    nodes: str = ""  # as a hostlist


@dataclass(frozen=True)
class Reservation:
    """The names that it lets in or keeps out."""

    name: str
    accounts: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    qos: tuple[str, ...] = ()
    licenses: str = ""  # that it sets aside, such as matlab@flex:2
    denied_accounts: tuple[str, ...] = ()  # those of `accounts` that it keeps out
    denied_users: tuple[str, ...] = ()
    start: int = 0  # Unix time


@dataclass(frozen=True)
class Controller:
    associations: Mapping[Key, Enforced] = field(default_factory=dict)
    qos: Mapping[str, Enforced] = field(default_factory=dict)
    users_without_uid: frozenset[str] = frozenset()
    needs_uids: bool = True  # not where it takes them from its clients
    jobs: tuple[Job, ...] = ()
    buffers: tuple[Buffer, ...] = ()
    unreadable: tuple[str, ...] = ()  # one sentence for each thing that was printed but not understood
    partitions: tuple[Partition, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    enforces_limits: bool = True
    counts_memory: bool = True  # if not, jobs are given none, whatever squeue shows while they wait
    users_with_new_uid: frozenset[str] = frozenset()  # those without a uid here whose name resolves by now
    usage_rules: SlurmConf = field(default_factory=SlurmConf)  # as `conf`, but always read
    # Read only where WCKeys are enforced. These users have no default key, and their jobs are accepted all the same.
    users_with_blank_wckey: tuple[str, ...] = ()
    uses: Mapping[str, tuple[Use, ...]] = field(default_factory=dict)  # by a kind of object's part of the State
    partitions_by_id: Mapping[str, str] = field(default_factory=dict)  # of the associations that are for a partition
    # The rest is read only for a status or a snapshot. `conf` is None where it was not.
    pools: tuple[Pool, ...] = ()
    nodes: tuple[Node, ...] = ()
    conf: SlurmConf | None = None
    qos_parts: tuple[QosPart, ...] = ()  # of those who have jobs

    @property
    def partition_qos(self) -> set[str]:
        return {partition.qos for partition in self.partitions if partition.qos}

    def counted_minutes(self, key: Key) -> Mapping[str, int]:
        """What counts against an association's grptresmins, by TRES."""
        enforced = self.associations.get(key)
        counts: Mapping[str, int] = enforced.usage.get("grptresmins", {}) if enforced else {}
        return counts
