"""What a generator makes its accounts from: for each group, member or row, the values of the placeholders."""

import re
from collections.abc import Collection, Iterator
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from sacctsync.config.generating.filling import Cell, Row
from sacctsync.config.generating.generator import GROUP, USER_IN, Generator
from sacctsync.config.generating.pattern import pattern_of
from sacctsync.config.settings import Settings
from sacctsync.config.side_files import UnreadableError
from sacctsync.errors import Problem
from sacctsync.model.live import Export, Groups

_DATE_KEYS = {"from", "until", "date"}
_NO_DATE = {"none", "null"}  # as a portal prints an empty value
_NO_END = re.compile(r"n/a|9999-12-31([T ].+)?|(31[./]12|12/31)[./]9999( .+)?", re.IGNORECASE)
_AS_A_FLOAT = re.compile(r"-?[0-9]+\.00?|[0-9](\.[0-9]+)?[eE]\+[0-9]{1,2}")  # 1200.0 from pandas, 1e+05 from R


class SourceFailedError(Exception):
    """It is unknown which accounts a generator should make."""


class Item(NamedTuple):
    row: Row
    label: str  # such as "group hpc-proj-42", or a row's file and line
    member: str = ""  # the group or the user that the account has by default
    fault: Problem | None = None  # why the group's members are unknown, or the row is misshapen
    may_be_sums: bool = False
    sure: Collection[str] = ()  # in a misshapen row, the placeholders that still have their own cells
    may_name_anyone: bool = False  # its cells do not show all the members of a misshapen row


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
            fault = Problem(generator.place, groups.failures[group]) if group in groups.failures else None
            yield Item(row, f"group {group}", group, fault)


def _members(generator: Generator, groups: Groups, settings: Settings) -> Iterator[Item]:
    needed = [generator.source, *filter(None, [settings.require_group])]
    for group in needed:
        if group not in groups.members:
            raise SourceFailedError(f"group {group}: {groups.failures.get(group, 'not looked up')}")
    admitted = {user.lower() for user in groups.members[needed[-1]]}
    for user in sorted(groups.members[generator.source]):
        if user.lower() in admitted and not settings.ignore.user(user.lower()):
            yield Item({"user": Cell(user)}, f"user {user} in group {generator.source}", user)


def why_cut(export: Export, checked: Export) -> str:
    """Why an export may be half written. `checked` has what the cluster's host knows of that file."""
    if checked.is_changing and checked.rows == export.rows:
        return f"{export.file} is still being written"
    if checked.line_break_record and not export.ends_in_a_line_break:
        return (
            f"{export.file} ended in a line break when it was last applied, and now does not, so it may be cut short; "
            f"if it is whole, add the line break or delete {checked.line_break_record}"
        )
    return ""


def _whole_export(generator: Generator, groups: Groups) -> Export:
    """A snapshot's copy stands in for an export that is not kept with the files."""
    export, checked = generator.export, groups.exports.get(str(generator))
    is_absent = isinstance(export, UnreadableError) and export.is_absent
    if checked and (is_absent or Path(generator.source).is_absolute()):
        export = checked
    if not isinstance(export, Export):
        raise SourceFailedError("; ".join(str(export).splitlines()))
    if checked and (cause := why_cut(export, checked)):
        raise SourceFailedError(cause)
    if lacking := sorted(generator.columns.keys() - export.columns.keys()):
        raise SourceFailedError(f"{generator.source}: its column {lacking[0]!r} is not in the snapshot")
    return export


def _rows(generator: Generator, groups: Groups) -> Iterator[Item]:
    export = _whole_export(generator, groups)
    dates = {use.placeholder for use in generator.uses if use.key in _DATE_KEYS}
    ends = {use.placeholder for use in generator.uses if use.key == "until"}
    numbers = {use.placeholder for use in generator.uses if use.is_number} - set(generator.name.names)
    for line, texts in export.rows:
        row = {}
        for (name, column), text in zip(export.columns.items(), texts, strict=True):
            place = export.place(line, column)
            if (name in dates and text.lower() in _NO_DATE) or (name in ends and _NO_END.fullmatch(text)):
                row[name] = Cell("", place)
            elif name in numbers and _AS_A_FLOAT.fullmatch(text):
                row[name] = Cell(f"{Decimal(text).normalize():f}", place)
            else:
                row[name] = Cell(text, place)
        item = Item(row, str(export.place(line)), may_be_sums=line == export.sums_line)
        if line in export.misshapen:  # `where` cannot judge it
            yield _with_fault(item, export, line)
        elif generator.chooses(row):
            yield item


def _with_fault(item: Item, export: Export, line: int) -> Item:
    column, words = export.misshapen[line]
    item = item._replace(fault=Problem(export.place(line, column), words))
    if export.places:  # in JSON, the cell that is wrong is empty and the others are right
        return item._replace(sure=[name for name, cell in item.row.items() if cell.text], may_name_anyone=True)
    if column > 1:  # it has too many cells, so only the first is sure to stand in its column
        return item._replace(sure=[name for name, at in export.columns.items() if at == 1], may_name_anyone=True)
    return item
