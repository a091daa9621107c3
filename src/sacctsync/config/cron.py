"""Reads a schedule as crontab(5) does. APScheduler's own reader numbers the weekdays differently."""

import calendar
import re
from typing import NamedTuple

WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_ITEM = re.compile(r"(?:\*|(\w{1,4})-(\w{1,4}))(?:/(\d{1,4}))?|(\w{1,4})", re.ASCII)
_LEAP_YEAR = 2024


class Cron(NamedTuple):
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]  # 0 is Sunday
    either_day: bool  # a date fits if its day or its weekday does; otherwise both must

    @property
    def has_a_date(self) -> bool:
        return any(min(self.days) <= calendar.monthrange(_LEAP_YEAR, month)[1] for month in self.months)


def parse_cron(text: str) -> Cron:
    words = _NICKNAMES.get(text.strip().lower(), text).lower().split()
    if len(words) != 5:
        raise ValueError(f"{text!r} is not a cron schedule: write minute, hour, day, month and weekday, or @daily")
    minute, hour, day, month, weekday = words
    cron = Cron(
        _field("minute", minute, 0, 59),
        _field("hour", hour, 0, 23),
        _field("day", day, 1, 31),
        _field("month", month, 1, 12, _MONTHS),
        frozenset(number % 7 for number in _field("weekday", weekday, 0, 7, WEEKDAYS)),
        not day.startswith("*") and not weekday.startswith("*"),
    )
    if not cron.either_day and not cron.has_a_date:
        raise ValueError(f"{text!r} would never run: no such date exists")
    return cron


def _field(what: str, text: str, low: int, high: int, names: tuple[str, ...] = ()) -> frozenset[int]:
    def number(word: str) -> int:
        value = int(word) if word.isdigit() else low + names.index(word) if word in names else -1
        if not low <= value <= high:
            by_name = f", or {names[0]} to {names[-1]}" if names else ""
            raise ValueError(f"the {what} {word!r} is not from {low} to {high}{by_name}")
        return value

    numbers: set[int] = set()
    for item in text.split(","):
        if not (match := _ITEM.fullmatch(item)):
            raise ValueError(f"the {what} {item!r} is not a number, a range such as 1-5, or a step such as */2")
        first, last = number(match[1] or match[4] or str(low)), number(match[2] or match[4] or str(high))
        if names is WEEKDAYS and first > last == 0:
            last = 7  # fri-sun
        if first > last or not (step := int(match[3] or 1)):
            raise ValueError(f"the {what} {item!r} selects nothing")
        numbers.update(range(first, last + 1, step))
    return frozenset(numbers)
