"""Parses what `sacctmgr -nP show` prints."""

import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from sacctsync.errors import SlurmError
from sacctsync.model import kinds
from sacctsync.model.fields import Field
from sacctsync.model.release import Version
from sacctsync.model.state import Values


def rows(text: str, width: int) -> Iterator[list[str]]:
    """Rows without free text, split into `width` parts. The last part keeps any further columns."""
    for line in text.split("\n"):
        if line:
            parts = line.split("|", width - 1)
            if len(parts) != width:
                raise _unreadable(line)
            yield parts


def fenced_format(key: str, *texts: str) -> str:
    """Columns for `fenced_rows`. Free text may hold | and newlines, so the row's key is printed after each."""
    # sacctmgr prints a column once, however often it is asked for, unless the widths differ.
    return ",".join([key, *(f"{text},{key}%{width}" for width, text in enumerate(texts, 1))])


def fenced_rows(text: str, texts: int, trailing: int = 0) -> Iterator[tuple[str, ...]]:
    """Each row's key, its free texts, and its `trailing` plain columns."""
    row = re.compile(r"([^|\n]+)" + r"\|(.*?)\|\1" * texts + r"\|([^|\n]*)" * trailing + r"\n", re.DOTALL)
    position = 0
    while position < len(text):
        match = row.match(text, position)
        if not match:
            raise _unreadable(text[position:].partition("\n")[0])
        yield match.groups()
        position = match.end()


class Columns:
    """Reads the columns of some fields into values."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self._fields = list(fields)
        self._names = list(dict.fromkeys(field.column for field in self._fields))
        self._whole = {field.column: field for field in self._fields if not field.entry}
        self.format, self.width = ",".join(self._names), len(self._names)

    def values(self, cells: Sequence[str]) -> Values:
        if len(cells) != len(self._names):
            raise _unreadable("|".join(cells))
        by_column, whole = dict(zip(self._names, cells, strict=True)), self._whole
        try:
            values: dict[str, Any] = {
                field.name: field.kind.read(by_column[column]) for column, field in whole.items() if by_column[column]
            }
        except ValueError:
            raise _unreadable("|".join(cells)) from None
        for field in self._fields:
            if field.entry and field.entry in (entries := values.get(whole[field.column].name, {})):
                values[field.name] = entries.pop(field.entry)
        return {
            field.name: value
            for field in self._fields
            if (value := values.get(field.name)) not in (None, field.default, "", (), {})
        }


def split_off_texts(fields: Mapping[str, Field], version: Version) -> tuple[Columns, list[Field]]:
    """Of the fields that this version has: the plain columns, and the free texts."""
    present = [field for field in fields.values() if field.since <= version]
    texts = [field for field in present if isinstance(field.kind, kinds.Text)]
    return Columns(field for field in present if field not in texts), texts


def texts_format(key: str, fields: Iterable[Field]) -> str:
    return fenced_format(key, *(field.column for field in fields))


def texts_by_name(text: str, fields: Sequence[Field]) -> dict[str, Values]:
    """Reads what was asked for with `texts_format`."""
    columns = Columns(fields)
    return {name_in(key): columns.values(cells) for key, *cells in fenced_rows(text, len(fields))}


def name_in(cell: str) -> str:
    return sys.intern(cell.strip().lower())


def _unreadable(line: str) -> SlurmError:
    return SlurmError(f"sacctmgr printed a row that cannot be read: {line[:200]!r}")
