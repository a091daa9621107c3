"""The text of the marks in which Slurm holds overlays. Only the codec imports this.

    sacctsync closed since=2027-07-01t00:00:00z grpsubmitjobs=none grpjobs=20 comment=the person's own words

A text is a chain, joined by ` comment=`: the marks from the top down, and then the person's words. Words that look
like a mark get `sacctsync text` before them.

A mark is `sacctsync KIND`, then `since=` where the kind has a time, then the values that lie under it, such as
`grpjobs=20`, or `grptres:cpu=16` for one TRES. An allocation's also has `total=`, its minutes for the period. It steers
each of those TRES over no value, unless it lists its limits or says `limit=none`. Its `until=`, `left=`, `currency=`
and `at=` are for users with no files.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from sacctsync.model import kinds
from sacctsync.model.fields import ASSOCIATION_FIELDS, QOS_FIELDS
from sacctsync.model.overlays import NOTHING, STOPS, TIMED, Kind, Posting, Slot, Slots

_JOINT = " comment="
_LITERAL = f"sacctsync text{_JOINT}"  # what follows is the person's, although it looks like a mark
_MARK = re.compile(rf"sacctsync ({'|'.join(Kind)})((?: [^\s=]+=\S*)*?)(?:{_JOINT}(.*))?", re.DOTALL)
_TIME = "%Y-%m-%dt%H:%M:%Sz"  # Slurm stores these texts in lower case
_FIELDS = {**QOS_FIELDS, **ASSOCIATION_FIELDS}
_TOTAL = _FIELDS["grptresmins"].kind
_NO_SLOTS = "limit=none"
_PRIVATE = "private"
_SPELLED = {"comment": "note"}  # the word `comment` would end the mark
_MEANT = {word: field for field, word in _SPELLED.items()}


class Mark(NamedTuple):
    kind: Kind
    under: Slots | None = NOTHING  # None in an allocation's mark: it steers each TRES of `total`, over no value
    since: datetime | None = None
    total: Mapping[str, int] = NOTHING
    posting: Posting | None = None
    first: datetime | None = None


def chain(marks: Iterable[Mark], words: str) -> str:
    """`marks` go from the top down."""
    if parse(words) != ((), words):
        words = _LITERAL + words
    return _JOINT.join(filter(None, [*map(_text, marks), words]))


def on_top(mark: Mark, text: str) -> str:
    return _JOINT.join(filter(None, [_text(mark), text]))


@lru_cache(maxsize=4096)
def parse(text: str) -> tuple[tuple[Mark, ...], str]:
    """The marks from the top down, and the person's own words."""
    if text.startswith(_LITERAL):
        return (), text.removeprefix(_LITERAL)
    match = _MARK.fullmatch(text)
    if not match:
        return (), text
    try:
        mark = _mark(Kind(match[1]), match[2].split())
    except (KeyError, ValueError):  # not our mark after all
        return (), text
    below, words = parse(match[3] or "")
    return (mark, *below), words


def _mark(kind: Kind, words: list[str]) -> Mark:
    pairs = dict([word.split("=", 1) for word in words if word != _NO_SLOTS])
    since = None
    if kind in TIMED:
        since = _moment(pairs.pop("since"))
    total: Any = _TOTAL.read(pairs.pop("total")) if "total" in pairs else NOTHING
    posting = _take_posting(pairs) if kind == Kind.ALLOCATION else None
    first = _take_moment(pairs, "first")
    under = {}
    for name, text in pairs.items():
        field, _, tres = name.partition(":")
        slot = Slot(_MEANT.get(field, field), tres)
        under[slot] = None if text == _unset(kind) else _kind_of(slot).read(unquote(text))
    if kind == Kind.ALLOCATION and not under and _NO_SLOTS not in words:
        return Mark(kind, None, since, total, posting, first)
    return Mark(kind, under, since, total, posting, first)


@lru_cache(maxsize=4096)  # thousands of allocations have the same period
def _moment(text: str) -> datetime:
    return datetime.strptime(text, _TIME).replace(tzinfo=UTC)


@lru_cache(maxsize=4096)
def _moment_text(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):{_TIME}}"


def _take_posting(pairs: dict[str, str]) -> Posting | None:
    left = {}
    for item in filter(None, pairs.pop("left", "").split(",")):
        tres, text = item.split("=")
        left[tres] = None if text == _PRIVATE else int(text)
    currency = unquote(pairs.pop("currency")) if "currency" in pairs else ""
    posting = Posting(left or NOTHING, _take_moment(pairs, "at"), _take_moment(pairs, "until"), currency)
    return posting if any(posting) else None


def _take_moment(pairs: dict[str, str], name: str) -> datetime | None:
    return _moment(pairs.pop(name)) if name in pairs else None


def _posting_words(posting: Posting) -> list[str]:
    words = []
    if posting.until:
        words.append(f"until={_moment_text(posting.until)}")
    if posting.left:
        amounts = [f"{tres}={_PRIVATE if amount is None else amount}" for tres, amount in posting.left.items()]
        words.append(f"left={','.join(amounts)}")
    if posting.currency:
        words.append(f"currency={quote(posting.currency).lower()}")
    if posting.time:
        words.append(f"at={_moment_text(posting.time)}")
    return words


def _text(mark: Mark) -> str:
    words = ["sacctsync", mark.kind]
    if mark.since:
        words.append(f"since={_moment_text(mark.since)}")
    if mark.first:
        words.append(f"first={_moment_text(mark.first)}")
    if mark.total:
        words.append(f"total={_TOTAL.show(mark.total)}")
    if mark.posting:
        words += _posting_words(mark.posting)
    if mark.kind == Kind.ALLOCATION and mark.under == {}:
        words.append(_NO_SLOTS)
    for slot, value in (mark.under or {}).items():
        name = _SPELLED.get(slot.field, slot.field) + (slot.tres and f":{slot.tres}")
        shown = _unset(mark.kind) if value is None else _kind_of(slot).show(value)
        words.append(f"{name}={quote(shown, safe='+,=/:')}".lower())
    return " ".join(words)


def _unset(kind: Kind) -> str:
    """A mark that can hold a name has no word for it, since the name could be "none"."""
    return "none" if kind in STOPS else ""


def _kind_of(slot: Slot) -> kinds.Kind:
    if slot.field == "parent":
        return kinds.Kind()
    kind = _FIELDS[slot.field].kind
    if not slot.tres:
        return kind
    if not isinstance(kind, kinds.Tres):
        raise ValueError(f"{slot.field} has no TRES")
    return kinds.Count()
