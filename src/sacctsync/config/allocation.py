"""An account's `allocation`: so many hours of each TRES for each period."""

from calendar import monthrange
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, tzinfo
from typing import NamedTuple

from sacctsync.config import records
from sacctsync.config.dates import When
from sacctsync.config.declared import Declarations
from sacctsync.errors import Place, Problem
from sacctsync.model import kinds

MONTHS = {"month": 1, "quarter": 3, "year": 12}
_CALENDAR = When(date(2000, 1, 1))


class Period(NamedTuple):
    start: datetime
    end: datetime | None  # the first moment after it; None if it never ends

    def holds(self, time: datetime) -> bool:
        return self.start <= time and (self.end is None or time < self.end)


class Extra(NamedTuple):
    time: datetime
    minutes: Mapping[str, int]  # by TRES; may be negative
    reason: str = ""
    place: Place | None = None


@dataclass(frozen=True)
class Allocation:
    minutes: Mapping[str, int]  # by TRES, for each period
    months: int = 0  # the length of a period; 0 if there is only one, which then has a `first`
    first: When | None = None
    last: When | None = None
    zone: tzinfo | None = None
    carry_over: float = 0  # in percent, like the levels
    warn: tuple[float, ...] = (80, 100)
    extras: tuple[Extra, ...] = ()
    stops: bool = True  # whether Slurm holds jobs once it is used up
    place: Place | None = None
    places: Mapping[str, Place] = field(default_factory=dict)  # of the amounts

    @property
    def start(self) -> datetime | None:
        return self.first.start(self.zone) if self.first else None

    @property
    def end(self) -> datetime | None:
        return self.last.end(self.zone) if self.last else None

    def period(self, time: datetime) -> Period | None:
        """The one that holds this time. None outside the allocation's dates."""
        start, end = self.start, self.end
        if (start and time < start) or (end and time >= end):
            return None
        if not self.months:
            return Period(start or time, end)
        anchor = (self.first or _CALENDAR).day
        # One too many at first, since `time` may be in another zone than the periods.
        count = ((time.year - anchor.year) * 12 + time.month - anchor.month + 1) // self.months
        while self._start_of(count) > time:
            count -= 1
        following = self._start_of(count + 1)
        return Period(self._start_of(count), min(following, end or following))

    def _start_of(self, count: int) -> datetime:
        """Periods that start on the 31st start on the last day of a shorter month."""
        day, clock = self.first or _CALENDAR
        year, month = divmod(day.year * 12 + day.month - 1 + count * self.months, 12)
        return When(date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])), clock).start(self.zone)

    def before(self, period: Period) -> Period | None:
        return self.period(period.start - datetime.resolution)

    def next_change(self, time: datetime) -> datetime | None:
        """When the next period starts, or the last one ends."""
        if period := self.period(time):
            return period.end
        return self.start if self.start and time < self.start else None

    def extras_in(self, period: Period) -> list[Extra]:
        return [extra for extra in self.extras if period.holds(extra.time)]

    def granted(self, tres: str, period: Period) -> int:
        """In minutes, with the extras."""
        return self.minutes[tres] + sum(extra.minutes.get(tres, 0) for extra in self.extras_in(period))

    def most(self, tres: str, time: datetime) -> float:
        """Minutes that no period from this time on can exceed, with extras and what is carried."""
        period = self.period(time)
        since = (self.before(period) or period).start if period else time
        extras = sum(max(0, extra.minutes.get(tres, 0)) for extra in self.extras if extra.time >= since)
        return (self.minutes.get(tres, 0) + extras) * (1 + self.carry_over / 100)


def resolve_allocation(
    record: records.Allocation,
    layers: Sequence[records.Override],
    fields: Declarations,
    zone: tzinfo | None,
    problems: list[Problem],
) -> Allocation | None:
    """`layers` are the account and its override, whose dates are the defaults. `fields` are the account's."""
    first, last = record.span
    for layer in reversed(layers):
        first, last = first or layer.span[0], last or layer.span[1]
    extras = [
        Extra(extra.date.start(zone), extra.amounts, extra.reason, extra.place("date"))
        for extra in record.extra
        if extra.date
    ]
    allocation = Allocation(
        record.amounts,
        MONTHS[record.every] if record.every else 0,
        first,
        last,
        zone,
        record.carry_over,
        tuple(sorted(set(record.warn))),
        tuple(extras),
        record.used_up == "stop",
        next(layer for layer in reversed(layers) if layer.allocation is record).place("allocation"),
        {tres: record.place(tres) for tres in record.amounts},
    )
    found = _problems(allocation, record) or _extra_problems(allocation, record)
    problems += [Problem(place, f"allocation: {message}") for place, message in found]
    problems += _rival_limits(allocation, record, layers, fields)
    return None if found else allocation


def _rival_limits(
    allocation: Allocation, record: records.Allocation, layers: Sequence[records.Override], fields: Declarations
) -> Iterator[Problem]:
    """An allocation owns the grptresmins of its TRES, so the account must not declare one, not even for a while."""
    temporary = next((layer.temporary for layer in reversed(layers) if "temporary" in layer.model_fields_set), [])
    quotas = [(fields["grptresmins"].value, fields["grptresmins"].place)] if "grptresmins" in fields else []
    quotas += [(getattr(item, "grptresmins", None), item.place("grptresmins")) for item in temporary]
    for amounts, place in quotas:
        for tres in sorted(allocation.minutes.keys() & (amounts or {}).keys()):
            message = f"grptresmins: the allocation at {allocation.place} covers {tres}; remove it here"
            yield Problem(place or record.place(), message)


def _problems(allocation: Allocation, record: records.Allocation) -> list[tuple[Place, str]]:
    found = [
        (record.place(tres), f"{tres} is negative, which only an extra may be")
        for tres, minutes in allocation.minutes.items()
        if minutes < 0
    ]
    if "energy" in allocation.minutes:
        found.append((record.place("energy"), "Slurm does not count energy by the minute, so it cannot be granted"))
    if not allocation.minutes and not any(map(kinds.is_tres, record.written)):
        found.append((record.place(), "it grants nothing; add an amount such as cpu: 1000h"))
    if not (allocation.months or allocation.first):
        found.append((record.place(), "say from when use counts: add 'from', or 'every: year'"))
    if allocation.carry_over and not allocation.months:
        found.append((record.place("carry_over"), "carry_over needs a next period: add 'every'"))
    if allocation.start and allocation.end and allocation.end <= allocation.start:
        key = "until" if record.span[1] else "from"
        found.append((record.place(key), f"until, {allocation.last}, is before from, {allocation.first}"))
    return found


def _extra_problems(allocation: Allocation, record: records.Allocation) -> list[tuple[Place, str]]:
    found = []
    for extra in record.extra:
        period = allocation.period(extra.date.start(allocation.zone)) if extra.date else None
        if _is_before_its_own_start(extra, record, allocation.zone):
            found.append((extra.place("date"), f"the extra of {extra.date} is outside every period"))
        if not any(map(kinds.is_tres, extra.written)):
            found.append((extra.place(), "an extra needs an amount such as cpu: 500h"))
        for tres in extra.amounts:
            if tres not in record.written:
                found.append((extra.place(tres), f"the extra has {tres}, which the allocation does not grant"))
            elif period and tres in allocation.minutes and allocation.granted(tres, period) < 0:
                found.append((extra.place(tres), f"the extras take away more {tres} than the period has"))
    return found


def _is_before_its_own_start(extra: records.Extra, record: records.Allocation, zone: tzinfo | None) -> bool:
    """A typo. Any other extra outside the periods only gets a warning, since ends and exported dates move."""
    first, written = record.span[0], record.place("from")
    if not (first and extra.date) or written.column or written.file != extra.place("date").file:
        return False
    return extra.date.start(zone) < first.start(zone)
