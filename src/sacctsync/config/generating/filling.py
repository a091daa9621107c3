"""Fills the placeholders in an entry's values. A filled value has its cell as its place, for errors and `show`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from sacctsync.config.document import Map, Seq
from sacctsync.config.generating.pattern import Pattern, pattern_of
from sacctsync.config.records import is_unlimited
from sacctsync.errors import Place, Problem
from sacctsync.model import kinds
from sacctsync.model.fields import TABLE
from sacctsync.model.money import is_granted

_TRES = {key: f.kind for f in TABLE if isinstance(f.kind, kinds.Tres) for key in (f.name, *f.aliases)}
_COUNTS = {key for f in TABLE if isinstance(f.kind, kinds.Count) for key in (f.name, *f.aliases)}
_MEMBER_LISTS = {"users", "groups"}
_LISTS = {*_MEMBER_LISTS, "coordinators", "clusters", "partitions", "contact", "wckeys", *_TRES}
_LISTS |= {key for f in TABLE if isinstance(f.kind, kinds.Names) for key in (f.name, *f.aliases)}
_BETWEEN_ITEMS = re.compile(r"[,;\r\n]")


class Cell(NamedTuple):
    text: str
    place: Place | None = None  # in an export; None for a part of a name


Row = Mapping[str, Cell]  # by placeholder


class Use(NamedTuple):
    placeholder: str
    place: Place
    keys: tuple[str, ...]  # that lead to the value; none for the account's name

    @property
    def key(self) -> str:
        return self.keys[-1] if self.keys else ""

    @property
    def names_members(self) -> bool:
        return self.key in _MEMBER_LISTS

    @property
    def is_amount(self) -> bool:
        return self.key in _TRES or is_granted(self.key)

    @property
    def is_number(self) -> bool:
        return self.is_amount or self.key in _COUNTS


def uses(node: Any, place: Place, keys: tuple[str, ...] = ()) -> Iterator[Use]:
    if isinstance(node, str):
        yield from (Use(name, place, keys) for name in pattern_of(node).names)
    elif isinstance(node, Seq):
        for item, where in zip(node, node.places, strict=True):
            yield from uses(item, where, keys)
    elif isinstance(node, Map):
        for key, value in node.items():
            yield from uses(value, node.places[key], (*keys, key))


def misplaced(node: Any, key: str = "") -> Iterator[Problem]:
    """Placeholders that stand as keys. YAML reads `users: {members}` as a mapping with the key `members`."""
    if isinstance(node, Seq):
        for item in node:
            yield from misplaced(item, key)
    if not isinstance(node, Map):
        return
    if key and node.is_flow and len(node) == 1 and None in node.values():
        written = "{" + node.spelling(next(iter(node))) + "}"
        yield Problem(node.place, f'{key}: YAML reads {written} as a mapping; write a placeholder as "{written}"')
    for inner, value in node.items():
        if pattern_of(inner).names:
            yield Problem(node.places[inner], f"{inner!r} is a key, and placeholders are filled only in values")
        yield from misplaced(value, inner)


def filled(node: Map, rows: Sequence[Row]) -> Map:
    """Lists of members are filled from all the rows, and the rest from the first. Without rows, as by empty cells."""
    result = Map(node.place)
    for key, written in node.items():
        value, place = _value(written, node.places[key], key, rows)
        # Without rows an empty key is kept, so that its spelling is checked. An amount cannot be empty.
        if value is not None or written is None or not (rows or is_granted(key)):
            result.set(key, value, place, node.spelling(key))
    return result


def _value(node: Any, place: Place, key: str, rows: Sequence[Row]) -> tuple[Any, Place]:
    if isinstance(node, str) and "{" in node:
        return _filled_text(node, place, key, rows)
    if isinstance(node, Map):
        mapping = filled(node, rows)
        has_lost_keys = len(mapping) < len(node)
        if has_lost_keys and key in {"allocation", "grants"} and rows:
            _keep_empty_amounts(node, mapping, rows[0])
        return _amounts(mapping, place, _TRES[key]) if key in _TRES and node else (mapping, place)
    if node and isinstance(node, Seq):
        return _items(list(zip(node, node.places, strict=True)), place, key, rows)
    return node, place


def _filled_text(written: str, place: Place, key: str, rows: Sequence[Row]) -> tuple[Any, Place]:
    if key in _LISTS:  # split before it is filled, so that a comma in a value starts no further item
        return _items(_split(written, place), place, key, rows)
    pattern = pattern_of(written)
    if rows and kinds.is_tres(key) and len(pattern.names) == 1 and is_unlimited(rows[0][pattern.names[0]].text):
        pattern = pattern_of("{" + pattern.names[0] + "}")  # without the unit of "{hours}h"
    text, where = _text(pattern, place, rows[0] if rows else {})
    return text, place if key == "users_file" else where  # its path starts from the file that names it


@lru_cache(maxsize=256)
def _split(written: str, place: Place) -> Sequence[tuple[str, Place]]:
    return [(item, place) for item in kinds.listed(written)]


def _keep_empty_amounts(written: Map, allocation: Map, row: Row) -> None:
    """Left out, such an amount would be unlimited."""
    for tres in filter(is_granted, written):
        for use in uses(written[tres], written.places[tres]):
            if not (cell := row[use.placeholder]).text:
                allocation.set(tres, None, cell.place or use.place)


def _text(pattern: Pattern, place: Place, row: Row) -> tuple[str | None, Place]:
    """With the place of its first cell. None if a cell is empty."""
    if not pattern.names:
        return pattern.fill(lambda _: ""), place
    if not row:
        return None, place
    text, where = row[pattern.names[0]]
    filling = text if pattern.is_one_placeholder else pattern.fill(lambda name: row[name].text)
    if not filling:
        return None, place
    return filling, where or place


def _items(written: Sequence[tuple[Any, Place]], place: Place, key: str, rows: Sequence[Row]) -> tuple[Any, Place]:
    items, first_cell = Seq(), None
    seen = {name for item, _ in written if isinstance(item, Map) for name in item}
    for item, where in written:
        if not isinstance(item, str):
            if key in _MEMBER_LISTS or not _is_left_empty(item, where, rows):
                items.append(_value(item, where, key if key == "grants" else "", rows)[0])
                items.places.append(where)
            continue
        for row in (rows if key in _MEMBER_LISTS else rows[:1]) or [{}]:
            texts, origin = _texts(pattern_of(item), where, row)
            for text in texts:
                if (name := text.lower()) not in seen:
                    seen.add(name)
                    items.append(text)
                    items.places.append(origin)
                    if origin.column:
                        first_cell = first_cell or origin
    if key in _TRES and len(items) == 1 and isinstance(items[0], str) and "," not in items[0]:
        return items[0], first_cell or place  # it may be `unlimited`
    return items or None, first_cell or place


def _texts(pattern: Pattern, place: Place, row: Row) -> tuple[Iterator[str], Place]:
    """Only a cell that is a whole item can hold several."""
    text, origin = _text(pattern, place, row)
    parts = _BETWEEN_ITEMS.split(text) if text and origin.column and pattern.is_one_placeholder else [text or ""]
    return filter(None, map(str.strip, parts)), origin


def _is_left_empty(item: Any, place: Place, rows: Sequence[Row]) -> bool:
    """An item of `temporary`, `grants` or `extra` whose cells are all empty."""
    used = [use.placeholder for use in uses(item, place)]
    return bool(used) and not (rows and any(rows[0][name].text for name in used))


def _amounts(amounts: Map, place: Place, kind: kinds.Tres) -> tuple[Map | None, Place]:
    """TRES are checked as one value, so that gets the place of the cell that is wrong, if one is."""
    cells = {tres: where for tres, where in amounts.places.items() if where.column}
    if len(cells) > 1:
        for tres, where in cells.items():
            try:
                kind.entries({tres: amounts[tres]})
            except ValueError:
                return amounts, where
    return amounts if any(amounts.values()) else None, next(iter(cells.values()), place)
