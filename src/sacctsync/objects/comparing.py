"""The changes that every kind makes in the same way."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from sacctsync.config.declared import Declarations, lasting_values
from sacctsync.errors import Place
from sacctsync.model.causes import Why, because, stated
from sacctsync.model.change import Change, FieldChanges, Record
from sacctsync.model.names import ROOT
from sacctsync.model.overlays import NOTHING
from sacctsync.model.plan import Prune, Unpruned
from sacctsync.model.state import Values
from sacctsync.objects.kind import Planning
from sacctsync.objects.values import causes_of, clearing, deleted_lines, differences

R = TypeVar("R", bound=Record)


def addition(record: R, fields: Declarations, place: Place) -> Change[R]:
    values = differences({}, lasting_values(fields), record.table)
    return Change(
        "add", record, {name: (None, new) for name, (_, new) in values.items()}, stated(f"declared at {place}")
    )


def edit(
    planning: Planning,
    record: R,
    have: Values,
    fields: Declarations,
    parents: Collection[str] = (),
    role_change: FieldChanges = NOTHING,
) -> Iterator[Change[R] | Unpruned]:
    """Sets what is declared, and clears what a deleted line had set. Other values go only if `prune` has values."""
    values, prunes = lasting_values(fields), Prune.VALUES in planning.site.settings.prune
    deleted = deleted_lines(planning.live.applied.values.get(record, ()), have, values)
    undeclared = without_slurms_defaults(record.key, have, parents).keys() - values.keys() - deleted
    cleared = set(deleted)
    if undeclared and record.key != ROOT:
        if prunes:
            cleared |= undeclared
        else:
            clearance = Change("modify", record, clearing(have, undeclared, record.table), because(Why.UNDECLARED))
            yield Unpruned(Prune.VALUES, clearance)
    changes = differences(have, {**have, **dict.fromkeys(cleared), **values}, record.table) | dict(role_change)
    if not prunes:
        deleted.add("coordinators")  # the only other reason for which undeclared ones go
    if changes:
        yield Change("modify", record, changes, causes_of(changes, fields, deleted))


def without_slurms_defaults(name: str, values: Values, parents: Collection[str] = ()) -> Values:
    """A record without what Slurm made up for it: its own name as its texts, or a parent's as its organization."""
    made_up = {"description": (name, "normal qos default", "default root account"), "organization": (name,)}
    return {
        field: value
        for field, value in values.items()
        if value not in made_up.get(field, ()) and not (field == "organization" and value in parents)
    }


def removal(record: R) -> Change[R]:
    return Change("remove", record, {}, because(Why.UNDECLARED))
