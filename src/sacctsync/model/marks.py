"""The marks that sacctsync keeps in an association's comment, so that Slurm itself holds their state.

A comment is a chain: each mark, newest first, and then the person's own words, joined by " comment=". A mark that sets
fields also holds the values that they had, so any later run can put those back.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.kinds import Kind
from sacctsync.model.state import Values


class Purpose(StrEnum):
    BLOCK = "blocked"  # it takes no new jobs, and waits for its removal
    DETOUR = "detour"  # it has other values for the length of a few commands
    NEWCOMER = "added during a hold"  # it does not count towards the guards' percentages
    CLOSED = "closed"  # no job of it, or of anything below it, starts
    SUSPENDED = "suspended"  # the same, because its user is closed
    GENERATED = "generated"  # a for_each entry made the account
    ORPHANED = "orphaned"  # the group or the row that it was made from has gone
    ALLOCATION = "allocation"  # its grptresmins is steered, for the TRES in the mark's total
    USED_UP = "used up"  # its allocation has nothing left, so jobs wait
    STAND_IN = "stand-in"  # it keeps a user in Slurm while the rows of their only account are deleted


_JOINT = " comment="
_MARK = re.compile(rf"sacctsync ({'|'.join(Purpose)})((?: \w+=\S*)*?)(?:{_JOINT}(.*))?", re.DOTALL)
_TIME = "%Y-%m-%dt%H:%M:%Sz"  # Slurm stores comments in lower case


class Mark(NamedTuple):
    purpose: Purpose
    replaced: Values = MappingProxyType({})  # what the fields that it sets were before, with None for unset
    since: datetime | None = None
    total: Mapping[str, int] = MappingProxyType({})  # an allocation's TRES-minutes in the period that began `since`

    def __str__(self) -> str:
        words = [f"since={self.since.astimezone(UTC):{_TIME}}"] if self.since else []
        words += [f"total={_kind('grptresmins').show(self.total)}"] if self.total else []
        for name, value in self.replaced.items():
            text = _unset_word(self.purpose) if value is None else _kind(name).show(value)
            words.append(f"{name}={quote(text, safe='+,=/:')}".lower())
        return " ".join(["sacctsync", self.purpose, *words])


def _unset_word(purpose: Purpose) -> str:
    return "" if purpose == Purpose.DETOUR else "none"  # a detour can hold a name, and that could be "none"


def _kind(name: str) -> Kind:
    return Kind() if name == "parent" else ASSOCIATION_FIELDS[name].kind


@lru_cache(maxsize=4096)
def parse(comment: str) -> tuple[tuple[Mark, ...], str]:
    """The marks, newest first, and the person's own words."""
    if not (match := _MARK.fullmatch(comment)):
        return (), comment
    purpose, words = Purpose(match[1]), dict(word.split("=", 1) for word in match[2].split())
    is_timed = purpose in {Purpose.BLOCK, Purpose.CLOSED, Purpose.SUSPENDED, Purpose.ORPHANED, Purpose.ALLOCATION}
    try:
        since = datetime.strptime(words.pop("since"), _TIME).replace(tzinfo=UTC) if is_timed else None
        total: Any = _kind("grptresmins").read(words.pop("total")) if "total" in words else {}
        unset = _unset_word(purpose)
        replaced = {name: None if text == unset else _kind(name).read(unquote(text)) for name, text in words.items()}
    except (KeyError, ValueError):  # not our mark after all
        return (), comment
    older, own = parse(match[3] or "")
    return (Mark(purpose, replaced, since, total), *older), own


def find(values: Values, purpose: Purpose) -> Mark | None:
    if not values.get("comment"):
        return None
    return next((mark for mark in parse(values["comment"])[0] if mark.purpose == purpose), None)


def purposes(values: Values) -> set[Purpose]:
    return {mark.purpose for mark in parse(values.get("comment") or "")[0]}


def blocked_since(values: Values) -> datetime | None:
    mark = find(values, Purpose.BLOCK)
    return mark.since if mark else None


def add(
    values: Values,
    purpose: Purpose,
    sets: Mapping[str, Any] | None = None,
    since: datetime | None = None,
    total: Mapping[str, int] | None = None,
) -> Values:
    """The association's values with a new mark, and with the fields that it `sets`."""
    mark = Mark(purpose, {name: values.get(name) for name in sets or {}}, since, total or {})
    return {**values, **(sets or {}), "comment": _JOINT.join(filter(None, [str(mark), writable_comment(values)]))}


def without(values: Values, *purposes: Purpose) -> Values:
    """The association's values as they would be without these marks."""
    marks, own = parse(values.get("comment") or "")
    if not any(mark.purpose in purposes for mark in marks):
        return values
    result = dict(values)
    kept: list[tuple[Mark, dict[str, Any]]] = []
    for mark in marks:
        if mark.purpose not in purposes:
            kept.append((mark, dict(mark.replaced)))
            continue
        for name, value in mark.replaced.items():
            # A newer mark that stays has set this field too, and must now remember the older value.
            next((replaced for _, replaced in reversed(kept) if name in replaced), result)[name] = value
    chain = [str(mark._replace(replaced=replaced)) for mark, replaced in kept]
    result["comment"] = _JOINT.join(filter(None, [*chain, own])) or None
    return {name: value for name, value in result.items() if value is not None}


def same_but_for_order(one: Values, other: Values) -> bool:
    """Whether both have the same marks, on the same fields and over the same values."""

    def facts(values: Values) -> tuple[object, ...]:
        marks, _ = parse(values.get("comment") or "")
        return {mark.purpose: (mark.since, mark.total, set(mark.replaced)) for mark in marks}, without(values, *Purpose)

    return facts(one) == facts(other)


def writable_comment(values: Values) -> str:
    """A comment that is written back must be text that a command can carry."""
    return "".join(c if c.isprintable() and c not in "\\\"'" else " " for c in values.get("comment") or "").strip()
