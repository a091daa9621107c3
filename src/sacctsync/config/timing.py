"""What `closed`, `from`, `until` and `temporary` come to at one time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from sacctsync.config import records
from sacctsync.config.base import Model
from sacctsync.config.declared import Declarations, Declared, Temporary, declared
from sacctsync.errors import Place, Problem
from sacctsync.model.fields import On

DATED_KEYS = frozenset({"from", "until", "temporary"})
_CLOSING_KEYS = frozenset({"from", "until", "closed"})


class Now(NamedTuple):
    time: datetime
    zone: tzinfo | None = None  # whose day a date is; None for the host's


class Subject(NamedTuple):
    """What a date is about."""

    account: str = ""
    user: str = ""
    cluster: str = ""  # "" for all
    qos: str = ""
    is_members: bool = False

    def __str__(self) -> str:
        if self.qos:
            return f"qos {self.qos}"
        kind = f"user {self.user} in" if self.user else "each member of" if self.is_members else "account"
        return f"{kind} {self.account}" + (self.cluster and f" on {self.cluster}")


class Due(NamedTuple):
    """A moment at which the files start to say something else."""

    time: datetime
    subject: Subject
    event: str
    place: Place


def closing(layers: Sequence[records.Dated | None], now: Now, problems: list[Problem]) -> dict[str, Declared]:
    """The dates, and `closed` as a reason or False. Of each key, the last layer that has it counts."""
    given = {}
    for layer in filter(None, layers):
        for key in layer.model_fields_set & _CLOSING_KEYS:
            given[key] = layer
    if not given:
        return {}
    found = {key: Declared(getattr(layer, key), layer.place(key)) for key, layer in sorted(given.items())}
    first, last, closed = found.get("from"), found.get("until"), found.get("closed")
    if first and last and last.value.end(now.zone) <= first.value.start(now.zone):
        problems.append(Problem(last.place or Place(""), f"until: {last.value} is before from, {first.value}"))
    if closed and closed.value:
        closed = closed._replace(value=reason_of(closed.value))
    elif first and now.time < first.value.start(now.zone):
        closed = Declared(f"it opens on {first.value}", first.place)
    elif last and now.time >= last.value.end(now.zone):
        closed = Declared(f"it ended on {last.value}", last.place)
    dates = {key: item._replace(value=str(item.value)) for key, item in found.items() if key != "closed"}
    return dates | {"closed": closed or Declared(False, next(iter(dates.values())).place)}


def reason_of(closed: str | bool) -> str | bool:
    return "no reason is given" if closed is True else closed


def with_temporary(
    fields: Declarations, items: Sequence[records.Temporary], on: On, now: Now, problems: list[Problem]
) -> Declarations:
    """The fields as they stand now. Each that an item names also says what lies under it."""
    result = dict(fields)
    for item in items:
        first, last = item.span
        if last is None or (first and last.end(now.zone) <= first.start(now.zone)):
            fault = f"until: {last} is before from, {first}" if last else "temporary: each item needs an until"
            problems.append(Problem(item.place("until"), fault))
            continue
        is_over = last.end(now.zone) <= now.time
        is_in_force = not is_over and (not first or first.start(now.zone) <= now.time)
        note = f"temporary until {last}" + (f": {item.reason}" if item.reason else "")
        for name, value in declared(item, on, problems, note).items():
            below, parts = result.get(name), _parts(value, getattr(item, name, None))
            temporary = (below and below.temporary) or Temporary(below, {})
            if is_in_force:
                earlier = {} if "" in parts else temporary.now
                result[name] = _merged(below, value, parts)._replace(
                    temporary=temporary._replace(now={**earlier, **parts})
                )
            else:
                over = (*temporary.over, *parts.items()) if is_over else temporary.over
                shown = below or Declared(None, value.place, "outside the dates of its temporary value")
                result[name] = shown._replace(temporary=temporary._replace(over=over))
    return result if items else fields


def _parts(value: Declared, written: object) -> dict[str, Any]:
    """By TRES where the item names some, so that a boost of one leaves the others alone."""
    if isinstance(written, Mapping) and written:
        return {**dict.fromkeys(value.lifted), **(value.value or {})}
    return {"": value.value}


def _merged(below: Declared | None, above: Declared, parts: Mapping[str, Any]) -> Declared:
    """TRES merge by type."""
    if "" in parts or not (below and isinstance(below.value, Mapping)):
        return above
    amounts = {tres: amount for tres, amount in below.value.items() if tres not in above.lifted} | (above.value or {})
    return above._replace(value=dict(sorted(amounts.items())) or None)


def dated_parts(name: str, account: records.Account) -> Iterator[tuple[Subject, Model]]:
    """The parts of an account that have dates, each with what it is about."""
    for cluster, layer in (("", account), *account.overrides.items()):
        if layer.allocation and layer.allocation.closes_outside_its_dates:
            yield Subject(name, cluster=cluster), layer.allocation
        for user, part in (("", layer), ("", layer.members), *layer.users.items()):
            if part and not DATED_KEYS.isdisjoint(part.model_fields_set):
                yield Subject(name, user, cluster, is_members=part is layer.members), part


def due_dates(parts: Iterable[tuple[Subject, Model]], zone: tzinfo | None) -> list[Due]:
    found = []
    for subject, part in parts:
        spans = [(part, "opens", "closes")] if isinstance(part, records.Dated) else []
        for item in getattr(part, "temporary", ()):
            what = f"its temporary {', '.join(sorted(item.model_fields_set - {'from', 'until', 'reason', 'written'}))}"
            spans.append((item, f"gets {what}", f"loses {what}"))
        for dated, begins, ends in spans:
            first, last = dated.span
            found += [Due(first.start(zone), subject, begins, dated.place("from"))] if first else []
            found += [Due(last.end(zone), subject, ends, dated.place("until"))] if last else []
    return sorted(found)
