"""How the text and the page both word amounts, periods and forecasts."""

from datetime import datetime, time, timedelta, tzinfo
from math import inf

from sacctsync.allocations.account_usage import AccountUsage
from sacctsync.allocations.balance import Amounts
from sacctsync.allocations.running import Enforced
from sacctsync.allocations.words import extra_terms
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
    if minutes == inf:
        return "unlimited"
    amount = in_hours(tres, minutes)
    if 0 < amount < 0.005:
        return f"under 0.01 {unit(tres)}"
    digits = (abs(amount) < 100) + (abs(amount) < 10)  # three significant ones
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
    if not (part and whole):
        return ""
    return f"{part / whole:.0%}" if part / whole >= 0.005 else "<1%"


def extras(entry: AccountUsage) -> list[str]:
    return [f"its grant includes an extra: {extra_terms(extra)}" for extra in entry.extras]


def enforcement(enforced: Enforced) -> str:
    """Which way is in force, and what can overdraw it."""
    if enforced.by == "limit":
        return (
            "enforced by Slurm's limit: a job starts only if its whole time limit fits into what is left. "
            "It can overdraw by 1%, and by what the controller's count lags or decays between two runs of sacctsync"
        )
    if enforced.by == "stopping":
        return (
            f"enforced by stopping starts once it is used up, because {enforced.cause}. "
            "Running jobs finish, so it can overdraw by all that they still use then"
        )
    return f"not enforced, because {enforced.cause}. It can overdraw without bound"
