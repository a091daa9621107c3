"""Which runs and changes a reader of the history asks for."""

from collections.abc import Set
from datetime import datetime
from typing import NamedTuple

from sacctsync.model.change import Change


class Filter(NamedTuple):
    """What is left out matches everything. Names are in lower case."""

    accounts: Set[str] = frozenset()
    users: Set[str] = frozenset()
    qos: Set[str] = frozenset()
    since: datetime | None = None
    until: datetime | None = None  # the first moment that is too late

    def covers(self, time: datetime) -> bool:
        return (self.since is None or self.since <= time) and (self.until is None or time < self.until)

    def concerns(self, change: Change) -> bool:
        return (
            (not self.accounts or _names(change, self.accounts, change.names.account, "defaultaccount"))
            and (not self.users or _names(change, self.users, change.names.user, "name", "coordinators"))
            and (not self.qos or _names(change, self.qos, change.names.qos, "qos", "defaultqos", "preempt"))
        )


def _names(change: Change, asked: Set[str], own: str, *fields: str) -> bool:
    """Whether the change is to one of these names, or puts one into these fields or takes it out."""
    found = {own}
    for field in fields:
        old, new = (
            {value} if isinstance(value, str) else set(value or ()) for value in change.fields.get(field, ("", ""))
        )
        found |= {name.lstrip("+-") for name in old ^ new}
    return not asked.isdisjoint(found - {""})
