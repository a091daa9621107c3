"""An allocation's amount whose cell is empty is the template's. Without one it stays empty, which is an error."""

from collections.abc import Sequence

from sacctsync.config.document import Map
from sacctsync.config.templates import merged, without
from sacctsync.errors import Place
from sacctsync.model.money import is_granted


def with_inherited_amounts(layers: Sequence[Map]) -> list[Map]:
    result: list[Map] = []
    for written in layers:
        layer = _inheriting(written, result)
        for key, value in written.items():
            if isinstance(value, Map) and _empty_amounts(value):  # the override for a cluster
                overrides = [lower[key] for lower in result if isinstance(lower.get(key), Map)]
                layer = _with(layer, key, _inheriting(value, overrides, account=[*result, layer]))
        result.append(layer)
    return result


def _inheriting(layer: Map, below: Sequence[Map], account: Sequence[Map] = ()) -> Map:
    if not (empty := _empty_amounts(layer)):
        return layer
    own, template = layer["allocation"], _allocation_of(below)
    if empty == set(filter(is_granted, own)) and empty <= template.keys():
        return _with(layer, "allocation", without(own, *empty))  # so its other keys are merged into the template's
    source = template or _allocation_of(account)
    completed = without(own)
    for tres in empty:
        if source.get(tres):
            completed.set(tres, source[tres], source.places[tres])
    return _with(layer, "allocation", completed)


def _empty_amounts(layer: Map) -> set[str]:
    allocation = layer.get("allocation")
    if not isinstance(allocation, Map):
        return set()
    return {key for key, amount in allocation.items() if amount is None and is_granted(key)}


def _allocation_of(layers: Sequence[Map]) -> Map:
    found = merged(layers).get("allocation") if layers else None
    return found if isinstance(found, Map) else Map(Place(""))


def _with(node: Map, key: str, value: Map) -> Map:
    """A copy, since the layers without placeholders are shared."""
    copy = without(node)
    copy[key] = value
    return copy
