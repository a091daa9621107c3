"""Reads and writes the records of accounts."""

from collections.abc import Iterator, Sequence

from sacctsync.model.change import AccountRecord, Change
from sacctsync.model.live import Live
from sacctsync.model.state import Records, State
from sacctsync.objects.kind import Source
from sacctsync.syntax import tables
from sacctsync.syntax.commands import Command, modifications


def read(source: Source) -> dict[str, Records]:
    fields = [field for field in AccountRecord.table.values() if field.since <= source.release.older]
    return {
        AccountRecord.part: tables.texts_by_name(source.show("account", tables.texts_format("account", fields)), fields)
    }


def write(changes: Sequence[Change[AccountRecord]], _live: Live, _after: State) -> Iterator[Command]:
    return modifications("account", changes)
