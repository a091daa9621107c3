"""Reads a schedule as crontab(5) does, with cronsim. APScheduler's own reader numbers the weekdays differently."""

import re
from datetime import datetime
from typing import NamedTuple

from cronsim import CronSim, CronSimError

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_VALUE = r"([0-9]{1,4}|[a-z]{3})"
_ITEM = re.compile(rf"{_VALUE}|(\*|{_VALUE}-{_VALUE})(/[0-9]{{1,4}})?")  # cronsim alone would also take L and 5#2
_RANGE_TO_SUNDAY = re.compile(r"\b(?!0+-|sun-)(\w+)-(0+|sun)\b")  # cronsim takes fri-7, but not fri-sun
_ADVICE = "values must be in range, ranges must go upwards, steps cannot be 0, and the date must exist"


class Cron(NamedTuple):
    expression: str  # as cronsim reads it
    every_hour: bool


def parse_cron(text: str) -> Cron:
    fields = _NICKNAMES.get(text.strip().lower(), text).lower().split()
    if len(fields) != 5:
        raise ValueError(f"{text!r} is not a cron schedule: write minute, hour, day, month and weekday, or @daily")
    for item in ",".join(fields).split(","):
        if not _ITEM.fullmatch(item):
            raise ValueError(f"{item!r} is not a number, a name such as mon, a range such as 1-5 or a step such as */2")
    expression = " ".join([*fields[:4], _RANGE_TO_SUNDAY.sub(r"\1-7", fields[4])])
    try:
        return Cron(expression, every_hour=len(CronSim(expression, datetime.min).hours) == 24)  # noqa: DTZ901
    except CronSimError as error:
        raise ValueError(f"{error} in {text!r}: {_ADVICE}") from None
