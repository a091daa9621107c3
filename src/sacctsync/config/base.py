"""Building blocks for the models of the files. Every scalar arrives as text."""

import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import ErrorDetails

from sacctsync.config.dates import Order, When, parse_when
from sacctsync.config.document import Map, Seq
from sacctsync.errors import Place, Problem
from sacctsync.model import kinds, units
from sacctsync.model.names import checked_name, is_name, nearest, one_slip_from


@dataclass
class Reading:
    """What the models know and report while a site's files are checked."""

    folder: Path = Path()
    ignore_keys: frozenset[str] = frozenset()
    clusters: frozenset[str] = frozenset()  # keys known to be clusters, so that an empty override is no mistake
    listed_clusters: frozenset[str] = frozenset()  # those in a `clusters` key, of the settings or of an account
    problems: list[Problem] = field(default_factory=list)
    date_order: Order | None = None
    price_lists: frozenset[str] = frozenset()
    repository: Path | None = None  # the files that were fetched from git
    blank_files: list[Path] = field(default_factory=list)  # with no YAML document, not even {}
    users_files: dict[Path, Any] = field(default_factory=dict)  # each is read once, however many accounts name it

    def skips(self, key: str) -> bool:
        return key.startswith("x-") or key in self.ignore_keys


class Model(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    aliases: ClassVar[Mapping[str, str]] = {}
    keyed_lists: ClassVar[tuple[str, ...]] = ()  # keys that take a list of names, or a mapping from them
    mapping_keys: ClassVar[frozenset[str]] = frozenset()  # keys that, mistyped, would look like an override

    written: SkipJsonSchema[Any] = Field(default=None, repr=False, exclude=True)

    def place(self, key: str = "") -> Place:
        """Where a key, or else the mapping itself, stands in its file."""
        written: Map | None = self.written
        if written is None:
            return Place("")
        return written.places.get(key, written.place)

    @classmethod
    @cache
    def keys(cls) -> frozenset[str]:
        return frozenset(cls.model_fields) - {"written"}

    @classmethod
    def unknown_key(cls, key: str) -> str:
        if ":" in key:  # not repeated whole: the rest can be a URL with a secret
            return f"unknown key '{key.partition(':')[0]}:...'; put a space after the colon"
        outer, dot, inner = key.partition(".")
        if dot and outer in cls.model_fields:  # as the manual and `show` name a key inside another
            return f"unknown key {key!r}; write it as {outer}: {{{inner}: ...}}"
        return f"unknown key {key!r}{nearest(key, cls.keys()) or nearest(key, cls.aliases)}"

    @model_validator(mode="before")
    @classmethod
    def _sort_keys(cls, node: Any, info: ValidationInfo) -> Any:
        """Drop what is skipped or not set, and report unknown keys here, where the known ones are at hand."""
        if not isinstance(node, Map):
            return node
        reading: Reading = info.context or Reading()
        known, kept = cls.keys(), {"written": node}
        for key, value in list(node.items()):
            if reading.skips(key):
                continue
            name = key
            if key not in known:
                name = cls.aliases.get(key, key)
                if name != key and not _rename(node, key, name, reading.problems):
                    continue
                if name not in known and (message := cls._not_an_override(name, value, reading)):
                    reading.problems.append(Problem(node.places[name], message))
                    continue
            if type(value) is Seq and value.nulls and name in known:
                no_null = f"{name}: a list cannot hold null; remove it, or put it in quotes if it is a name"
                reading.problems += [Problem(where, no_null) for where in value.nulls]
            if name in cls.keyed_lists and isinstance(value, (str, Seq)):
                kept[name] = node[name] = _keyed(value, node.places[name], reading.problems)
            elif value is not None:
                kept[name] = value
        return kept

    @classmethod
    def _not_an_override(cls, key: str, value: Any, reading: Reading) -> str | None:
        if cls.model_config["extra"] != "allow" or not is_name(key) or key == "written":
            return cls.unknown_key(key)
        if value is None and key in reading.clusters:
            return None
        if not isinstance(value, Map):
            return cls.unknown_key(key)
        if key in reading.listed_clusters:
            return None
        # `grp_tress: {cpu: 8}` is a mistyped field, not a cluster with a mistyped key.
        known, inner = cls.keys() | cls.aliases.keys(), [name for name in value if not reading.skips(name)]
        if one_slip_from(key) & cls.mapping_keys or (not known.issuperset(inner) and nearest(key, cls.keys())):
            return cls.unknown_key(key)
        if inner and not any(name in known or ":" in name or nearest(name, known) for name in inner):
            return f"unknown key {key!r}; it is no cluster's override either, since that has no key {inner[0]!r}"
        return None


M = TypeVar("M", bound=Model)


def _rename(node: Map, alias: str, name: str, problems: list[Problem]) -> bool:
    """In place, so that later errors find its line. False if the mapping has both."""
    place = node.places[alias]
    if name in node:
        problems.append(Problem(place, f"{alias!r} is another name for {name!r}, which is also set"))
        return False
    node.set(name, node.pop(alias), place)
    return True


def _keyed(names: str | Seq, place: Place, problems: list[Problem]) -> Map:
    """A list of names, of which some may carry a mapping, as one mapping."""
    mapping = Map(place)
    if isinstance(names, str):
        for name in kinds.listed(names):
            mapping.put(name, None, place, problems)
        return mapping
    for item, where in zip(names, names.places, strict=True):
        if isinstance(item, str):
            mapping.put(item, None, where, problems)
        elif isinstance(item, Map):
            for key, value in item.items():
                mapping.put(item.spelling(key), value, item.places[key], problems)
        elif item is not None:
            problems.append(Problem(where, "expected a name, not a list"))
    return mapping


class Sparse(Model):
    """Holds only the keys that are set, since an export makes one for each row. Its class needs `with_defaults`."""

    def model_post_init(self, context: Any, /) -> None:
        values = vars(self)
        given = {key: values[key] for key in self.model_fields_set if key in values}
        values.clear()  # deleting keys one by one would not shrink it
        values.update(given)
        # Like records share one set. Nothing changes it: they are frozen, and `model_copy` makes its own.
        object.__setattr__(self, "__pydantic_fields_set__", _shared(frozenset(self.model_fields_set)))


@lru_cache(maxsize=256)
def _shared(keys: frozenset[str]) -> set[str]:
    return set(keys)


def with_defaults(model: type[M]) -> type[M]:
    """Puts the defaults on the class, where the keys that a `Sparse` record lacks are then found.

    Only for a model without subclasses: pydantic would take these attributes for their fields.
    """
    for key, definition in model.model_fields.items():
        setattr(model, key, definition.default)
    return model


def described(schema: Mapping[str, Any]) -> WithJsonSchema:
    """How a value looks to an editor, which reads YAML's numbers as numbers."""
    return WithJsonSchema({**schema, "type": [*schema["type"], "null"]})


def from_text(parse: Callable[[str], Any]) -> PlainValidator:
    def validate(raw: object) -> Any:
        if not isinstance(raw, str):
            raise ValueError("expected one value, not a list or a mapping")
        return parse(raw)

    return PlainValidator(validate)


def _date(*, last: bool) -> PlainValidator:
    def validate(raw: object, info: ValidationInfo) -> When:
        if not isinstance(raw, str):
            raise ValueError("expected one value, not a list or a mapping")
        reading: Reading = info.context or Reading()
        return parse_when(raw, reading.date_order, last=last)

    return PlainValidator(validate)


def up_to(days: int) -> AfterValidator:
    def check(seconds: int) -> int:
        if not 0 < seconds <= days * 86400:
            raise ValueError(f"expected a time from 1s to {days}d")
        return seconds

    return AfterValidator(check)


def _beside_settings(raw: object, info: ValidationInfo) -> Path:
    if not isinstance(raw, str) or "\0" in raw:
        raise ValueError("expected a path")
    if "://" in raw:
        raise ValueError("expected a path, not a URL")
    reading: Reading = info.context or Reading()
    return reading.folder / raw


def _paths(raw: object, info: ValidationInfo) -> tuple[Path, ...]:
    paths = tuple(dict.fromkeys(_beside_settings(item, info) for item in (raw if isinstance(raw, list) else [raw])))
    if not paths:
        raise ValueError("expected at least one path")
    return paths


def _names(raw: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(checked_name(name).lower() for name in kinds.listed(raw)))


_ADDRESS = re.compile(
    r"[\w!#$%&'*+/^`{|}~-]+(\.[\w!#$%&'*+/^`{|}~-]+)*@[a-z0-9-]+(\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE
)


def _address(text: str) -> str:
    if len(text) > 254 or not _ADDRESS.fullmatch(text):
        raise ValueError(f"{text!r} is not a mail address such as pi@example.org, in ASCII and without a name")
    return text


def _addresses(raw: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(_address, kinds.listed(raw))))


def _long_span(text: str) -> int:
    """Whoever writes `keep: 90` means days, and would lose their history."""
    seconds = units.parse_span(text)
    if text.isdigit() and 0 < seconds < 1000:
        raise ValueError(f"{text!r} has no unit: write {text}d for days, or {text}s for seconds")
    return seconds


_SCALAR, _LIST = described(kinds.Kind.schema), described(kinds.Names.schema)

Name = Annotated[str, PlainValidator(lambda raw: sys.intern(checked_name(raw).lower())), _SCALAR]
Names = Annotated[tuple[str, ...], PlainValidator(_names), _LIST]
Texts = Annotated[tuple[str, ...], PlainValidator(lambda raw: tuple(dict.fromkeys(kinds.listed(raw)))), _LIST]
Address = Annotated[str, from_text(_address), described({"type": ["string"]})]
Addresses = Annotated[tuple[str, ...], PlainValidator(_addresses), _LIST]
Count = Annotated[int, from_text(kinds.Count().from_text), _SCALAR]
Seconds = Annotated[int, from_text(units.parse_span), _SCALAR]
LongSpan = Annotated[int, from_text(_long_span), _SCALAR]  # in seconds too
Date = Annotated[When | None, _date(last=False), described({"type": ["string"]})]
LastDate = Annotated[When | None, _date(last=True), described({"type": ["string"]})]
TimeLimit = Annotated[Seconds, up_to(1)]
# Relative to the settings file.
FilePath = Annotated[Path, PlainValidator(_beside_settings), described({"type": ["string"]})]
FilePaths = Annotated[
    tuple[Path, ...], PlainValidator(_paths), described({"type": ["string", "array"], "items": {"type": "string"}})
]


_EXPECTED = {
    "model_type": "expected a mapping of keys",
    "model_attributes_type": "expected a mapping of keys",
    "list_type": "expected a list, with a dash before each item",
    "dict_type": "expected a mapping",
    "bool_parsing": "expected true or false",
    "bool_type": "expected true or false",
    "string_type": "expected one value, not a list or a mapping",
    "missing": "this key is required",
}


def check(model: type[M], node: Any, place: Place, reading: Reading) -> M:
    """The model, without the keys that are wrong, so that the checks across accounts can still run."""
    if not isinstance(node, Map):
        if node is not None:
            reading.problems.append(Problem(place, "expected a mapping of keys under this name, or nothing"))
        node = Map(place)
    try:
        return model.model_validate(node, context=reading)
    except ValidationError as error:
        details = error.errors(include_url=False)
    reading.problems += [_problem(node, detail) for detail in details]
    wrong = {detail["loc"][0] for detail in details}
    rest = Map(node.place)
    for key in [key for key in node if key not in wrong]:
        rest.put(node.spelling(key), node[key], node.places[key], reading.problems)
    return model.model_validate(rest, context=reading)


def _problem(node: Any, detail: ErrorDetails) -> Problem:
    place, path = node.place, []
    for part in detail["loc"]:  # unions and keys add parts that stand in no file
        if isinstance(node, Map) and isinstance(part, str) and part in node:
            place, node = node.places[part], node[part]
            path.append(part)
        elif isinstance(node, Seq) and isinstance(part, int):
            place, node = node.places[part], node[part]
    if detail["type"] == "missing":
        path.append(str(detail["loc"][-1]))
    message = _EXPECTED.get(detail["type"], detail["msg"].removeprefix("Value error, "))
    return Problem(place, f"{'.'.join(path)}: {message[0].lower()}{message[1:]}")
