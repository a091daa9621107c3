"""What slurmdbd's transaction log says was done. It has the new values, and never the old ones."""

from collections.abc import Mapping, Set
from datetime import datetime
from typing import Any, NamedTuple

from sacctsync.model.change import Action, Change, Subject
from sacctsync.model.state import Key


class Shift(tuple[str, ...]):
    """Names that were added to a list (+name) or taken from it (-name). The rest of the list is not known."""

    __slots__ = ()


class LogRow(NamedTuple):
    number: int
    time: datetime
    action: str  # such as "Modify Associations"
    actor: str
    cluster: str
    where: str  # a name, or an SQL condition
    info: str  # SQL assignments


class Edit(NamedTuple):
    number: int  # of its row in the log, which gives the true order
    time: datetime
    who: str
    action: Action
    subject: Subject
    values: Mapping[str, Any]  # None for a value that was cleared
    unless: str = ""  # who else may have done it under that name, such as "run 0a1b2c3d"

    @property
    def change(self) -> Change:
        return Change(self.action, self.subject, {name: (None, new) for name, new in self.values.items()}, ())


class Log(NamedTuple):
    edits: list[Edit]  # oldest first
    associations: Set[Key]  # those that exist, or are known to have existed
