"""Reads and writes the records of users."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from sacctsync.model.change import Change, UserRecord
from sacctsync.model.live import Live
from sacctsync.model.state import State
from sacctsync.objects.kind import Source
from sacctsync.syntax import tables
from sacctsync.syntax.commands import Command, modifications, select


def read(source: Source) -> dict[str, Mapping[str, Any]]:
    """The same call gives their roles, and how their names are spelled."""
    columns, _ = tables.split_off_texts(UserRecord.table, source.release.older)
    values = cache(lambda cells: columns.values(cells.split("|")))
    users, spellings, coordinators = {}, {}, dict[str, set[str]]()
    for spelling, accounts, cells in tables.rows(
        source.show("user", f"user,coordinators,{columns.format}", "withcoord"), 3
    ):
        user = tables.name_in(spelling)
        users[user] = values(cells)
        if spelling != spelling.lower():
            spellings[user] = spelling
        for account in filter(None, accounts.split(",")):
            coordinators.setdefault(tables.name_in(account), set()).add(user)
    roles = {account: frozenset(names) for account, names in coordinators.items()}
    return {UserRecord.part: users, "coordinators": roles, "spellings": spellings}


def write(changes: Sequence[Change[UserRecord]], _live: Live, _after: State) -> Iterator[Command]:
    yield from modifications("user", changes)
    for change in changes:
        if "name" in change.fields:
            old, new = change.fields["name"]
            yield ("modify", "user", "where", select("name", old), "set", select("newname", new))
