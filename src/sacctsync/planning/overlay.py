"""Lets a stage lay values over those that earlier stages have planned.

The first stage plans each wanted association without its marks. A later one puts back the mark that it owns, with the
values that the mark sets, and where that equals what Slurm has, no change is left.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from sacctsync.model.change import Change
from sacctsync.model.plan import Part
from sacctsync.model.state import Key, State, Values
from sacctsync.planning.diff.values import joined, marked_differences


class Layer(NamedTuple):
    values: Values  # all of the association's
    why: str  # "" if the stage has nothing new to say


def overlay(earlier: Part, live: State, layers: Mapping[Key, Layer]) -> Part:
    """`earlier` with its changes to these associations, if any, led to the new values."""
    if not layers:
        return earlier
    replaced = {change.subject: change for change in earlier.changes if change.subject in layers}
    changes = [change for change in earlier.changes if change.subject not in layers]
    for key, layer in layers.items():
        before = replaced.get(key) or Change("modify", key, {}, "")
        fields = marked_differences(live.associations.get(key, {}), layer.values)
        if before.action == "add":
            fields = {name: (None, new) for name, (_, new) in {**before.fields, **fields}.items()}
        if fields or before.action == "add":
            changes.append(before._replace(fields=fields, why=joined(before.why, layer.why) or "its marks are renewed"))
    return replace(earlier, changes=tuple(changes))
