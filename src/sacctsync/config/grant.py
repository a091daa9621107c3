"""One grant of an allocation: so much of each TRES for each of its periods."""

from calendar import monthrange
from collections.abc import Iterator, Mapping
from datetime import date, datetime, tzinfo
from functools import lru_cache
from math import inf
from typing import NamedTuple

from sacctsync.config.dates import When
from sacctsync.errors import Place
from sacctsync.model.overlays import NOTHING

MONTHS = {"month": 1, "quarter": 3, "year": 12}
_CALENDAR = When(date(2000, 1, 1))


class Period(NamedTuple):
    start: datetime
    end: datetime | None  # the first moment after it; None if it never ends

    def holds(self, time: datetime) -> bool:
        return self.start <= time and (self.end is None or time < self.end)


class Dates(NamedTuple):
    months: int = 0  # the length of a period; 0 if there is only one, which then has a `first`
    first: When | None = None
    last: When | None = None
    zone: tzinfo | None = None

    @property
    def start(self) -> datetime | None:
        return self.first.start(self.zone) if self.first else None

    @property
    def end(self) -> datetime | None:
        return self.last.end(self.zone) if self.last else None

    def period(self, time: datetime) -> Period | None:
        """The one that holds this time. None outside the dates."""
        return _period(self, time)

    def before(self, period: Period) -> Period | None:
        return self.period(period.start - datetime.resolution)

    def _after(self, period: Period) -> Period | None:
        return self.period(period.end) if period.end else None

    def following(self, time: datetime) -> Period | None:
        """The first period that starts after this time."""
        if period := self.period(time):
            return self._after(period)
        return self.period(self.start) if self.start and time < self.start else None

    def periods(self, since: datetime, until: datetime) -> Iterator[Period]:
        """Those that share a moment with this span, whose end is not part of it."""
        period = self.period(since) or self.following(since)
        while period and period.start < until:
            yield period
            period = self._after(period)

    def turn(self, period: Period, *, lasts: bool) -> tuple[float, ...]:
        """Use is charged first to the period that sorts first.

        Of those that end together, as with their account, what is renewed goes first and what was to last goes last.
        """
        return period.end.timestamp() if period.end else inf, self.months or inf, lasts, period.start.timestamp()


@lru_cache(maxsize=4096)  # thousands of accounts have the same dates
def _period(dates: Dates, time: datetime) -> Period | None:
    start, end = dates.start, dates.end
    if (start and time < start) or (end and time >= end):
        return None
    if not dates.months:
        return Period(start or time, end)
    anchor = (dates.first or _CALENDAR).day
    # One too many at first, since `time` may be in another zone than the periods.
    count = ((time.year - anchor.year) * 12 + time.month - anchor.month + 1) // dates.months
    while _start_of(dates, count) > time:
        count -= 1
    following = _start_of(dates, count + 1)
    return Period(_start_of(dates, count), min(following, end or following))


def _start_of(dates: Dates, count: int) -> datetime:
    """Periods that start on the 31st start on the last day of a shorter month."""
    day, clock = dates.first or _CALENDAR
    year, month = divmod(day.year * 12 + day.month - 1 + count * dates.months, 12)
    return When(date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])), clock).start(dates.zone)


class Extra(NamedTuple):
    time: datetime
    amounts: Mapping[str, float]  # as in a grant; may be negative
    reason: str = ""
    place: Place | None = None


class Grant(NamedTuple):
    amounts: Mapping[str, float]  # for each period: minutes by TRES, and cents of money; `inf` for unlimited
    dates: Dates
    carry_over: float = 0  # in percent
    extras: tuple[Extra, ...] = ()
    reason: str = ""
    lasts: bool = False  # it has no `every`, and no `until` but the account's
    place: Place | None = None
    places: Mapping[str, Place] = NOTHING  # of its keys, such as the amounts

    def granted(self, tres: str, period: Period) -> float:
        """With the extras."""
        amount = self.amounts[tres]
        for extra in self.extras:
            if period.holds(extra.time):
                amount += extra.amounts.get(tres, 0)
        return amount

    def most(self, tres: str, time: datetime) -> float:
        """What no period from this time on can exceed, with extras and what is carried."""
        period = self.dates.period(time)
        if not period and not self.dates.following(time):
            return 0
        since = (self.dates.before(period) or period).start if period else time
        extras = sum(max(0, extra.amounts.get(tres, 0)) for extra in self.extras if extra.time >= since)
        return (self.amounts.get(tres, 0) + extras) * (1 + self.carry_over / 100)

    def turn(self, period: Period) -> tuple[float, ...]:
        return self.dates.turn(period, lasts=self.lasts)
