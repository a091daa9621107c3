"""Reads a JSON list of objects, or an object of them, as rows. `json` tells no places, so two levels are walked."""

import json
import re
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from sacctsync.config.document import MAX_DEPTH
from sacctsync.config.generating.pattern import placeholder_name
from sacctsync.config.side_files import UnreadableError
from sacctsync.errors import FileError, Place, Problem
from sacctsync.model.live import Export
from sacctsync.model.names import nearest

KEY = "key"  # in an object of objects, the placeholder for each one's name

_GAP = re.compile(r"[\s,:]*")
_NO_TEXT = re.compile("[\0\ud800-\udfff]")
_MOST_DIGITS = 30  # 1e999999999 is not written out


class _Member(NamedTuple):
    key: str | None  # None in a list
    value: Any
    start: int


def _fraction(written: str) -> str:
    """A JSON number has no thousands separator, so 1.125 gets a fourth decimal and is not taken for 1125."""
    if len(written.lower().partition("e")[2]) > 3 or len(written) > _MOST_DIGITS:
        return written
    text = f"{Decimal(written).normalize():f}"
    if len(text.partition(".")[2]) == 3:
        return text + "0"
    return text


def _constant(written: str) -> str | None:
    return None if written == "NaN" else written  # pandas writes an empty value so


_DECODER = json.JSONDecoder(parse_int=str, parse_float=_fraction, parse_constant=_constant)


def read_json_export(file: str, text: str, needed: Mapping[str, Place], most_rows: int) -> Export:
    start = _checked_start(file, text, most_rows)
    lines, seen = _Lines(text), set[str]()
    rows, places, misshapen = [], {}, {}
    for number, row in enumerate(_members(text, start), start=1):
        found = _by_placeholder(text, row)
        seen.update(found)
        cells, starts = [], [row.start]
        if not isinstance(row.value, dict):
            misshapen[number] = 0, "expected an object, in braces"
        for column, name in enumerate(needed, start=1):
            members = found.get(name, [_Member(name, None, row.start)])
            starts.append(members[-1].start)
            try:
                cells.append(_cell(members))
            except ValueError as error:
                cells.append("")
                misshapen.setdefault(number, (column, f"{name}: {error}"))
        rows.append((number, tuple(cells)))
        places[number] = lines.places(starts)
    if problems := [*_unknown_keys(file, needed, seen)]:
        raise FileError(problems)
    columns = {name: column for column, name in enumerate(needed, start=1)}
    return Export(file, columns, tuple(rows), misshapen=misshapen, places=places)


def _checked_start(file: str, text: str, most_rows: int) -> int:
    """Where the list or the object starts. Once it is known to be JSON, the walk needs no checks."""
    too_deep = FileError([Problem(Place(file), f"nested more than {MAX_DEPTH} levels deep")])
    try:
        document = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = f"it is cut short, or is not JSON: {error.msg.removesuffix(' at').removesuffix(' starting').lower()}"
        raise UnreadableError(Place(file, error.lineno, error.colno), cause) from None
    except RecursionError:
        raise too_deep from None
    if not _fits(document, MAX_DEPTH):
        raise too_deep
    if document in ([], {}):
        raise UnreadableError(Place(file), "it has no row", is_absent=True)
    if not any(isinstance(row, dict) for row in _inner(document)):
        raise FileError([Problem(Place(file), "expected a list of objects, or an object of objects")])
    if len(document) > most_rows:
        raise FileError([Problem(Place(file), f"the file has more than {most_rows:,} rows")])
    return len(text) - len(text.lstrip())


def _inner(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _fits(value: Any, levels: int) -> bool:
    return levels > 0 and all(_fits(inner, levels - 1) for inner in _inner(value) if isinstance(inner, dict | list))


def _members(text: str, start: int) -> Iterator[_Member]:
    """Of the list or the object that starts there, with each of two equal keys."""
    at = _after_gap(text, start + 1)
    while text[at] not in "]}":
        key = None
        if text[start] == "{":
            key, at = _DECODER.raw_decode(text, at)
            at = _after_gap(text, at)
        value, end = _DECODER.raw_decode(text, at)
        yield _Member(key, value, at)
        at = _after_gap(text, end)


def _after_gap(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _by_placeholder(text: str, row: _Member) -> dict[str, list[_Member]]:
    found: dict[str, list[_Member]] = {}
    if isinstance(row.value, dict):
        for member in _members(text, row.start):
            found.setdefault(placeholder_name(str(member.key)), []).append(member)
    if row.key is not None:
        found.setdefault(KEY, [_Member(KEY, row.key, row.start)])
    return found


def _cell(members: list[_Member]) -> str:
    if len(members) > 1:
        raise ValueError("the object has this key twice")
    value = members[0].value
    items = value if isinstance(value, list) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise ValueError("expected text, a number or a list of them")
    text = ", ".join(json.dumps(item) if isinstance(item, bool) else item for item in items if item is not None)
    if _NO_TEXT.search(text):
        raise ValueError("it has an escape that stands for no character")
    return text.strip()


def _unknown_keys(file: str, needed: Mapping[str, Place], seen: set[str]) -> Iterator[Problem]:
    for name, place in needed.items():
        if name not in seen:
            known = sorted(key for key in seen if key.isprintable())
            hint = nearest(name, known) or f"; they have {', '.join(known)[:200]}"
            yield Problem(place, f"no object in {file} has the key {name!r}{hint}")


class _Lines:
    """Turns offsets into lines and columns, in one pass over the text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._counted, self._line, self._line_start = 0, 1, 0

    def places(self, offsets: list[int]) -> tuple[tuple[int, int], ...]:
        """None of them may lie before one of an earlier call."""
        found = {}
        for offset in sorted(offsets):
            if breaks := self._text.count("\n", self._counted, offset):
                self._line += breaks
                self._line_start = self._text.rindex("\n", self._counted, offset) + 1
            self._counted = offset
            found[offset] = self._line, offset - self._line_start + 1
        return tuple(found[offset] for offset in offsets)
