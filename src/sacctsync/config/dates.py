"""Dates as people write them. One without an offset has no time zone until `in_zone` gives it the site's."""

import re
from calendar import monthrange
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

Order = Literal["day-first", "month-first"]  # how 01/07/2031 is read

_CLOCK = re.compile(
    r"(.+?)(?:[T ]|, )\s*(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|[+-]\d\d:?\d\d)?", re.IGNORECASE
)
_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")
_MONTHS = ("%Y %m", "%m %Y", "%b %Y", "%B %Y")
_YEARS = range(1970, 3000)


class When(NamedTuple):
    day: date
    clock: time | None = None

    def start(self, zone: tzinfo | None) -> datetime:
        """Without a zone, in the host's."""
        return in_zone(datetime.combine(self.day, self.clock or time()), zone)

    def end(self, zone: tzinfo | None) -> datetime:
        """The first moment after it. A day without a time is included whole."""
        return self.start(zone) if self.clock else When(self.day + timedelta(days=1)).start(zone)

    def __str__(self) -> str:
        seconds = "seconds" if self.clock and self.clock.second else "minutes"
        return f"{self.day} {self.clock.isoformat(seconds)}" if self.clock else str(self.day)


def in_zone(moment: datetime, zone: tzinfo | None) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=zone) if zone else moment.astimezone()


@lru_cache(maxsize=4096)
def parse_when(text: str, order: Order | None = None, *, last: bool = False) -> When:
    """Any spelling that can mean one day only. A month is its first day, or with `last` its last."""
    match = _CLOCK.fullmatch(text[:100])
    if match:
        return When(_day(match[1], order), _clock(text, *match.groups("")[1:]))
    if month := _read(text, *_MONTHS):
        return When(month.replace(day=monthrange(month.year, month.month)[1]) if last else month)
    return When(_day(text, order))


def _day(text: str, order: Order | None) -> date:
    if day := _read(text, *_DAYS):
        return day
    readings = {"day-first": _read(text, "%d %m %Y"), "month-first": _read(text, "%m %d %Y")}
    days = [day for day in readings.values() if day]
    if not days:
        raise ValueError(f"{text!r} is not a day from 1970 to 2999; write it like 2027-06-30 or 2027-06-30 17:00")
    if "." in text:
        return days[0]
    if order:
        if day := readings[order]:
            return day
        raise ValueError(f"{text!r} is not {order}, as the setting date_order says; write it like {days[0]}")
    if len(set(days)) > 1:
        cure = "write the one that you mean, or for the files set date_order to day-first or month-first"
        raise ValueError(f"{text!r} can mean {min(days)} or {max(days)}; {cure}")
    return days[0]


def _read(text: str, *forms: str) -> date | None:
    words = " ".join(re.split(r"[\s,./-]+", text[:100].strip()))
    for form in forms:
        with suppress(ValueError):
            if (day := datetime.strptime(words, form).date()).year in _YEARS:  # noqa: DTZ007
                return day
    return None


def _clock(text: str, digits: str, half: str, offset: str) -> time:
    if digits[1] == ":":
        digits = f"0{digits}"
    try:
        clock = time.fromisoformat(digits + offset.upper().replace("UTC", "Z")).replace(microsecond=0)
    except ValueError:
        raise ValueError(f"{text!r} has no valid time of day; write it from 00:00 to 23:59") from None
    if not half:
        return clock
    hour = clock.hour % 12 + 12 * (half.lower() == "pm")
    if not 1 <= clock.hour <= 12 and hour != clock.hour:
        raise ValueError(f"{text!r} has no valid time of day: {digits} is not {half.lower()}")
    return clock.replace(hour=hour)


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin or UTC") from None
