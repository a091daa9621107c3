"""Compares the values of one association or other object."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

from sacctsync.config.declared import Declarations, without_temporaries
from sacctsync.model.applied import Versions
from sacctsync.model.causes import Cause, Causes, Why
from sacctsync.model.change import FieldChanges
from sacctsync.model.fields import Field, in_order_of
from sacctsync.model.state import Values


def differences(old: Values, new: Values, table: Mapping[str, Field]) -> dict[str, tuple[Any, Any]]:
    """The fields that differ, parent first and then in the table's order. What is not set reads as its default."""
    changes = {}
    if old.get("parent") != new.get("parent"):
        changes["parent"] = (old.get("parent"), new.get("parent"))
    for name in in_order_of(table, {*old, *new}):
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        default = table[name].default
        before, after = default if before is None else before, default if after is None else after
        if before != after:
            changes[name] = (before, after)
    return changes


def as_stored(values: Values, table: Mapping[str, Field]) -> Values:
    """As a live record would have them: without what is not set."""
    return {
        name: value
        for name, value in values.items()
        if value is not None and (name not in table or value != table[name].default)
    }


def clearing(values: Values, names: Iterable[str], table: Mapping[str, Field]) -> dict[str, tuple[Any, Any]]:
    return differences(values, {**values, **dict.fromkeys(names)}, table)


def deleted_lines(applied: Versions, own: Values, declared: Values) -> set[str]:
    """The fields that a line of the files has set, that still have its value, and that no line names now."""
    return {name for values in applied for name, value in values.items() if own.get(name) == value} - declared.keys()


def causes_of(fields: FieldChanges, declarations: Declarations, deleted: Set[str]) -> Causes:
    """Where the new values come from."""
    causes, lasting = [], without_temporaries(declarations)
    for name in fields:
        if name in lasting:
            causes.append(Cause(Why.STATED, str(lasting[name])))
        else:
            causes.append(Cause(Why.LINE_DELETED if name in deleted else Why.PRUNED_VALUE))
    return tuple(dict.fromkeys(causes))
