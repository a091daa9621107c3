"""One change to Slurm, and the things that can be changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self

from typing_extensions import TypeVar

from sacctsync.model.causes import Causes, Why, told
from sacctsync.model.fields import ASSOCIATION_FIELDS, FIELDS, Field, On
from sacctsync.model.overlays import Layered
from sacctsync.model.state import Key, State, Values

Action = Literal["add", "modify", "remove"]
ACTIONS: tuple[Action, ...] = ("add", "modify", "remove")
FieldChanges = Mapping[str, tuple[Any, Any]]  # name to (from, to)


class Names(NamedTuple):
    """A subject as JSON and the history spell it out."""

    cluster: str = ""
    account: str = ""
    user: str = ""
    partition: str = ""
    qos: str = ""
    name: str = ""  # of any other kind of object


@dataclass(frozen=True)
class _Thing:
    kind: ClassVar[str]  # its word in JSON
    title: ClassVar[str]
    table: ClassVar[Mapping[str, Field]] = ASSOCIATION_FIELDS

    def __str__(self) -> str:
        return self.title.format(self)


@dataclass(frozen=True)
class Record(_Thing):
    """One object of a kind in objects/. Its fields are among those of Names."""

    part: ClassVar[str]  # of a State
    is_list_item: ClassVar[bool] = False  # a name in some line of the files, so it goes when that line does

    @property
    def key(self) -> str:
        return "/".join(vars(self).values())

    @classmethod
    def with_key(cls, key: str) -> Self:
        return cls(*key.split("/", len(fields(cls)) - 1))

    def values_in(self, state: State) -> Values | None:
        return state.records(self.part).get(self.key)


@dataclass(frozen=True)
class Qos(Record):
    kind, title, table, part = "qos", "qos {.qos}", FIELDS[On.QOS], "qos"
    qos: str


@dataclass(frozen=True)
class AccountRecord(Record):
    """What all clusters share of an account."""

    kind, title, table, part = "account_record", "account {.account}", FIELDS[On.ACCOUNT_RECORD], "accounts"
    account: str


@dataclass(frozen=True)
class UserRecord(Record):
    kind, title, table, part = "user_record", "user {.user}", FIELDS[On.USER_RECORD], "users"
    user: str


@dataclass(frozen=True)
class DefaultAccount(_Thing):
    kind, title = "default_account", "default account of {.user}"
    cluster: str
    user: str


@dataclass(frozen=True)
class ControllerUser(_Thing):
    """The uid that a controller has for a user."""

    kind, title = "controller", "controller's copy of user {.user}"
    cluster: str
    user: str


@dataclass(frozen=True)
class ControllerCopy(_Thing):
    """What a controller enforces of an association."""

    kind, title = "controller", "controller's copy of {.key}"
    cluster: str
    account: str
    user: str
    partition: str

    @property
    def key(self) -> Key:
        return Key(self.cluster, self.account, self.user, self.partition)


@dataclass(frozen=True)
class UnknownLeavers(_Thing):
    """Whoever has left an account whose group cannot be read. Only ever held."""

    kind, title = "members", "members of {.account}"
    cluster: str
    account: str


@dataclass(frozen=True)
class UnknownAccounts(_Thing):
    """Whichever generated accounts have gone from a source that cannot be read. Only ever held."""

    kind, title = "accounts", "generated {.account}"
    cluster: str
    account: str  # a name, or the pattern of names


@dataclass(frozen=True)
class Unnamed(_Thing):
    """An association in slurmdbd's log, of which only the id is left. Never in a plan."""

    kind, title = "association", "association {.account}"
    cluster: str
    account: str  # such as #26


Row = Key | Qos  # what can have overlays
InController = ControllerCopy | ControllerUser
Subject = Key | Record | DefaultAccount | InController | UnknownLeavers | UnknownAccounts | Unnamed
S_co = TypeVar("S_co", bound=Subject, default=Subject, covariant=True)
S = TypeVar("S", bound=Subject)


class HandEdit(NamedTuple):
    """An edit in slurmdbd's log that was not ours, and that a change undoes."""

    who: str
    time: str  # ISO 8601, in UTC
    deed: str  # set, added, deleted, user deleted, account deleted or user renamed
    fields: tuple[str, ...] = ()  # that it set
    unless: str = ""  # who else may have done it under that name
    number: int = 0  # of its row in the log


class Layers(NamedTuple):
    before: Layered
    after: Layered
    written: FieldChanges


class Change(NamedTuple, Generic[S_co]):
    action: Action
    subject: S_co
    fields: FieldChanges  # of a comment, only the person's words
    causes: Causes
    hand_edits: tuple[HandEdit, ...] = ()  # looked up only for a plan that is shown
    layers: Layers | None = None  # where the subject has overlays

    @property
    def written(self) -> FieldChanges:
        """The fields as Slurm gets them, with the marks."""
        return self.layers.written if self.layers else self.fields

    @property
    def why(self) -> str:
        return told(self.causes)

    def is_because(self, why: Why) -> bool:
        return any(cause.why == why for cause in self.causes)

    @property
    def is_routine(self) -> bool:
        return len(self.causes) == 1 and self.causes[0].why is Why.ROUTINE and not self.hand_edits

    @property
    def names(self) -> Names:
        return names_of(self.subject)

    @property
    def table(self) -> Mapping[str, Field]:
        """The rows for its fields. parent, coordinators and defaultaccount have none."""
        return ASSOCIATION_FIELDS if isinstance(self.subject, Key) else self.subject.table

    def __str__(self) -> str:
        return f"{self.action} {self.subject}" + (f" on {self.names.cluster}" if self.names.cluster else "")


def names_of(subject: Subject) -> Names:
    return Names(*subject) if isinstance(subject, Key) else Names(**vars(subject))


def changes_to(kind: type[S], changes: Iterable[Change[Any]], *actions: Action) -> list[Change[S]]:
    """The changes to one type of subject, such as Key for associations. With `actions`, only those."""
    return [change for change in changes if type(change.subject) is kind and change.action in (actions or ACTIONS)]


def subject_named(kind: str, names: Names) -> Subject:
    """The subject of a stored change."""
    if kind in {"account", "user"}:
        return Key(*names[:4])
    things: tuple[type[_Thing], ...] = DefaultAccount, ControllerCopy, UnknownLeavers, UnknownAccounts, Unnamed
    types: dict[str, Any] = {thing.kind: thing for thing in (*Record.__subclasses__(), *things)}
    thing = ControllerUser if kind == ControllerUser.kind and not names.account else types.get(kind)
    if thing is None:
        raise ValueError(f"{kind!r} is no kind of change")
    subject: Subject = thing(*(getattr(names, field.name) for field in fields(thing)))
    return subject
