"""What a kind of object tells the rest of the program, and what it is given for that."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sacctsync.config.base import Model
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.errors import Problem
from sacctsync.model.change import Change, Record
from sacctsync.model.controller import Controller
from sacctsync.model.delegation import Delegation
from sacctsync.model.edits import Edit, LogRow
from sacctsync.model.live import Live
from sacctsync.model.plan import Impact, Item, Prune
from sacctsync.model.release import Release
from sacctsync.model.state import Key, Records, State
from sacctsync.quirks.roles import Roles
from sacctsync.syntax.commands import Command


def _nothing(*_: object) -> tuple[()]:
    return ()


class File(NamedTuple):
    """A file of the kind's own, with an entry for each object. The settings name it, and can ignore names in it."""

    word: str  # its key in the settings, and under `ignore`
    model: type[Model]  # of one entry
    noun: str
    heading: str = ""  # of an imported file
    prune: Prune | None = None  # the word that removes what the file lacks
    problems: Callable[[Site], Iterable[Problem]] = _nothing  # those that no single key shows


Show = Callable[..., str]  # runs `sacctmgr show` for an entity, its columns and any conditions


class Source(NamedTuple):
    show: Show
    release: Release


class Refusal(NamedTuple):
    user: str
    code: str  # of the finding
    fact: str
    is_certain: bool


class Gate(NamedTuple):
    """For a kind without which people cannot submit. Plans, `status` and `why` name those who lack it."""

    enforced_by: str  # the word in AccountingStorageEnforce
    read: Callable[[Source, str, str], Mapping[str, Records]]  # what one cluster has for one user
    refusals: Callable[[State, str, Controller], Iterable[Refusal]]  # on one cluster


@dataclass(frozen=True)
class Planning:
    site: Site
    live: Live
    wanted: State
    planned: State  # the database with the changes that are planned so far
    roles: Roles  # the coordinators that accounts are to have
    delegation: Delegation = field(default_factory=Delegation)


@dataclass(frozen=True)
class Importing:
    state: State  # without overlays
    settings: Settings
    clusters: tuple[str, ...]
    associations: Sequence[Key]  # those that the files will have
    notes: list[str]  # what the files leave out


class Entry(NamedTuple):
    """Keys that an import writes under one name in one file."""

    file: str  # accounts, or the word of a kind's file
    name: str
    keys: Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class ObjectKind:
    record: type[Record]  # names one object, in changes and wherever those are stored
    file: File | None = None
    is_shared: bool = True  # all clusters share it, so `shared_records: false` leaves it alone
    comes_first: bool = False  # associations name it, so it is planned and written before them
    is_needed: Callable[[Settings], bool] = lambda _: True  # if not, only snapshots, imports and `status` read it

    # Its part of a State, by `record.part`, and any other part that the same calls give.
    read: Callable[[Source], Mapping[str, Mapping[Any, Any]]]
    # squeue's column that names it. It is read into `Controller.uses` if there is any such object.
    job_column: str = ""
    # The values that lines of the files set. They are remembered, so that deleting a line undoes it.
    declared: Callable[[Planning], Records]
    # Changes that go to the guards with those of associations.
    edits: Callable[[Planning], Iterable[Item]] = _nothing
    # Changes that depend on which associations stay. While too many removals are held, only additions are made.
    follow_ups: Callable[[Planning], Iterable[Item]] = _nothing
    # The commands for its additions and edits, given the state before and after the plan; and for its removals.
    write: Callable[[Sequence[Change[Any]], Live, State], Iterable[Command]]
    delete: Callable[[Sequence[Change[Any]]], Iterable[Command]] = _nothing
    imported: Callable[[Importing], Iterable[Entry]]
    # Its word in slurmdbd's log, such as QOS in "Modify QOS", if rows there give its name and its fields.
    logged_as: str = ""
    # Otherwise, the edits that it finds in the log.
    logged: Callable[[Sequence[LogRow], Show], Iterable[Edit]] = _nothing
    # For a user's objects: all that the files say of them. While that is as reviewed, they follow the memberships.
    for_review: Callable[[Site, tuple[str, ...]], Any] = lambda _site, _clusters: None
    impact: Callable[[Sequence[Change[Any]], Live], Iterable[Impact]] = _nothing
    gate: Gate | None = None
