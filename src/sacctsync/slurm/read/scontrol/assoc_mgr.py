"""Reads `scontrol -o show assoc_mgr`: the limits that the controller enforces, and their use.

The text is a kilobyte for each association and most of it repeats, so each distinct word and each distinct record
is parsed once, and equal results are one object.
"""

import re
from collections.abc import Iterator, Mapping
from sys import intern
from typing import Any, NamedTuple

from sacctsync.errors import SlurmError
from sacctsync.model import kinds
from sacctsync.model.controller import Enforced
from sacctsync.model.fields import ASSOCIATION_FIELDS, QOS_FIELDS, Field
from sacctsync.model.state import Key, Values

_NO_UID = "4294967294"
_UNSET = {"", "N", "NONE", *(str(2**bits - less) for bits in (32, 64) for less in (1, 2))}
_NAMES = re.compile(r"ClusterName=\S* Account=(.+?) UserName=(.*?)(?:\((\d+)\))? Partition=(.*?)(?= [\w/]+=)")
_ID = re.compile(r" ID=(\d+)")
_QOS_NAME = re.compile(r"QOS=(.+?)\(\d+\)(?= )")
_AMOUNT = re.compile(r"(\d{0,20}|N|NONE)(?:\((\d{1,20}(?:\.\d+)?)\))?", re.ASCII)
_DECIMAL = re.compile(r"\d{1,40}(?:\.\d+)?", re.ASCII)
_RAW_USAGE = "UsageRaw"
_HALF_LIFE = ASSOCIATION_FIELDS["tresdecayhalflife"].controller
_HALF_LIFE_LAST = re.compile(rf" ({_HALF_LIFE}=\S*) *$")

_Items = tuple[tuple[str, Any], ...]  # a mapping that can be hashed; a TRES list in it is _Items again


class AssocMgr(NamedTuple):
    associations: Mapping[Key, Enforced]
    qos: Mapping[str, Enforced]
    users_without_uid: frozenset[str]
    unreadable: tuple[str, ...]
    users_by_uid: Mapping[str, str]
    partitions_by_id: Mapping[str, str]


class _Word(NamedTuple):
    """What one KEY=value adds to its record."""

    limits: _Items = ()
    usage: _Items = ()
    numbers: _Items = ()  # other attributes of Enforced
    unknown: tuple[str, ...] = ()


_NOTHING = _Word()


def parse_assoc_mgr(text: str, cluster: str) -> AssocMgr:
    if "Association Records" not in text and "No associations currently cached" not in text:
        raise SlurmError(f"scontrol show assoc_mgr printed no list of associations: {text[:200].strip()!r}")
    unreadable: dict[str, str] = {}  # the first example of each kind
    of_associations, of_qos = _Records(ASSOCIATION_FIELDS, unreadable), _Records(QOS_FIELDS, unreadable)
    associations: dict[Key, Enforced] = {}
    qos: dict[str, Enforced] = {}
    without_uid, users_by_uid, partitions_by_id = set(), {}, {}
    half_life_last = None
    # Any other line is a heading, a user, or the rest of a comment.
    for line in _lines(text):
        if line.startswith("ClusterName="):
            record, _, comment = line.partition(" Comment=")
            head, found, tail = record.partition(" GrpJobs=")
            if not found or not (names := _NAMES.match(head)):
                unreadable.setdefault("association", f"cannot read the association {line[:100]!r}")
                continue
            # Where 26.11 prints the half-life is not known. The first record, root's, shows if it follows the comment.
            if half_life_last is None:
                half_life_last = _HALF_LIFE not in record and _HALF_LIFE in comment
            words = of_associations.known_words(head, names.end())
            if half_life_last:
                words += _HALF_LIFE_LAST.findall(comment)
            account, user, uid, partition = names.groups()
            key = Key(cluster, intern(account.lower()), intern(user.lower()), partition.lower())
            associations[key] = of_associations.read(*words, found + tail)
            if partition and (number := _ID.search(head, names.end())):
                partitions_by_id[number[1]] = key.partition
            if uid == _NO_UID:
                without_uid.add(key.user)
            elif uid:
                users_by_uid[uid] = key.user
        elif line.startswith("QOS="):
            if not (name := _QOS_NAME.match(line)):
                unreadable.setdefault("qos", f"cannot read the QOS {line[:100]!r}")
                continue
            record, _, holders = line[name.end() :].partition(" Account Limits=")
            qos[name[1].lower()] = of_qos.read(record, *_HALF_LIFE_LAST.findall(holders))
    odd = tuple(unreadable.values())
    return AssocMgr(associations, qos, frozenset(without_uid), odd, users_by_uid, partitions_by_id)


def parse_uids(text: str) -> dict[str, str]:
    """By name, from the user records."""
    found = re.findall(r"^UserName=(.+?)\((\d+)\) DefAccount=", text, re.MULTILINE)
    return {name.lower(): uid for name, uid in found if uid != _NO_UID}


def parse_blank_wckeys(text: str) -> tuple[str, ...]:
    """The users whose default WCKey is empty, which is not the same as (null)."""
    return tuple(sorted(map(str.lower, re.findall(r"^UserName=(.+?)\(\d+\) .* DefWckey= ", text, re.MULTILINE))))


def _lines(text: str) -> Iterator[str]:
    """As text.split("\\n"), without a second copy of the whole text."""
    start = 0
    while (end := text.find("\n", start)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


class _Records:
    """Turns the words of associations, or of QOS, into shared records."""

    def __init__(self, fields: Mapping[str, Field], unreadable: dict[str, str]) -> None:
        self._fields: dict[str, list[Field]] = {_RAW_USAGE: []}
        for field in fields.values():
            if field.controller:
                self._fields.setdefault(field.controller, []).append(field)
        self.known_words = re.compile(rf" ((?:{'|'.join(self._fields)})[=/]\S*)").findall
        self._unreadable = unreadable
        self._records: dict[tuple[str, ...], Enforced] = {}
        self._words: dict[str, _Word] = {}
        self._values: dict[_Items, Values] = {}

    def read(self, *texts: str) -> Enforced:
        record = self._records.get(texts)
        if record is None:
            limits: _Items = ()
            usage: _Items = ()
            numbers: _Items = ()
            unknown: tuple[str, ...] = ()
            for text in " ".join(texts).split():
                if (word := self._words.get(text) or self._word(text)) is not _NOTHING:
                    limits += word.limits
                    usage += word.usage
                    numbers += word.numbers
                    unknown += word.unknown
            record = Enforced(self._shared(limits), self._shared(usage), unknown=unknown, **dict(numbers))
            self._records[texts] = record
        return record

    def _shared(self, items: _Items) -> Values:
        if items not in self._values:
            self._values[items] = {name: dict(value) if isinstance(value, tuple) else value for name, value in items}
        return self._values[items]

    def _word(self, text: str) -> _Word:
        label, _, value = text.partition("=")
        key = label.partition("/")[0]
        fields = self._fields.get(key)
        try:
            word = _NOTHING if fields is None else _parse_word(fields, value)
        except ValueError:
            self._unreadable.setdefault(key, f"cannot read {text[:100]!r} in scontrol show assoc_mgr")
            word = _Word(unknown=tuple(field.name for field in fields or ()) or ("raw_usage",))
        return self._words.setdefault(text, word if any(word) else _NOTHING)


def _parse_word(fields: list[Field], text: str) -> _Word:
    """The fields are all those that one key feeds. UsageRaw feeds none."""
    if not fields:
        return _Word(numbers=(("raw_usage", _decimal(text.partition("/")[0])),))
    field = fields[0]
    if isinstance(field.kind, kinds.Share):
        raw, normalized, *_ = text.split("/")
        share = field.default if raw in _UNSET else field.kind.read(raw)
        own = () if share == field.default else ((field.name, share),)
        return _Word(own, numbers=(("normalized_share", _decimal(normalized)),))
    if field.entry or isinstance(field.kind, kinds.Tres):
        return _parse_tres(fields, text)
    limit, used = _amount(text)
    # An association with no priority prints 0.
    unset = limit is None or (limit == 0 and field.name == "priority")
    return _Word(() if unset else ((field.name, limit),), ((field.name, used),) if used else ())


def _parse_tres(fields: list[Field], text: str) -> _Word:
    limits, usage = {}, {}
    if text:
        for entry in text.split(","):
            if entry.endswith("=N(0)"):
                continue
            tres, _, amount = entry.partition("=")
            if not tres or not amount:
                raise ValueError(entry)
            limit, used = _amount(amount)
            if limit is not None:
                limits[tres.lower()] = limit
            if used:
                usage[tres.lower()] = used
    items: list[tuple[str, Any]] = [(f.name, limits.pop(f.entry)) for f in fields if f.entry in limits]
    name = next(field.name for field in fields if not field.entry)
    if limits:
        items.append((name, tuple(sorted(limits.items()))))
    return _Word(tuple(items), ((name, tuple(sorted(usage.items()))),) if usage else ())


def _amount(text: str) -> tuple[int | None, float]:
    """The two parts of `limit(usage)`."""
    match = _AMOUNT.fullmatch(text)
    if not match:
        raise ValueError(text)
    limit, used = match.groups("0")
    return None if limit in _UNSET else int(limit), float(used) if "." in used else int(used)


def _decimal(text: str) -> float:
    if not _DECIMAL.fullmatch(text):
        raise ValueError(text)
    return float(text)
