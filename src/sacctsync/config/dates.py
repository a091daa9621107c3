"""Dates as people write them. One without an offset has no time zone until `in_zone` gives it the site's."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_CLOCK = re.compile(
    r"(.+?)(?:[T ]|, )\s*(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?) ?([ap]m)? ?(Z|UTC|[+-]\d\d:?\d\d)?", re.IGNORECASE
)
_FORMS = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d")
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
def parse_when(text: str) -> When:
    """Any spelling that can mean one day only."""
    match = _CLOCK.fullmatch(text[:100])
    words = " ".join(re.split(r"[\s,./-]+", (match[1] if match else text[:100]).strip()))
    days = set()
    for form in _FORMS:
        with suppress(ValueError):
            days.add(datetime.strptime(words, form).date())  # noqa: DTZ007
    if len(days) > 1:
        raise ValueError(f"{text!r} can mean {' or '.join(map(str, sorted(days)))}; write the one that you mean")
    if not days or (day := days.pop()).year not in _YEARS:
        raise ValueError(f"{text!r} is not a day from 1970 to 2999; write it like 2027-06-30 or 2027-06-30 17:00")
    return When(day, _clock(text, *match.groups("")[1:]) if match else None)


def _clock(text: str, digits: str, half: str, offset: str) -> time:
    try:
        clock = time.fromisoformat(
            f"{digits.zfill(len(digits) + (digits[1] == ':'))}{offset.upper().replace('UTC', 'Z')}"
        )
    except ValueError:
        raise ValueError(f"{text!r} has no valid time of day; write it from 00:00 to 23:59") from None
    hour = clock.hour % 12 + 12 * (half.lower() == "pm") if half else clock.hour
    return clock.replace(hour=hour, microsecond=0)


def parse_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as Europe/Berlin or UTC") from None
