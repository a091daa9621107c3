"""Turns each row of the log into edits of the associations and other objects that it names."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import Any

from sacctsync.model.change import AccountRecord, Action, DefaultAccount, Record, Subject, Unnamed, UserRecord
from sacctsync.model.edits import Edit, Log, LogRow, Shift
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.state import Key
from sacctsync.objects.table import KINDS
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database
from sacctsync.slurm.read.transactions import columns
from sacctsync.slurm.read.transactions.rows import Ids, read_rows

_Part = tuple[Action, Subject, dict[str, Any]]
_ACTIONS: dict[str, Action] = {"Add": "add", "Modify": "modify", "Remove": "remove"}
_RECORDS = {kind.logged_as: kind.record for kind in KINDS if kind.logged_as}


def read_log(slurm: Slurm, since: datetime, accounts: Collection[str] = (), users: Collection[str] = ()) -> Log:
    """With `accounts` or `users`, the associations that belong to none of them may stay unnamed."""
    rows, ids = read_rows(slurm, since, accounts, users)
    reader = _Reader(rows, ids._replace(qos=ids.qos | forgotten_qos(rows, ids.qos)))
    edits = [
        Edit(row.number, row.time, row.actor, *part) for row in _without_echoes(rows) for part in reader.parts(row)
    ]
    for kind in KINDS:
        edits += kind.logged(rows, partial(database.show, slurm))
    edits.sort(key=lambda edit: edit.number)
    return Log(edits, {*ids.associations.values(), *(edit.subject for edit in edits if type(edit.subject) is Key)})


def _without_echoes(rows: Sequence[LogRow]) -> Iterator[LogRow]:
    """Slurm logs some rows twice, and removes a user's or an account's roles before it, even if there are none."""
    rows = [row for row in rows if row.action != "Remove WCKeys"]  # a user's keys go between those two
    for row, following in zip(rows, [*rows[1:], None], strict=False):
        if following and row.actor == following.actor:
            goes_too = following.action in {"Remove Users", "Remove Accounts"} and "&&" not in row.where
            if row[1:] == following[1:] or (row.action == "Remove Account Coords" and goes_too):
                continue
        yield row


def forgotten_qos(rows: Sequence[LogRow], names: Mapping[str, str]) -> dict[str, str]:
    """A QOS is added by name and removed by id. Ids rise, so those that are no longer in `names` pair up in order."""
    alive: dict[str, int] = {}  # name to the row that added it
    added, removed = {}, set()
    for row in rows:
        if row.action == "Add QOS":
            added[row.number], alive[row.where] = row.where, row.number
        elif row.action == "Remove QOS":
            for number in re.findall(r"\d+", row.where):
                if number in names:
                    added.pop(alive.pop(names[number], 0), None)
                else:
                    removed.add(number)
    for name in names.values():
        added.pop(alive.get(name, 0), None)
    if len(added) > len(removed):
        return {}
    return dict(zip(sorted(removed, key=int, reverse=True), reversed(added.values()), strict=False))


class _Reader:
    """Takes the rows in order, since an id is named by the row that added it."""

    def __init__(self, rows: Sequence[LogRow], ids: Ids) -> None:
        self._ids = ids
        self._qos_numbers = {name: number for number, name in sorted(ids.qos.items(), key=lambda qos: int(qos[0]))}
        self._keys = dict(ids.associations)
        # MySQL can give a deleted association's id away, so today's name may not be that of earlier rows.
        for row in rows:
            if row.action == "Add Associations":
                self._keys.pop((row.cluster, row.where.partition("=")[2]), None)

    def parts(self, row: LogRow) -> Iterator[_Part]:
        verb, _, things = row.action.partition(" ")
        if verb not in _ACTIONS:
            return
        if things == "Associations":
            parts = self._associations(_ACTIONS[verb], row)
        elif things in _RECORDS:
            parts = self._records(_ACTIONS[verb], _RECORDS[things], row)
        else:
            parts = _roles(row) if things.startswith("Account Coord") else iter(())
        for action, subject, values in parts:
            if action == "add":  # the row lists every column
                yield action, subject, {name: value for name, value in values.items() if value is not None}
            elif values or action == "remove":
                yield action, subject, values

    def _associations(self, action: Action, row: LogRow) -> Iterator[_Part]:
        pairs = columns.assignments(row.info)
        plain = {column: sql.strip("'").lower() for column, sql in pairs}
        if "id_assoc" not in row.where:
            return
        for number in re.findall(r"\d+", row.where):
            if action == "add":
                names = (plain.get(column, "") for column in ("acct", "user", "partition"))
                self._keys[row.cluster, number] = Key(row.cluster, *names)
            key = self._keys.get((row.cluster, number))
            subject = key or Unnamed(row.cluster, f"#{number}")
            yield action, subject, columns.values(pairs, ASSOCIATION_FIELDS, self._ids, number)
            if key and key.user and plain.get("is_def") == "1":
                yield "modify", DefaultAccount(key.cluster, key.user), {"defaultaccount": key.account}

    def _records(self, action: Action, record: type[Record], row: LogRow) -> Iterator[_Part]:
        pairs = columns.assignments(row.info)
        names = [row.where.lower()] if action == "add" else quoted(row.where)
        for name in names:
            subject = record.with_key(columns.qos_name(name, self._ids) if row.action == "Remove QOS" else name)
            values = columns.values(pairs, record.table, self._ids, self._qos_numbers.get(name, ""))
            # A rename to the same name only makes the controller look the uid up.
            if (new_name := values.pop("name", name).lower()) != name:
                values["name"] = new_name
                self._rename(name, new_name)
            yield action, subject, values

    def _rename(self, old: str, new: str) -> None:
        self._keys |= {number: key._replace(user=new) for number, key in self._keys.items() if key.user == old}


def _roles(row: LogRow) -> Iterator[_Part]:
    if row.action.startswith("Add"):
        yield "modify", AccountRecord(row.info.lower()), {"coordinators": Shift([f"+{row.where.lower()}"])}
        return
    users, accounts = (re.findall(rf"{column}='([^']*)'", row.where.lower()) for column in ("user", "acct"))
    for account in accounts:
        yield "modify", AccountRecord(account), {"coordinators": Shift(f"-{user}" for user in users) or None}
    if not accounts:
        for user in users:
            yield "modify", UserRecord(user), {"coordinates": None}


def quoted(where: str) -> list[str]:
    return re.findall(r"'([^']*)'", where.lower())
