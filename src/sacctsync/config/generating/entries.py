"""Sorts the entries of the accounts files into plain accounts, generators, and changes to generated accounts."""

from collections.abc import Iterator

from sacctsync.config import records
from sacctsync.config.base import Reading, check
from sacctsync.config.document import Map
from sacctsync.config.generating.expansion import Entries, parents_of
from sacctsync.config.generating.filling import filled
from sacctsync.config.generating.generator import Generator, read_generator
from sacctsync.config.generating.pattern import pattern_of
from sacctsync.config.settings import Settings
from sacctsync.config.templates import ENTRY_KEYS, layers_of, merged, without
from sacctsync.config.timing import Now
from sacctsync.config.tree import own_problems
from sacctsync.errors import Problem
from sacctsync.model.names import ROOT, checked_name, nearest


def read_entries(nodes: Map, template_nodes: Map, reading: Reading) -> Entries:
    templates, problems = _checked_templates(template_nodes, reading), reading.problems
    plain, generators, overrides = {}, {}, {}
    for name, node in nodes.items():
        if reading.skips(name):
            continue
        place, spelling = nodes.places[name], nodes.spelling(name)
        layers = layers_of(node, templates, problems) if isinstance(node, Map) else []
        if layers and "for_each" in node and not reading.skips("for_each"):
            generators[name] = read_generator(spelling, place, layers, reading)
            continue
        try:
            checked_name(spelling)
        except ValueError as error:
            lacks = f"{spelling!r} has a placeholder, but no for_each to fill it"
            problems.append(Problem(place, lacks if pattern_of(name).names else str(error)))
        record = check(records.Account, merged(layers) if layers else node, place, reading)
        if record.generated:
            overrides[name] = layers
        else:
            plain[name] = record
    for name in overrides:
        if not any(pattern_of(pattern).match(name) for pattern in generators):
            problems.append(Problem(nodes.places[name], f"generated: no entry with for_each can make {name}"))
    skipped = frozenset(filter(reading.skips, nodes))
    return Entries(plain, nodes.places, list(filter(None, generators.values())), overrides, skipped, reading)


def _checked_templates(nodes: Map, reading: Reading) -> Map:
    """Each is checked by itself too, so that one that no account uses yet cannot hide a mistake."""
    templates = Map(nodes.place)
    for name, node in nodes.items():
        usable = without(node, *ENTRY_KEYS) if isinstance(node, Map) else node
        templates.set(name, usable, nodes.places[name])
        if reading.skips(name):
            continue
        if isinstance(node, Map):
            for key in node.keys() - usable.keys():
                reading.problems.append(
                    Problem(node.places[key], f"{key}: only an account can have it, not a template")
                )
        sample = filled(usable, ()) if isinstance(usable, Map) else usable
        check(records.Account, sample, nodes.places[name], reading)
    return templates


def generator_problems(entries: Entries, settings: Settings, now: Now) -> Iterator[Problem]:
    """What would be wrong with every account of a generator, whatever fills its placeholders."""
    known = {ROOT, settings.rules.free, *entries.plain}
    for generator in entries.generators:
        yield from own_problems(str(generator), _whole_parts(generator), settings.rules, now)
        for parent, place in parents_of(generator.sample):
            others = (other for other in entries.generators if other is not generator)
            if not (parent in known or settings.ignore.account(parent) or any(g.could_make(parent) for g in others)):
                yield Problem(place, f"{generator}: its parent {parent!r} is not declared{nearest(parent, known)}")


def _whole_parts(generator: Generator) -> records.Account:
    """An allocation with placeholders lacks its amounts or its dates until they are filled."""
    sample, nothing = generator.sample, {"allocation": None}
    if not any("allocation" in use.keys for use in generator.uses):
        return sample
    overrides = {cluster: override.model_copy(update=nothing) for cluster, override in sample.overrides.items()}
    return sample.model_copy(update=nothing | overrides)
