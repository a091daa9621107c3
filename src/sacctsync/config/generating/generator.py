"""One `for_each` entry, checked as far as that is possible without its groups."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from sacctsync.config import records
from sacctsync.config.base import Reading, check
from sacctsync.config.document import Map
from sacctsync.config.generating.empty_amounts import with_inherited_amounts
from sacctsync.config.generating.export import read_export
from sacctsync.config.generating.filling import Row, Use, filled, misplaced, uses
from sacctsync.config.generating.pattern import Pattern, pattern_of, placeholder_name
from sacctsync.config.side_files import UnreadableError, locate
from sacctsync.config.templates import ENTRY_KEYS, merged, without
from sacctsync.errors import FileError, Place, Problem
from sacctsync.model.live import Export
from sacctsync.model.names import is_name, nearest

GROUP, USER_IN, ROW = "group", "user_in", "row"


@dataclass(frozen=True, eq=False)
class Generator:
    name: Pattern
    place: Place
    kind: str
    source: str  # the pattern of the groups, the group, or the path, as written
    layers: Sequence[Map]  # its templates, and then its own keys
    uses: Sequence[Use]
    sample: records.Account  # what it gives if every placeholder is empty
    export: Export | UnreadableError | FileError | None = None
    export_status: os.stat_result | None = None  # just before it was read

    def __str__(self) -> str:
        return self.name.text.lower()

    @cached_property
    def _varying(self) -> list[tuple[Map, bool]]:
        """Each layer, and whether it has placeholders."""
        return [(layer, any("{" in text for text in _texts(layer))) for layer in self.layers]

    @cached_property
    def delicate_uses(self) -> list[Use]:
        """Those for which a cell can be wrong although a file could have its text."""
        return [use for use in self.uses if use.key in {"users_file", "closed"} or use.is_amount]

    @cached_property
    def takes_members_from_rows(self) -> bool:
        return self.kind == ROW and any(use.key == "users" for use in self.uses)

    @cached_property
    def where(self) -> list[tuple[str, tuple[str, ...]]]:
        """Columns, each with the values that let a row count."""
        written = self.sample.for_each.where if self.sample.for_each else {}
        return [(placeholder_name(column), values) for column, values in written.items()]

    @cached_property
    def columns(self) -> dict[str, Place]:
        """Those that its export must have, each with the first place that names it."""
        columns = {use.placeholder: use.place for use in reversed(self.uses)}
        for column, _ in self.where:
            columns.setdefault(column, self.sample.place("for_each"))
        return columns

    def chooses(self, row: Row) -> bool:
        return not self.where or all(row[column].text.casefold() in values for column, values in self.where)

    @property
    def gives_earlier_names(self) -> bool:
        return any("renamed_from" in layer for layer in self.layers)

    def layers_for(self, rows: Sequence[Row]) -> list[Map]:
        layers = [filled(layer, rows) if varies else layer for layer, varies in self._varying]
        if all(cell.text for cell in rows[0].values()):  # only an empty cell inherits an amount
            return layers
        return with_inherited_amounts(layers)

    def could_make(self, account: str) -> bool:
        return self.name.regex.fullmatch(account) is not None

    def group_of(self, account: str) -> str | None:
        """The group that this account would have come from, if its name tells."""
        values = self.name.match(account)
        if values is None or self.kind == ROW:
            return None
        return self.source if self.kind == USER_IN else pattern_of(self.source).fill(lambda name: values.get(name, ""))


def _texts(node: object) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, Map):
        yield from _texts(list(node.values()))
    elif isinstance(node, list):
        for inner in node:
            yield from _texts(inner)


def read_generator(name: str, place: Place, layers: Sequence[Map], reading: Reading) -> Generator | None:
    """None if something is wrong with it, which is then among the reading's problems."""
    problems, entry = reading.problems, layers[-1]
    before = len(problems)
    layers = [without(layer, *ENTRY_KEYS, *filter(reading.skips, layer)) for layer in layers]
    problems += [problem for layer in layers for problem in misplaced(layer)]
    if len(problems) > before:
        return None
    own_keys = without(entry, *entry.keys() - set(ENTRY_KEYS))
    sample = check(records.Account, merged([*(filled(layer, ()) for layer in layers), own_keys]), place, reading)
    if sample.for_each is None:
        if len(problems) == before:
            problems.append(Problem(entry.places["for_each"], f"for_each: {records.ForEach.expected}"))
        return None
    kind, source = sample.for_each.choice
    source_place, pattern = sample.for_each.place(kind), pattern_of(name)
    used = [*uses(name, place), *(use for layer in layers for use in uses(layer, place))]
    if sample.generated:
        problems.append(Problem(entry.places["generated"], "generated: an entry with for_each cannot have it"))
    if not pattern.names:
        problems.append(Problem(place, f'{name!r} has for_each, so its name needs a placeholder, as in "proj-{{id}}"'))
    elif not is_name(pattern.fill(lambda _: "a") or ""):
        problems.append(Problem(place, f"{name!r} can give no name that sacctmgr can carry"))
    if kind == USER_IN:
        problems += _unknown(used, ["user"])
    elif kind == GROUP and (not pattern_of(source).names or pattern_of(source).is_ambiguous):
        cause = 'needs placeholders, each once and with text between them, as in "hpc-{dept}-{id}"'
        problems.append(Problem(source_place, f"group: {source!r} {cause}"))
    elif kind == GROUP:
        problems += _unknown(used, pattern_of(source).names)
    generator = Generator(pattern, place, kind, source, layers, used, sample)
    if kind == ROW and used:
        try:
            generator = _with_export(generator, locate(source, source_place, reading.repository))
        except ValueError as error:
            problems.append(Problem(source_place, f"row: {error}"))
    return generator if len(problems) == before else None


def _unknown(used: Sequence[Use], known: Collection[str]) -> Iterator[Problem]:
    for use in used:
        if use.placeholder not in known:
            hint = nearest(use.placeholder, known) or f"; this for_each fills {', '.join(f'{{{n}}}' for n in known)}"
            yield Problem(use.place, f"unknown placeholder {{{use.placeholder}}}{hint}")


def _with_export(generator: Generator, path: Path) -> Generator:
    """Whatever is wrong with an export holds its own accounts, and not the site."""
    with suppress(OSError):  # reading it gives the cause
        generator = replace(generator, export_status=path.stat())
    try:
        export = read_export(path, generator.columns)
    except (UnreadableError, FileError) as error:
        return replace(generator, export=error)
    return replace(generator, export=export)
