"""The table of Slurm's fields. Files, schemas, reads, plans and writes all follow it: a new limit is one row."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from enum import Flag, auto
from typing import Literal, NamedTuple

from sacctsync.model import kinds
from sacctsync.model.kinds import Value
from sacctsync.model.release import Version


class On(Flag):
    ASSOCIATION = auto()
    QOS = auto()
    ACCOUNT_RECORD = auto()
    USER_RECORD = auto()


Counts = Literal[
    "minutes", "nodes", "tres", "tres per node", "tres minutes", "jobs", "submitted jobs", "accruing jobs",
    "usage", "priority",
]  # fmt: skip


class Bounds(NamedTuple):
    """How a field limits jobs."""

    counts: Counts
    per: Literal["job", "user", "account", "group"]  # a group limit is shared by everything below its holder
    is_floor: bool = False
    scaled: bool = False  # by a QOS's limitfactor
    overrides: str = ""  # on a QOS, it also takes the place of this limit of the association


@dataclass(frozen=True)
class Field:
    name: str
    kind: kinds.Kind
    on: On
    meaning: str
    controller: str = ""  # its key in assoc_mgr, if it has one
    inherited: bool = False  # an association without a value takes its parent's
    default: Value | None = None  # what Slurm reports once it is cleared
    since: Version = (0,)
    word: str = ""  # sacctmgr's word, where that is not the name
    aliases: tuple[str, ...] = ()
    entry: str = ""  # the field is this one entry of the TRES list named by `word`
    bounds: Bounds | None = None

    @property
    def column(self) -> str:
        return self.word or self.name

    def show(self, value: Value | None) -> str:
        return "none" if value is None else self.kind.show(value)


_COUNT, _TRES, _TEXT, _FACTOR = kinds.Count(), kinds.Tres(), kinds.Text(), kinds.Factor()
_MINUTES, _USE = kinds.Time(unit=60, bare=60), kinds.TresMinutes()
_ADMIN_LEVEL = kinds.Choice(
    {"none": "none", "operator": "operator", "admin": "administrator", "administrator": "administrator"}, clear="none"
)
_FLAGS = kinds.Choices(
    "DenyOnLimit EnforceUsageThreshold NoDecay NoReserve OverPartQOS PartitionMaxNodes PartitionMinNodes "
    "PartitionTimeLimit Relative RequiresReservation UsageFactorSafe",
    clear="-1",
)
_PREEMPT_MODES = kinds.Choices("cluster cancel gang priority requeue suspend within", clear="cluster")
_A, _Q, _BOTH = On.ASSOCIATION, On.QOS, On.ASSOCIATION | On.QOS

# Words of a list field that are younger than the field. What the oldest supported Slurm has needs no version.
WORD_SINCE: dict[tuple[str, str], Version] = {("flags", "relative"): (23, 11), ("preemptmode", "priority"): (25, 5)}

# fmt: off
TABLE = (
    Field("share", kinds.Share(), _A, "Fair-share weight, or `parent`", "SharesRaw", default=1, word="fairshare",
          aliases=("fairshare", "shares")),
    Field("maxwall", _MINUTES, _BOTH, "Longest time limit of a job", "MaxWallPJ", inherited=True,
          aliases=("maxwalldurationperjob",), bounds=Bounds("minutes", "job")),
    Field("maxnodes", _COUNT, _BOTH, "Most nodes in a job", "MaxTRESPJ", inherited=True, word="maxtresperjob",
          entry="node", aliases=("maxnodesperjob",), bounds=Bounds("nodes", "job", scaled=True)),
    Field("maxtres", _TRES, _BOTH, "Most TRES in a job", "MaxTRESPJ", inherited=True, word="maxtresperjob",
          aliases=("maxtresperjob",), bounds=Bounds("tres", "job", scaled=True)),
    Field("maxtrespernode", _TRES, _BOTH, "Most TRES on each node of a job", "MaxTRESPN", inherited=True,
          bounds=Bounds("tres per node", "job")),
    Field("maxtresmins", _USE, _BOTH, "Most TRES-minutes in a job", "MaxTRESMinsPJ", inherited=True,
          word="maxtresminsperjob", aliases=("maxtresminsperjob",), bounds=Bounds("tres minutes", "job")),
    Field("maxjobs", _COUNT, _A, "Most running jobs of each user", "MaxJobs", inherited=True,
          bounds=Bounds("jobs", "user")),
    Field("maxjobsaccrue", _COUNT, _A, "Most jobs of each user that gain age priority", "MaxJobsAccrue",
          inherited=True, bounds=Bounds("accruing jobs", "user")),
    Field("maxsubmitjobs", _COUNT, _A, "Most running and pending jobs of each user", "MaxSubmitJobs", inherited=True,
          aliases=("maxsubmit",), bounds=Bounds("submitted jobs", "user")),
    Field("grpjobs", _COUNT, _BOTH, "Most running jobs in all", "GrpJobs", bounds=Bounds("jobs", "group")),
    Field("grpjobsaccrue", _COUNT, _BOTH, "Most jobs in all that gain age priority", "GrpJobsAccrue",
          bounds=Bounds("accruing jobs", "group")),
    Field("grpsubmitjobs", _COUNT, _BOTH, "Most running and pending jobs in all", "GrpSubmitJobs",
          aliases=("grpsubmit",), bounds=Bounds("submitted jobs", "group")),
    Field("grptres", _TRES, _BOTH, "Most TRES in use at once", "GrpTRES", bounds=Bounds("tres", "group", scaled=True)),
    Field("grptresmins", _USE, _BOTH, "Quota of TRES-minutes", "GrpTRESMins", bounds=Bounds("usage", "group")),
    Field("grptresrunmins", _USE, _BOTH, "Most TRES-minutes committed to running jobs", "GrpTRESRunMins",
          bounds=Bounds("tres minutes", "group")),
    Field("grpwall", _MINUTES, _BOTH, "Quota of wall-clock time", "GrpWall", bounds=Bounds("usage", "group")),
    Field("minpriothreshold", _COUNT, _BOTH, "Lowest priority that reserves resources", "MinPrioThresh",
          inherited=True, word="minpriothresh", aliases=("minpriothresh",),
          bounds=Bounds("priority", "job", is_floor=True)),
    Field("tresdecayhalflife", kinds.HalfLives(), _BOTH, "Half-life of each TRES's usage; 0 is never",
          "TresDecayHalfLife", inherited=True, since=(26, 11)),
    Field("priority", _COUNT, _A, "Added to the priority of jobs", "Priority", inherited=True),
    Field("qos", kinds.QosList(), _A, "The QOS that jobs may use; with + or -, relative to the parent's",
          inherited=True, aliases=("qoslevel",)),
    Field("defaultqos", kinds.Kind(), _A, "The QOS of a job that names none", inherited=True),
    Field("comment", _TEXT, _A, "Free text", since=(23, 2)),

    Field("priority", _COUNT, _Q, "The QOS factor of job priority", "Priority", default=0),
    Field("flags", _FLAGS, _Q, "Flags, such as DenyOnLimit"),
    Field("preempt", kinds.Names(), _Q, "The QOS whose jobs this one may preempt"),
    Field("preemptmode", _PREEMPT_MODES, _Q, "How its jobs are preempted", default=("cluster",)),
    Field("preemptexempttime", kinds.Time(unit=1, bare=60), _Q, "Run time before a job can be preempted"),
    Field("gracetime", kinds.Time(unit=1, bare=1), _Q, "Notice before preemption; a bare number is seconds", default=0),
    Field("usagefactor", _FACTOR, _Q, "Multiplies the usage that jobs are charged", default=1.0),
    Field("usagethreshold", _FACTOR, _Q, "Lowest fair-share factor that may run jobs"),
    Field("limitfactor", _FACTOR, _Q, "Multiplies the association's TRES limits"),
    Field("mintres", _TRES, _Q, "Least TRES in a job", "MinTRESPJ", word="mintresperjob", aliases=("mintresperjob",),
          bounds=Bounds("tres", "job", is_floor=True)),
    Field("maxjobsperuser", _COUNT, _Q, "Most running jobs of a user", aliases=("maxjobspu", "maxjobs"),
          bounds=Bounds("jobs", "user", overrides="maxjobs")),
    Field("maxjobsperaccount", _COUNT, _Q, "Most running jobs of an account", aliases=("maxjobspa",),
          bounds=Bounds("jobs", "account", overrides="maxjobs")),
    Field("maxjobsaccrueperuser", _COUNT, _Q, "Most jobs of a user that gain age priority",
          aliases=("maxjobsaccruepu",), bounds=Bounds("accruing jobs", "user")),
    Field("maxjobsaccrueperaccount", _COUNT, _Q, "Most jobs of an account that gain age priority",
          aliases=("maxjobsaccruepa",), bounds=Bounds("accruing jobs", "account")),
    Field("maxsubmitjobsperuser", _COUNT, _Q, "Most running and pending jobs of a user",
          aliases=("maxsubmitjobspu", "maxsubmitpu", "maxsubmitjobs"),
          bounds=Bounds("submitted jobs", "user", overrides="maxsubmitjobs")),
    Field("maxsubmitjobsperaccount", _COUNT, _Q, "Most running and pending jobs of an account",
          aliases=("maxsubmitjobspa", "maxsubmitpa"),
          bounds=Bounds("submitted jobs", "account", overrides="maxsubmitjobs")),
    Field("maxtresperuser", _TRES, _Q, "Most TRES that a user holds at once", aliases=("maxtrespu",),
          bounds=Bounds("tres", "user")),
    Field("maxtresperaccount", _TRES, _Q, "Most TRES that an account holds at once", aliases=("maxtrespa",),
          bounds=Bounds("tres", "account")),
    Field("maxtresrunminsperuser", _USE, _Q, "Most TRES-minutes committed to a user's running jobs", since=(24, 5),
          aliases=("maxtresrunminspu",), bounds=Bounds("tres minutes", "user")),
    Field("maxtresrunminsperaccount", _USE, _Q, "Most TRES-minutes committed to an account's running jobs",
          since=(24, 5), aliases=("maxtresrunminspa",), bounds=Bounds("tres minutes", "account")),
    Field("description", _TEXT, On.ACCOUNT_RECORD | On.QOS, "Free text"),
    Field("organization", _TEXT, On.ACCOUNT_RECORD, "Free text"),
    Field("flags", kinds.AccountFlags(), On.ACCOUNT_RECORD, "UsersAreCoords makes every member a coordinator",
          since=(24, 5)),
    Field("adminlevel", _ADMIN_LEVEL, On.USER_RECORD, "none, operator or administrator", default="none"),
)
# fmt: on

FIELDS: dict[On, dict[str, Field]] = {on: {field.name: field for field in TABLE if on in field.on} for on in On}
ASSOCIATION_FIELDS = FIELDS[On.ASSOCIATION]
QOS_FIELDS = FIELDS[On.QOS]
LIMITS = {field.name: field.bounds for field in TABLE if field.bounds}
CEILINGS = frozenset(name for name, limit in LIMITS.items() if not limit.is_floor)
QUOTAS = tuple(name for name, limit in LIMITS.items() if limit.counts == "usage")


def in_order_of(table: Iterable[str], names: Container[str]) -> Iterator[str]:
    """Those of the names that the table has."""
    return filter(names.__contains__, table)
