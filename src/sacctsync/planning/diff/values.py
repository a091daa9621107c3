"""Compares one record's values, and carries changes out on a state."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sacctsync.config.declared import Declarations
from sacctsync.model import marks
from sacctsync.model.change import AccountRecord, Change, DefaultAccount, FieldChanges, Qos, UserRecord
from sacctsync.model.fields import ASSOCIATION_FIELDS, Field
from sacctsync.model.state import Key, State, Values, once_per_record

UNDECLARED = "not in the files"
INTERRUPTED = "left by an interrupted run"
_NOTHING: Values = {}


def differences(old: Values, new: Values, table: Mapping[str, Field]) -> dict[str, tuple[Any, Any]]:
    """The fields that differ, parent first and then in the table's order. What is not set reads as its default."""
    changes = {}
    if old.get("parent") != new.get("parent"):
        changes["parent"] = (old.get("parent"), new.get("parent"))
    for name, field in table.items():
        if name in old or name in new:
            pair = [field.default if (value := values.get(name)) is None else value for values in (old, new)]
            if pair[0] != pair[1]:
                changes[name] = (pair[0], pair[1])
    return changes


def marked_differences(old: Values, new: Values) -> dict[str, tuple[Any, Any]]:
    """Of an association that can have several marks. Their order alone is no reason to write its comment."""
    changes = differences(old, new, ASSOCIATION_FIELDS)
    return {} if changes.keys() == {"comment"} and marks.same_but_for_order(old, new) else changes


def clearing(values: Values, names: Iterable[str], table: Mapping[str, Field]) -> dict[str, tuple[Any, Any]]:
    return differences(values, {**values, **dict.fromkeys(names)}, table)


def reason(fields: FieldChanges, declarations: Declarations) -> str:
    """Where the new values come from."""
    reasons = (str(declarations.get(name, "not in the files, and prune has values")) for name in fields)
    return "; ".join(dict.fromkeys(reasons))


def joined(*reasons: str) -> str:
    return "; ".join(dict.fromkeys(filter(None, reasons)))


def carry_out(state: State, changes: Sequence[Change]) -> State:
    """The state after the changes. Coordinators stay as they are, since Slurm derives what it shows of them."""
    if not changes:
        return state
    associations, defaults = dict(state.associations), dict(state.defaults)
    accounts, users, qos = dict(state.accounts), dict(state.users), dict(state.qos)
    edited = once_per_record(_edited)

    def put(records: dict[Any, Values], name: object, change: Change) -> None:
        if change.action == "remove":
            del records[name]
        else:
            records[name] = edited(records.get(name, _NOTHING), change.fields, change.table)

    for change in changes:
        match change.subject:
            case Key() as key:
                put(associations, key, change)
                if change.action == "add":
                    (users if key.user else accounts).setdefault(key.user or key.account, _NOTHING)
            case AccountRecord(name):
                put(accounts, name, change)
            case UserRecord(name):
                put(users, name, change)
            case Qos(name):
                put(qos, name, change)
            case DefaultAccount(cluster, user):
                defaults[cluster, user] = change.fields["defaultaccount"][1]
    misfiled = {key: path for key, path in state.misfiled.items() if key in associations}
    return State(associations, defaults, accounts, users, state.coordinators, qos, misfiled, state.spellings)


def _edited(old: Values, fields: FieldChanges, table: Mapping[str, Field]) -> Values:
    new = {**old, **{name: value for name, (_, value) in fields.items()}}
    return {name: value for name, value in new.items() if name not in table or value not in (None, table[name].default)}
