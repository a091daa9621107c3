"""Compares one record's values, and carries changes out on a state."""

from collections.abc import Iterable, Mapping
from typing import Any

from sacctsync.config.declared import Declarations
from sacctsync.model.fields import Field
from sacctsync.model.plan import Change, FieldChanges
from sacctsync.model.state import State, Values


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


def clearing(values: Values, names: Iterable[str], table: Mapping[str, Field]) -> dict[str, tuple[Any, Any]]:
    return differences(values, {**values, **dict.fromkeys(names)}, table)


def reason(fields: FieldChanges, declarations: Declarations) -> str:
    """Where the new values come from."""
    reasons = (str(declarations.get(name, "not in the files, and prune has values")) for name in fields)
    return "; ".join(dict.fromkeys(reasons))


def carry_out(state: State, changes: Iterable[Change]) -> State:
    """The state after the changes. Coordinators stay as they are, since Slurm derives what it shows of them."""
    associations, defaults = dict(state.associations), dict(state.defaults)
    accounts, users, qos = dict(state.accounts), dict(state.users), dict(state.qos)
    results: dict[tuple[int, int], tuple[Values, Values]] = {}
    nothing: Values = {}

    def changed(old: Values, change: Change) -> Values:
        alike = (id(old), id(change.fields))  # like members go on sharing one record
        if alike not in results:
            new = {**old, **{name: value for name, (_, value) in change.fields.items()}}
            unset = {name for name, field in change.table.items() if name in new and new[name] in (None, field.default)}
            results[alike] = old, {name: value for name, value in new.items() if name not in unset}
        return results[alike][1]

    for change in changes:
        key = change.key
        homes: dict[str, tuple[dict[Any, Values], Any]] = {
            "account": (associations, key),
            "user": (associations, key),
            "account_record": (accounts, key.account),
            "user_record": (users, key.user),
            "qos": (qos, change.qos),
        }
        if change.kind == "default_account":
            defaults[key.cluster, key.user] = change.fields["defaultaccount"][1]
        elif change.kind in homes:
            records, name = homes[change.kind]
            if change.action == "remove":
                del records[name]
            else:
                records[name] = changed(records.get(name, nothing), change)
        if change.action == "add" and change.kind != "qos":
            (users if key.user else accounts).setdefault(key.user or key.account, nothing)
    misfiled = {key: path for key, path in state.misfiled.items() if key in associations}
    return State(associations, defaults, accounts, users, state.coordinators, qos, misfiled, state.spellings)
