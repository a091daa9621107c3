"""A plan is data: every output format, and the writer, starts from these types."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Literal, NamedTuple, ParamSpec

from sacctsync.errors import Place
from sacctsync.model.change import Action, Change, Row
from sacctsync.model.overlays import Layered
from sacctsync.model.state import Key, State


class Code(StrEnum):
    """Why a change waits. The words are stable, and docs/removals.md explains each."""

    JOBS = "jobs"
    BUFFERS = "buffers"
    GRACE = "grace"
    CONTROLLER_DOWN = "controller-down"
    OVERDUE = "overdue"
    UNSTOPPABLE = "unstoppable"
    CLOSED_JOBS = "closed-jobs"
    MAXWALL = "maxwall"
    NO_MARK = "no-mark"
    USAGE_UNKNOWN = "usage-unknown"
    NO_UID = "no-uid"
    RENAME = "rename"
    GROUP_UNREADABLE = "group-unreadable"
    SOURCE_UNREADABLE = "source-unreadable"
    EMPTY_GROUP = "empty-group"
    ACCOUNT_LOSS = "account-loss"
    TOO_MANY = "too-many"
    SLIP = "slip"
    LAST_ASSOCIATION = "last-association"
    LAST_WCKEY = "last-wckey"
    IGNORED_CONTENTS = "ignored-contents"
    HELD_CONTENTS = "held-contents"
    PARTITION = "partition"
    RESERVATION = "reservation"
    BYSTANDER = "bystander"
    NAMESAKE = "namesake"
    STRAY_ROLE = "stray-role"


class Obstacle(NamedTuple):
    code: Code
    words: str


class Waiting(NamedTuple):
    change: Change
    code: Code
    cause: str
    since: datetime | None = None  # when its block began


class Deferred(Waiting):
    """Time will clear the cause, and a later run makes the change."""


class Held(Waiting):
    """A person has to look."""


class Prune(StrEnum):
    USERS = "users"
    ACCOUNTS = "accounts"
    QOS = "qos"
    VALUES = "values"
    ADMINS = "admins"
    WCKEYS = "wckeys"
    LICENSES = "licenses"


class Unpruned(NamedTuple):
    """Something that the files do not declare, as the change that would remove it."""

    word: Prune
    change: Change


class Notice(NamedTuple):
    message: str
    place: Place | None = None

    def __str__(self) -> str:
        return f"{self.place}: {self.message}" if self.place else self.message


Item = Change | Waiting | Unpruned | Notice
P = ParamSpec("P")


@dataclass(frozen=True, kw_only=True)
class Part:
    """What one stage of the planner adds to the plan."""

    changes: tuple[Change, ...] = ()
    deferred: tuple[Waiting, ...] = ()
    held: tuple[Waiting, ...] = ()
    warnings: tuple[Notice, ...] = ()
    unpruned: tuple[Unpruned, ...] = ()

    def __add__(self, other: "Part") -> "Part":
        return Part(**{name: items + getattr(other, name) for name, items in vars(self).items()})

    @property
    def waiting(self) -> tuple[Waiting, ...]:
        return self.deferred + self.held


def part_of(items: Iterable[Item]) -> Part:
    found: dict[type, list[Any]] = {kind: [] for kind in (Change, Deferred, Held, Notice, Unpruned)}
    for item in items:
        found[type(item)].append(item)
    changes, deferred, held, warnings, unpruned = map(tuple, found.values())
    return Part(changes=changes, deferred=deferred, held=held, warnings=warnings, unpruned=unpruned)


def stage(find: Callable[P, Iterable[Item]]) -> Callable[P, Part]:
    """Lets a stage yield its changes, holds and notices in any order."""
    return lambda *args, **kwargs: part_of(find(*args, **kwargs))


# Worst first.
ImpactCode = Literal[
    "quota-below-usage",
    "job-cut-short",
    "job-stranded",
    "job-may-be-stranded",
    "no-default-time",
    "running-over-limit",
    "usage-erased",
    "share-shift",
]


class Share(NamedTuple):
    """An account's NormShares in sshare, from 0 to 1."""

    fair_tree: float  # its part among its siblings
    classic: float  # its part of the whole cluster


class Impact(NamedTuple):
    code: ImpactCode
    key: Key  # the association that holds the limit or the share; only a cluster where a QOS holds it
    message: str
    qos: str = ""
    field: str = ""
    tres: str = ""
    limit: int | None = None
    used: float | None = None
    jobs: tuple[str, ...] = ()
    shares: tuple[Share | None, Share | None] = (None, None)  # before and after; None where the account is not


@dataclass(frozen=True)
class Plan(Part):
    clusters: tuple[str, ...]
    after: State  # the database once the changes are made
    allowance_needed: int = 0  # the --allow-removals that lifts what it can lift
    spellings: Mapping[str, str] = field(default_factory=dict)  # of users, where that is not lower case
    ignored: frozenset[Key] = frozenset()  # of accounts, and of members with a QOS list: no refresh may touch these
    # Members' plain associations that must go before their partitions' are added, since Slurm would delete those too.
    replaced: frozenset[Key] = frozenset()
    steered: frozenset[Key] = frozenset()  # the accounts with an allocation
    overlaid: Mapping[Row, Layered] = field(default_factory=dict)  # the rows of `after` that have overlays
    roles: Mapping[str, frozenset[str]] = field(default_factory=dict)  # the coordinators that accounts are given
    impact: tuple[Impact, ...] = ()  # worked out only for a plan that is shown

    @property
    def unpruned_counts(self) -> dict[Prune, int]:
        counts = Counter(item.word for item in self.unpruned for _ in item.change.fields or [None])
        return dict(sorted(counts.items()))

    def count(self, action: Action) -> int:
        return [change.action for change in self.changes].count(action)
