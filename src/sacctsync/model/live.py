"""Everything that was read from Slurm at one time."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from sacctsync.errors import Place
from sacctsync.model.applied import Applied
from sacctsync.model.codec import has_comments
from sacctsync.model.controller import Controller
from sacctsync.model.decoded import Decoded, decode
from sacctsync.model.job_usage import JobUsage
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State


@dataclass(frozen=True)
class SlurmdbdConf:
    preserves_case: bool = False  # PreserveCaseUser
    allows_no_default: bool = False  # AllowNoDefAcct
    # SlurmUser, and the user who runs sacctsync. Demoting one of them could lock everyone out.
    service_users: tuple[str, ...] = ()
    hides_usage: bool = False  # PrivateData has usage, as far as sacctmgr tells


@dataclass(frozen=True)
class Live:
    time: datetime
    release: Release
    clusters: tuple[str, ...]  # the ones that this run serves
    known_clusters: tuple[str, ...]  # every one in the database
    tres: frozenset[str]
    state: State  # of every cluster, since records are shared
    # Each served cluster is in one of these three.
    controllers: Mapping[str, Controller] = field(default_factory=dict)
    outages: Mapping[str, str] = field(default_factory=dict)  # it has a controller, which did not answer: Slurm's words
    without_controller: tuple[str, ...] = ()  # no controller is registered
    local_cluster: str = ""
    slurmdbd: SlurmdbdConf = field(default_factory=SlurmdbdConf)
    timezone: str = ""  # in a snapshot, that of the site where it was taken
    unresolved: frozenset[str] = frozenset()  # new names of users, for which there is no Unix account yet
    # Associations that sacctmgr would not delete in this run, with the jobs that it named.
    refused: Mapping[Key, tuple[str, ...]] = field(default_factory=dict)
    job_usage: Mapping[str, JobUsage] = field(default_factory=dict)  # by cluster; read only where allocations need it
    first_reading: "Live | None" = None  # in a run that has written and read again
    applied: Applied = field(default_factory=Applied)

    @cached_property
    def decoded(self) -> Decoded:
        return decode(self.state, self.applied, self.time)

    @property
    def has_comments(self) -> bool:
        """Whether associations can hold marks. Not on Slurm 22.05."""
        return has_comments(self.release)


@dataclass(frozen=True)
class Export:
    """The columns of an export that a generator uses. A row goes by its line, or in JSON by its number."""

    file: str
    columns: Mapping[str, int]  # placeholder to its position in the file, from 1
    rows: tuple[tuple[int, tuple[str, ...]], ...]  # each with its line, and a cell for each of the columns
    ends_in_a_line_break: bool = True
    sums_line: int = 0  # of a last row that starts with a word such as Total
    misshapen: Mapping[int, tuple[int, str]] = field(default_factory=dict)  # by line: the column, and what is wrong
    is_changing: bool = False  # it was written to after it was read
    line_break_record: str = ""  # the file that says that it ended in a line break when it was applied
    # In JSON, by row: the line and the character at which it starts, and then each of its cells.
    places: Mapping[int, tuple[tuple[int, int], ...]] = field(default_factory=dict)

    def place(self, row: int, column: int = 0) -> Place:
        if self.places:
            return Place(self.file, *self.places[row][column])
        return Place(self.file, row, column)


@dataclass(frozen=True)
class Groups:
    """Every group that was asked for, under the name as asked, is in `members` or in `failures`."""

    members: Mapping[str, frozenset[str]] = field(default_factory=dict)  # spelled as the source spells them
    failures: Mapping[str, str] = field(default_factory=dict)  # the cause, to follow "group NAME: "
    warnings: tuple[str, ...] = ()
    search_failure: str = ""  # why groups could not be found by a pattern
    exports: Mapping[str, Export] = field(default_factory=dict)  # by the generator's name; a snapshot has them all
    unlisted: tuple[str, ...] = ()  # the patterns for which the source may have more groups than it lists
    unfinished: frozenset[str] = frozenset()  # the paths of users_files that were written to after they were read
    accounts: frozenset[str] | None = None  # those that Slurm has; None if it was not asked
