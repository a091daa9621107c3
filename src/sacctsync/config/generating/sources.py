"""What a generator makes its accounts from: for each group, member or row, the values of the placeholders."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sacctsync.config.generating.filling import Cell, Row
from sacctsync.config.generating.generator import GROUP, USER_IN, Generator
from sacctsync.config.generating.pattern import pattern_of
from sacctsync.config.settings import Settings
from sacctsync.errors import Place
from sacctsync.model.live import Export, Groups


class SourceFailedError(Exception):
    """It is unknown which accounts a generator should make."""


class Item(NamedTuple):
    row: Row
    label: str  # such as "group hpc-proj-42", or a row's file and line
    member: str = ""  # the group or the user that the account has by default
    failure: str = ""  # why the group's members are unknown


class Unfinished(NamedTuple):
    cause: str
    last_row: Place


def items_of(generator: Generator, groups: Groups, settings: Settings) -> Iterator[Item]:
    if generator.kind == GROUP:
        return _groups(generator, groups)
    return _members(generator, groups, settings) if generator.kind == USER_IN else _rows(generator, groups)


def _groups(generator: Generator, groups: Groups) -> Iterator[Item]:
    if groups.search_failure:
        raise SourceFailedError(f"the groups {generator.source} cannot be looked for: {groups.search_failure}")
    pattern = pattern_of(generator.source)
    for group in sorted({*groups.members, *groups.failures}):
        if values := pattern.match(group):
            row = {name: Cell(text) for name, text in values.items()}
            yield Item(row, f"group {group}", group, failure=groups.failures.get(group, ""))


def _members(generator: Generator, groups: Groups, settings: Settings) -> Iterator[Item]:
    needed = [generator.source, *filter(None, [settings.require_group])]
    for group in needed:
        if group not in groups.members:
            raise SourceFailedError(f"group {group}: {groups.failures.get(group, 'not looked up')}")
    admitted = {user.lower() for user in groups.members[needed[-1]]}
    for user in sorted(groups.members[generator.source]):
        if user.lower() in admitted and not settings.ignore.user(user.lower()):
            yield Item({"user": Cell(user)}, f"user {user} in group {generator.source}", user)


def export_of(generator: Generator, groups: Groups) -> Export | Exception | None:
    """A snapshot's copy stands in for an export that is not kept with the files."""
    is_kept = isinstance(generator.export, Export) and not Path(generator.source).is_absolute()
    return generator.export if is_kept else groups.exports.get(str(generator), generator.export)


def unfinished_end(generator: Generator, groups: Groups) -> Unfinished | None:
    """A file that is cut inside the last cell of a row differs from a whole one only by its missing line break."""
    export = export_of(generator, groups)
    if not isinstance(export, Export) or export.ends_in_a_line_break:
        return None
    cause = f"{export.file} does not end in a line break, so it may be cut short; if it is whole, add one"
    return Unfinished(cause, Place(export.file, export.rows[-1][0] if export.rows else 1))


def _rows(generator: Generator, groups: Groups) -> Iterator[Item]:
    export = export_of(generator, groups)
    if not isinstance(export, Export):
        raise SourceFailedError(str(export))
    if lacking := sorted({use.placeholder for use in generator.uses} - export.columns.keys()):
        raise SourceFailedError(f"{generator.source}: its column {lacking[0]!r} is not in the snapshot")
    for line, texts in export.rows:
        cells = zip(export.columns.items(), texts, strict=True)
        row = {name: Cell(text, Place(export.file, line, column)) for (name, column), text in cells}
        yield Item(row, f"{export.file}:{line}")
