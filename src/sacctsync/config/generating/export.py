"""Reads an export: a CSV file as spreadsheets and portals save it, or JSON."""

import csv
import io
import operator
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sacctsync.config.generating.json_export import read_json_export
from sacctsync.config.generating.pattern import placeholder_name
from sacctsync.config.side_files import UnreadableError, read_text
from sacctsync.errors import FileError, Place, Problem
from sacctsync.model.live import Export
from sacctsync.model.names import counted, nearest

MAX_BYTES = 32 * 2**20
MAX_ROWS = 500_000
_HEADER_WITHIN = 20  # rows that are not blank
_DELIMITERS = ",;\t"
_STARTS_AS_JSON = re.compile(r'\s*(\[\s*[{\]]|\{\s*["}])')
_SUM_WORDS = {"total", "totals", "grand total", "sum"}  # that start a spreadsheet's last row


class _Header(NamedTuple):
    delimiter: str
    line: int
    names: list[str]

    @property
    def width(self) -> int:
        return max(at for at, name in enumerate(self.names, start=1) if name)


def read_export(path: Path, needed: Mapping[str, Place]) -> Export:
    """The columns that these placeholders name.

    Raises UnreadableError if the file may be unfinished, and FileError if it is wrong.
    """
    file = str(path)
    try:
        text = read_text(path, MAX_BYTES)
    except ValueError as error:
        raise FileError([Problem(Place(file), str(error).replace(file, "the file", 1))]) from None
    if not text.strip():
        raise UnreadableError(Place(file), "it is empty", is_absent=True)
    if path.suffix.lower() == ".json" or _STARTS_AS_JSON.match(text):
        return read_json_export(file, text, needed, MAX_ROWS)
    return _read_csv(file, text, needed)


def _read_csv(file: str, text: str, needed: Mapping[str, Place]) -> Export:
    header = _find_header(file, text, needed)
    rows = list(islice(((n, row) for n, row in _rows(file, text, header.delimiter) if n > header.line), MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise FileError([Problem(Place(file, rows[-1][0]), f"the file has more than {MAX_ROWS:,} rows")])
    if not rows:
        raise UnreadableError(Place(file, header.line), "no row follows the header", is_absent=True)
    if problems := [*_column_problems(file, header, needed)]:
        raise FileError(problems)
    (last_line, last), is_ended = rows[-1], text.rstrip(" \t").endswith(("\n", "\r"))
    is_sums = next(filter(None, map(str.strip, last))).lower().rstrip(":") in _SUM_WORDS
    # Some programs leave out the empty cells at the end of every row.
    usual = min([len(header.names), *[len(row) for _, row in rows[:-1]]])
    if len(last) < usual and not is_ended and not is_sums:
        cause = f"it is cut short: the last row has {len(last)} of {len(header.names)} cells"
        raise UnreadableError(Place(file, last_line), cause)
    columns = {name: header.names.index(name) for name in needed}
    kept, misshapen = [], {}
    for line, row in rows:
        cells = tuple([row[at].strip() if at < len(row) else "" for at in columns.values()])
        if not _is_header(cells, columns):
            kept.append((line, cells))
            if fault := _fault_of_shape(header, row, cells):
                misshapen[line] = fault
    positions = {name: at + 1 for name, at in columns.items()}
    return Export(file, positions, tuple(kept), is_ended, last_line if is_sums else 0, misshapen)


def _is_header(row: tuple[str, ...], columns: Mapping[str, int]) -> bool:
    """Where exports were joined, the header comes again."""
    return all(map(operator.eq, map(placeholder_name, row), columns))


def _rows(file: str, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not blank, with the line that it starts on."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for row in reader:
            if "".join(row).strip():
                yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        is_cut = "end of data" in str(error)
        cause = "it is cut short, or a quote on this line is not closed" if is_cut else f"this is not CSV: {error}"
        raise UnreadableError(Place(file, line), cause) from None


def _find_header(file: str, text: str, needed: Mapping[str, Place]) -> _Header:
    """Of the first rows, read with each delimiter: the one with most of the needed names, and then the widest."""
    found: list[_Header] = []
    for delimiter in _DELIMITERS:
        with suppress(UnreadableError):  # under another delimiter, quotes stand in odd places
            for line, row in islice(_rows(file, text, delimiter), _HEADER_WITHIN):
                found.append(_Header(delimiter, line, [placeholder_name(cell) for cell in row]))
    if not found:
        raise UnreadableError(Place(file, 1), "it has no header, or a quote in the header is not closed")
    return max(found, key=lambda header: (len(needed.keys() & set(header.names)), sum(map(bool, header.names))))


def _column_problems(file: str, header: _Header, needed: Mapping[str, Place]) -> Iterator[Problem]:
    for name, place in needed.items():
        if name not in header.names:
            hint = nearest(name, header.names) or f"; it has {', '.join(filter(None, header.names))[:200]}"
            yield Problem(place, f"unknown placeholder {{{name}}}: {file}:{header.line} has no such column{hint}")
        elif header.names.count(name) > 1:
            second = header.names.index(name, header.names.index(name) + 1)
            yield Problem(Place(file, header.line, second + 1), f"there are two columns {name!r}")


def _fault_of_shape(header: _Header, row: list[str], used: tuple[str, ...]) -> tuple[int, str] | None:
    """The column, and what is wrong. Spreadsheets leave out empty cells at the end of a row, or add some."""
    if "".join(row[len(header.names) :]).strip():
        cure = f"put quotes around a cell that holds {header.delimiter!r}"
        return header.width + 1, f"this row has more cells than the header; {cure}"
    if len(row) == 1 < header.width:
        return 1, f"this line is no row of {counted(header.width, 'cell')}: {row[0][:80]!r}"
    if not any(used) and sum(bool(cell.strip()) for cell in row) > 1:  # a single cell is a note
        return 1, "this row has nothing in the columns that give an account its name"
    return None
