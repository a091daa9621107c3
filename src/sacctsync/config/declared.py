"""The Slurm fields that a record declares, each with where it comes from."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from sacctsync.config.base import Model
from sacctsync.errors import Place, Problem
from sacctsync.model.fields import FIELDS, On, in_order_of
from sacctsync.model.overlays import Slot
from sacctsync.model.state import Values


class Temporary(NamedTuple):
    """What `temporary` items say of one field. Values are by TRES, or under "" for the whole field."""

    lasting: "Declared | None"  # what is declared beside them
    now: Mapping[str, Any]  # of the items in force
    over: tuple[tuple[str, Any], ...] = ()  # of those that have ended


class Declared(NamedTuple):
    value: Any  # None: it must not be set
    place: Place | None  # None: a rule gave it
    note: str = ""
    lifted: tuple[str, ...] = ()  # TRES written as unlimited
    temporary: Temporary | None = None  # `value` has the items in force laid over the lasting one

    def __str__(self) -> str:
        return ", ".join(str(part) for part in (self.place, self.note) if part)


Declarations = Mapping[str, Declared]


def declared(record: Model | None, on: On, problems: list[Problem], note: str = "") -> dict[str, Declared]:
    found: dict[str, Declared] = {}
    if record is None:
        return found
    given, table = record.model_fields_set, FIELDS[on]
    for name in in_order_of(table, given):
        value, place = getattr(record, name), record.place(name)
        if not isinstance(value, dict):
            found[name] = Declared(value, place, note)
            continue
        amounts = dict(value)
        for part in table.values():
            if part.column == table[name].column and part.entry in amounts:
                amount = amounts.pop(part.entry)
                if part.name in given and getattr(record, part.name) != amount:
                    problems.append(Problem(place, f"{name} has {part.entry}, which {part.name} sets to another value"))
                found[part.name] = Declared(amount, place, note)
        limited = {tres: amount for tres, amount in amounts.items() if amount is not None}
        found[name] = Declared(limited or None, place, note, tuple(tres for tres in amounts if tres not in limited))
    return found


def values_of(declarations: Declarations) -> Values:
    return {name: item.value for name, item in declarations.items()}


def without_temporaries(declarations: Declarations) -> Declarations:
    lasting = {}
    for name, item in declarations.items():
        if not item.temporary:
            lasting[name] = item
        elif item.temporary.lasting:
            lasting[name] = item.temporary.lasting
    return lasting


def lasting_values(declarations: Declarations) -> Values:
    return values_of(without_temporaries(declarations))


def slots_of(declarations: Declarations) -> dict[Slot, Any]:
    """By TRES where a field names some, so that the others are left alone."""
    slots: dict[Slot, Any] = {}
    for name, item in declarations.items():
        if isinstance(item.value, Mapping) or item.lifted:
            amounts = {**dict.fromkeys(item.lifted), **(item.value or {})}
            slots |= {Slot(name, tres): amount for tres, amount in amounts.items()}
        else:
            slots[Slot(name)] = item.value
    return slots


def temporary_values(declarations: Declarations) -> dict[Slot, Any]:
    """Of the items in force."""
    return {Slot(name, tres): value for name, it in _temporaries(declarations) for tres, value in it.now.items()}


def past_and_present_temporaries(declarations: Declarations) -> Iterator[tuple[Slot, Any]]:
    for name, temporary in _temporaries(declarations):
        yield from ((Slot(name, tres), value) for tres, value in (*temporary.over, *temporary.now.items()))


def _temporaries(declarations: Declarations) -> Iterator[tuple[str, Temporary]]:
    return ((name, item.temporary) for name, item in declarations.items() if item.temporary)


_EXCLUSIVE_MODES = {"cancel", "requeue", "suspend"}


def qos_problems(declared: Mapping[str, Declarations]) -> Iterator[Problem]:
    def problem(qos: str, field: str, message: str) -> Problem:
        return Problem(declared[qos][field].place or Place(""), f"{field}: {message}")

    qos_values = {name: values_of(fields) for name, fields in declared.items()}
    for name, values in qos_values.items():
        modes = set(values.get("preemptmode") or ())
        if len(modes & _EXCLUSIVE_MODES) > 1 or ("cluster" in modes and len(modes) > 1):
            yield problem(name, "preemptmode", "write cluster alone, or at most one of cancel, requeue and suspend")
        if values.get("limitfactor") == 0:
            yield problem(name, "limitfactor", "Slurm does not store 0; write -1 for no factor")
    try:
        TopologicalSorter({name: values.get("preempt") or () for name, values in qos_values.items()}).prepare()
    except CycleError as error:
        loop = error.args[1][::-1]
        yield problem(loop[0], "preempt", f"a loop of preemption: {' -> '.join(loop)}")
