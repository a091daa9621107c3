"""Lays an account's own keys over those of its templates. Every value keeps the line that it came from."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sacctsync.config import records
from sacctsync.config.document import Map, Seq
from sacctsync.errors import Problem
from sacctsync.model import kinds
from sacctsync.model.money import is_granted
from sacctsync.model.names import nearest

ENTRY_KEYS = ("template", "for_each", "generated")  # they say what kind of entry it is, not what the account has
_TERMS = records.Grant.keys()
_ACCOUNT_KEYS = frozenset(records.Account.keys())


def layers_of(entry: Map, templates: Map, problems: list[Problem]) -> list[Map]:
    """The entry's templates and then the entry itself, so that a later layer wins."""
    layers = []
    for name in _named_templates(entry):
        if name not in templates:
            hint = nearest(name, templates) if templates else "; the setting 'templates' names their file"
            problems.append(Problem(entry.places["template"], f"template: there is no template {name!r}{hint}"))
        elif isinstance(templates[name], Map):
            layers.append(templates[name])
    return [*layers, entry]


def _named_templates(entry: Map) -> Iterator[str]:
    with suppress(ValueError):  # the account's own check reports it
        yield from map(str.lower, kinds.listed(entry.get("template") or []))


def without(node: Map, *keys: str) -> Map:
    rest = Map(node.place)
    for key in node:
        if key not in keys:
            rest.set(key, node[key], node.places[key], node.spelling(key))
    return rest


def merged(layers: Sequence[Map]) -> Map:
    """A key that is set replaces the one below it, unless the two merge."""
    if len(layers) == 1:
        return layers[0]
    result, aliases = Map(layers[-1].place), records.Account.aliases
    for layer in layers:
        for written, value in layer.items():
            key = aliases.get(written, written)
            if key in layer:  # a layer with both spellings keeps both, for the check to report
                key = written
            below = result.get(key)
            if key == "allocation" and isinstance(value, Map) and isinstance(below, Map):
                result.set(key, _merged_allocation(below, value), layer.places[written])
            elif isinstance(value, Map) and isinstance(below, Map) and _merges(key):
                result.set(key, merged([below, value]), layer.places[written])
            elif value is not None or below is None:
                result.set(key, value, layer.places[written])
    return result


def _merges(key: str) -> bool:
    """`members` and cluster overrides do."""
    return key == "members" or key not in _ACCOUNT_KEYS


def _merged_allocation(below: Map, above: Map) -> Map:
    """One that names an amount replaces the terms below it. Lists of grants add up, unless it has `grants: []`."""
    if not has_amounts(above):
        result = merged([below, above])
    elif below.get("grants"):
        result = merged([without(below, *filter(is_granted, below), *_TERMS), above])
    else:
        result = without(above)
    inherited, own = below.get("grants"), above.get("grants")
    if isinstance(inherited, Seq) and isinstance(own, Seq) and own:
        grants = Seq()
        grants += [*inherited, *own]
        grants.places += [*inherited.places, *own.places]
        result.set("grants", grants, above.places["grants"])
    return _with_extras_of_both(result, below, above)


def _with_extras_of_both(result: Map, below: Map, above: Map) -> Map:
    """Unless the one above has `extra: []`."""
    inherited, own = below.get("extra"), above.get("extra")
    if not isinstance(inherited, Seq) or own == [] or not isinstance(own, Seq | None):
        return result
    not_granted = _granted(below) - _granted(result)
    extras = Seq()
    for extra, place in zip(inherited, inherited.places, strict=True):
        is_copied = own is not None and extra in own
        kept = without(extra, *not_granted) if isinstance(extra, Map) else extra
        is_emptied = kept != extra and not has_amounts(kept)
        if not (is_copied or is_emptied):
            extras.append(kept)
            extras.places.append(place)
    if own:
        extras += own
        extras.places += own.places
    result.set("extra", extras, above.places.get("extra", below.places["extra"]))
    return result


def _granted(allocation: Map) -> set[str]:
    grants = [grant for grant in allocation.get("grants") or () if isinstance(grant, Map)]
    return {key for grant in (allocation, *grants) for key in grant if is_granted(key)}


def has_amounts(allocation: Map) -> bool:
    return any(map(is_granted, allocation))
