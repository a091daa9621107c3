"""A plan is data: every output format, and the writer, starts from these types."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sacctsync.model.fields import ASSOCIATION_FIELDS, FIELDS, QOS_FIELDS, Field, On
from sacctsync.model.impact import Impact
from sacctsync.model.state import Key, State

Action = Literal["add", "modify", "remove"]
Kind = Literal[
    "account",  # an account's association on one cluster
    "user",  # a user's association
    "default_account",
    "account_record",  # what all clusters share of an account
    "user_record",
    "qos",
    "controller",  # the controller's stale copy of an association
    "members",  # only ever held: all leavers of an account whose group is unreadable
]
FieldChanges = Mapping[str, tuple[Any, Any]]  # name to (from, to)

NO_KEY = Key("", "")
_TABLES = {"qos": QOS_FIELDS, "account_record": FIELDS[On.ACCOUNT_RECORD], "user_record": FIELDS[On.USER_RECORD]}


class Change(NamedTuple):
    action: Action
    kind: Kind
    key: Key  # without a cluster for what all clusters share
    fields: FieldChanges
    why: str
    qos: str = ""

    @property
    def subject(self) -> tuple[Kind, Key, str]:
        return self.kind, self.key, self.qos

    @property
    def table(self) -> Mapping[str, Field]:
        """The rows for its fields. parent, coordinators and defaultaccount have none."""
        return _TABLES.get(self.kind, ASSOCIATION_FIELDS)

    @property
    def title(self) -> str:
        return {
            "qos": f"qos {self.qos}",
            "default_account": f"default account of {self.key.user}",
            "user_record": f"user {self.key.user}",
            "controller": f"controller's copy of {self.key if self.key.account else f'user {self.key.user}'}",
            "members": f"members of {self.key.account}",
        }.get(self.kind, str(self.key))

    def __str__(self) -> str:
        return f"{self.action} {self.title}" + (f" on {self.key.cluster}" if self.key.cluster else "")


class Waiting(NamedTuple):
    """A change that is deferred or held."""

    change: Change
    code: str
    cause: str
    since: datetime | None = None  # when its block began


class Unpruned(NamedTuple):
    """Something that the files do not declare, as the change that would remove it."""

    word: str  # of `prune`
    change: Change

    @property
    def size(self) -> int:
        return len(self.change.fields) or 1


@dataclass(frozen=True)
class Plan:
    clusters: tuple[str, ...]
    after: State  # the database once the changes are made
    changes: tuple[Change, ...] = ()
    deferred: tuple[Waiting, ...] = ()
    held: tuple[Waiting, ...] = ()
    warnings: tuple[str, ...] = ()
    left: tuple[Unpruned, ...] = ()
    allowance_needed: int = 0  # the --allow-removals that lifts what it can lift
    spellings: Mapping[str, str] = field(default_factory=dict)  # of users, where that is not lower case
    ignored: frozenset[Key] = frozenset()  # of accounts, and of members with a QOS list: no refresh may touch these
    # Members' plain associations that must go before their partitions' are added, since Slurm would delete those too.
    replaced: frozenset[Key] = frozenset()
    impact: tuple[Impact, ...] = ()  # worked out only for a plan that is shown

    @property
    def left_counts(self) -> dict[str, int]:
        counts: dict[str, int] = {}
        for item in self.left:
            counts[item.word] = counts.get(item.word, 0) + item.size
        return dict(sorted(counts.items()))

    def count(self, action: Action) -> int:
        return sum(change.action == action for change in self.changes)
