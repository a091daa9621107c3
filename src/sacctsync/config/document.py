"""Reads YAML into mappings, lists and text that remember their lines. No value is given a type here.

PyYAML's own loaders would read 12:00:00 as 43200, 010 as 8 and no as false, and keep the last of two equal keys. Some
releases crash on deep nesting, or hang on merges of merges.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from sacctsync.errors import FileError, Place, Problem

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 32
MAX_ALIASED_VALUES = 1_000_000

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
# In the indent or after a key, as when text is copied from a web page. YAML takes it for a letter.
_NO_BREAK_SPACE = re.compile(rb"^(?:[ -]*|[^:#\n]*:)\xc2\xa0", re.MULTILINE)
_NULLS = {"~", "null", "Null", "NULL"}
_TAGS = {None, "!", *(f"tag:yaml.org,2002:{tag}" for tag in ("str", "int", "float", "bool", "map", "seq", "merge"))}


class Map(dict[str, Any]):
    """A mapping with its keys in lower case."""

    __slots__ = ("_spellings", "is_flow", "place", "places")  # an export gives several for each row

    def __init__(self, place: Place) -> None:
        self.place = place
        self.places: dict[str, Place] = {}
        self.is_flow = False  # written in braces
        self._spellings: dict[str, str] | None = None  # of the keys that were not written in lower case

    def spelling(self, key: str) -> str:
        return self._spellings.get(key, key) if self._spellings else key

    def put(self, spelling: str, value: Any, place: Place, problems: list[Problem]) -> None:
        key = sys.intern(spelling.lower())  # a name is then held once, however many mappings have it
        if key in self:
            first = self.places[key]
            where = f"line {first.line}" if first.file == place.file else first
            case = "" if self.spelling(key) == spelling else " (letter case does not count)"
            problems.append(Problem(place, f"{spelling!r} is a duplicate of {self.spelling(key)!r} at {where}{case}"))
        else:
            self.set(key, value, place, spelling)

    def set(self, key: str, value: Any, place: Place, spelling: str = "") -> None:
        """As `put`, for a key that may replace an earlier one."""
        self[key], self.places[key] = value, place
        if spelling and spelling != key:
            self._spellings = self._spellings or {}
            self._spellings[key] = spelling


class Seq(list[Any]):
    __slots__ = ("nulls", "places")

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.nulls: list[Place] = []  # of items written as null or ~, which an empty item is not


def read_document(path: Path, problems: list[Problem]) -> Map | None:
    """The file's top mapping, or None if it cannot be read. Whatever is wrong is added to `problems`."""
    file = str(path)
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise _refusal(Place(file), f"the file is larger than {MAX_BYTES >> 20} MiB; split it into a folder")
        if odd := _NO_BREAK_SPACE.search(data):
            place = Place(file, data.count(b"\n", 0, odd.start()) + 1)
            raise _refusal(place, "this line has a no-break space (U+00A0) where YAML needs a plain one")
        return _Builder(file, yaml.parse(data, _LOADER), problems).document()
    except OSError as error:
        problems.append(Problem(Place(file), f"cannot read it: {error.strerror}"))
    except FileError as error:
        problems += error.problems
    except yaml.MarkedYAMLError as error:
        problems.append(_syntax_problem(file, data, error))
    except yaml.reader.ReaderError as error:
        place = Place(file, data.count(b"\n", 0, error.position) + 1)
        problems.append(Problem(place, f"not readable as text ({error.reason}); save the file as UTF-8"))
    return None


def _syntax_problem(file: str, data: bytes, error: yaml.MarkedYAMLError) -> Problem:
    line = error.problem_mark.line if error.problem_mark else 0
    text = b"".join(data.splitlines()[line : line + 1])
    if text.lstrip(b" ").startswith(b"\t"):
        return Problem(Place(file, line + 1), "this line is indented with a tab; YAML needs spaces")
    if text.lstrip().startswith(b"```"):
        return Problem(Place(file, line + 1), "this line is a Markdown code fence, not YAML; remove it")
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return Problem(Place(file, line + 1), f"not valid YAML: {error.problem}{context}")


def _refusal(place: Place, message: str) -> FileError:
    return FileError([Problem(place, message)])


class _Builder:
    """Works on the parser's events, so that depth and aliases are counted before they can do harm."""

    def __init__(self, file: str, events: Iterator[Any], problems: list[Problem]) -> None:
        self.file, self.events, self.problems = file, events, problems
        self.anchors: dict[str, tuple[Any, int]] = {}  # the value, and how many values it holds
        self.values = self.aliased_values = 0

    def document(self) -> Map:
        found = None
        for event in self.events:
            if isinstance(event, yaml.NodeEvent) and (value := self.value(event, 1)) is not None:
                if found is not None:
                    raise _refusal(self.place(event), "a second YAML document starts here; remove the '---' above it")
                if not isinstance(value, Map):
                    raise _refusal(self.place(event), "expected a mapping of names, such as 'physics:'")
                found = value
        return Map(Place(self.file, 1)) if found is None else found

    def place(self, event: Any) -> Place:
        return Place(self.file, event.start_mark.line + 1)

    def value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event)
        if depth > MAX_DEPTH:
            raise _refusal(self.place(event), f"nested more than {MAX_DEPTH} levels deep")
        if event.tag not in _TAGS:
            raise _refusal(self.place(event), f"the tag {event.tag} means nothing here")
        before = self.values
        self.values += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if not event.style and event.value in _NULLS else event.value.strip() or None
        else:
            value = self.mapping(event, depth) if isinstance(event, yaml.MappingStartEvent) else self.sequence(depth)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def alias(self, event: Any) -> Any:
        if event.anchor not in self.anchors:
            raise _refusal(self.place(event), f"*{event.anchor} needs an anchor &{event.anchor} that ends before it")
        value, size = self.anchors[event.anchor]
        self.values += size
        self.aliased_values += size
        if self.aliased_values > MAX_ALIASED_VALUES:
            raise _refusal(self.place(event), f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        return value

    def sequence(self, depth: int) -> Seq:
        items = Seq()
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.value(event, depth + 1))
            items.places.append(self.place(event))
            if items[-1] is None and isinstance(event, yaml.ScalarEvent) and event.value in _NULLS:
                items.nulls.append(self.place(event))
        return items

    def mapping(self, start: Any, depth: int) -> Map:
        mapping = Map(self.place(start))
        mapping.is_flow = bool(start.flow_style)
        merged: list[Map] = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key, place = self.value(event, depth + 1), self.place(event)
            if isinstance(event, yaml.ScalarEvent):
                key = event.value.strip()  # a key "null" is a name
            value = self.value(next(self.events), depth + 1)
            if not isinstance(key, str):
                self.problems.append(Problem(place, "a key must be a name, not a list or a mapping"))
            elif key != "<<":
                mapping.put(key, value, place, self.problems)
            elif all(isinstance(source, Map) for source in (value if isinstance(value, Seq) else [value])):
                merged += value if isinstance(value, Seq) else [value]
            else:
                self.problems.append(Problem(place, "<< merges a mapping, or a list of mappings"))
        for source in merged:
            for key in [key for key in source if key not in mapping]:
                mapping.put(source.spelling(key), source[key], source.places[key], self.problems)
        return mapping
