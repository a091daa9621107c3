"""The host's time zone, which counts where the settings name none."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from tzlocal import get_localzone_name


def host_zone_name() -> str:
    """A zone whose clocks agree with the host's from last year to next year, or "" if there is none.

    /etc/localtime may be missing or a nameless copy, and /etc/timezone may be out of date.
    """
    now = datetime.now(UTC)
    local = [(now + timedelta(days=day)).astimezone() for day in range(-366, 367)]
    for name in _likeliest_first():
        with suppress(ZoneInfoNotFoundError, ValueError):
            zone = ZoneInfo(name)
            if all(moment.astimezone(zone).utcoffset() == moment.utcoffset() for moment in local):
                return name
    return ""


def _likeliest_first() -> Iterator[str]:
    with suppress(ZoneInfoNotFoundError):  # the host's files contradict each other
        yield get_localzone_name() or "UTC"
    yield "UTC"
    yield from sorted(available_timezones() - {"localtime"})
