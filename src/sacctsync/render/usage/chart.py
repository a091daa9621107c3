"""The geometry of the page's charts. Positions are percentages, so it fits any width while its text keeps its size."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from math import ceil, floor, log10
from typing import NamedTuple

from sacctsync.allocations.account_usage import AccountUsage
from sacctsync.allocations.balance import recent_rate
from sacctsync.config.dates import When
from sacctsync.render.usage import words

_MOST_TICKS = 4  # what a phone has room for


class Tick(NamedTuple):
    position: float
    label: str


class Chart(NamedTuple):
    """Lines are lists of SVG points, and empty where there is no such line."""

    used: str
    area: str
    forecast: str
    pace: str
    limit: float | None
    times: Sequence[Tick]
    levels: Sequence[Tick]


def chart_of(entry: AccountUsage, tres: str, zone: tzinfo | None) -> Chart | None:
    curve, amounts = entry.curve(tres), entry.tres[tres].amounts
    total = amounts.total if amounts else 0
    if not curve or not (total or curve[-1][1]):
        return None
    (start, _), (now, used) = curve[0], curve[-1]
    closing = entry.period.end and entry.period.end.timestamp()
    runs_out = amounts and amounts.runs_out and amounts.runs_out.timestamp()
    end = (closing if amounts else None) or runs_out or now
    forecast = []
    if runs_out:
        forecast = [(now, used), (runs_out, total)]
    elif amounts and not amounts.is_used_up and now < end and not entry.is_limited_above(tres):
        rate = recent_rate(entry.meter, tres, entry.period)
        forecast = [(now, used), (end, min(total, used + rate * (end - now)))]
    highest = words.in_hours(tres, max(total, used))
    step = _round_step(highest / _MOST_TICKS)
    top = step * ceil(highest / step - 1e-9)

    def x(time: float) -> float:
        return round(100 * (time - start) / (end - start), 2)

    def y(minutes: float) -> float:
        return round(100 - 100 * words.in_hours(tres, minutes) / top, 2)

    def points(line: Iterable[tuple[float, float]]) -> str:
        return " ".join(f"{x(time):g},{y(minutes):g}" for time, minutes in line)

    return Chart(
        points(curve),
        points([*curve, (now, 0)]),
        points(forecast),
        points([(start, 0), (end, total)] if closing and total else []),
        y(total) if amounts else None,
        [Tick(x(time), label) for time, label in _times(start, end, zone) if x(time) <= 92],
        [Tick(round(100 - 100 * n * step / top, 2), _short(n * step)) for n in range(round(top / step) + 1)],
    )


class MonthBar(NamedTuple):
    month: str
    year: str  # only of the first bar and of each January
    height: float  # up to 1
    value: str


def month_bars(months: Mapping[datetime, Mapping[str, float] | None], tres: str, zone: tzinfo | None) -> list[MonthBar]:
    highest = max((used.get(tres, 0) for used in months.values() if used), default=0) or 1
    bars: list[MonthBar] = []
    for start, used in months.items():
        local = start.astimezone(zone)
        names = f"{local:%b}", f"{local:%Y}" if local.month == 1 or not bars else ""
        if used is None:
            bars.append(MonthBar(*names, 0, "?"))
        else:
            minutes = used.get(tres, 0)
            bars.append(MonthBar(*names, minutes / highest, _short(float(f"{words.in_hours(tres, minutes):.3g}"))))
    return bars


def _round_step(least: float) -> float:
    power: float = 10 ** floor(log10(least))
    return next(power * factor for factor in (1, 2, 2.5, 5, 10) if power * factor >= least)


def _short(amount: float) -> str:
    size, suffix = next(((s, name) for s, name in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if amount >= s), (1, ""))
    return f"{amount / size:.4g}{suffix}"


def _times(start: float, end: float, zone: tzinfo | None) -> list[tuple[float, str]]:
    """The starts of months, or of days, whichever the span has several of."""
    first, last = (datetime.fromtimestamp(time, zone).date() for time in (start, end))
    days = [first + timedelta(count) for count in range((last - first).days + 1)]
    days = [day for day in days if start <= When(day).start(zone).timestamp() < end]
    months = [day for day in days if day.day == 1]

    def label(day: date) -> str:
        return f"{day:%b %Y}" if len(months) > 6 else f"{day.day} {day:%b}"

    chosen = months if len(months) >= 3 else days
    return [(When(day).start(zone).timestamp(), label(day)) for day in chosen[:: ceil(len(chosen) / _MOST_TICKS) or 1]]
