"""How the text and the page both word amounts, periods and forecasts."""

from datetime import datetime, time, timedelta, tzinfo

from sacctsync.allocations.balance import Amounts
from sacctsync.config.allocation import Period
from sacctsync.model.units import counts_mebibytes

UNKNOWN = "unknown"


def unit(tres: str) -> str:
    return "GiB h" if counts_mebibytes(tres) else "h"


def in_hours(tres: str, minutes: float) -> float:
    return minutes / 60 / (1024 if counts_mebibytes(tres) else 1)


def hours(tres: str, minutes: float | None) -> str:
    if minutes is None:
        return UNKNOWN
    amount = in_hours(tres, minutes)
    if 0 < amount < 0.005:
        return f"under 0.01 {unit(tres)}"
    digits = 0 if abs(amount) >= 100 else 1 if abs(amount) >= 10 else 2
    return f"{round(amount, digits) + 0.0:,.15g} {unit(tres)}"


def first_and_last(period: Period, zone: tzinfo | None) -> tuple[str, str]:
    """As the files write them: a last day without a time is included whole."""
    start, end = period.start.astimezone(zone), period.end and period.end.astimezone(zone)
    first = f"{start:%Y-%m-%d}" if start.time() == time() else f"{start:%Y-%m-%d %H:%M}"
    if not end:
        return first, ""
    return first, str(end.date() - timedelta(1)) if end.time() == time() else f"{end:%Y-%m-%d %H:%M}"


def span(period: Period, zone: tzinfo | None) -> str:
    first, last = first_and_last(period, zone)
    return f"{first} to {last}" if last else f"since {first}"


def day(moment: datetime, zone: tzinfo | None) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d}"


def outlook(amounts: Amounts, zone: tzinfo | None) -> str:
    if amounts.is_used_up:
        return "used up"
    return f"runs out about {day(amounts.runs_out, zone)}" if amounts.runs_out else ""


def share(part: float, whole: float | None) -> str:
    return "" if not (part and whole) else f"{part / whole:.0%}" if part / whole >= 0.005 else "<1%"
