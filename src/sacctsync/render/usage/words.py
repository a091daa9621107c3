"""How the text and the page both word amounts, periods and forecasts."""

from datetime import datetime, time, timedelta, tzinfo
from math import inf

from sacctsync.allocations.account_usage import AccountUsage
from sacctsync.allocations.ledger import Amounts, Entry
from sacctsync.allocations.running import Enforced
from sacctsync.allocations.words import amount, extra_terms
from sacctsync.config.grant import Period
from sacctsync.model.money import MONEY, format_money
from sacctsync.model.units import counts_mebibytes

UNKNOWN = "unknown"


def unit(tres: str, currency: str = "") -> str:
    if tres == MONEY:
        return currency
    return "GiB h" if counts_mebibytes(tres) else "h"


def in_hours(tres: str, minutes: float) -> float:
    """Money is in the currency."""
    if tres == MONEY:
        return minutes / 100
    return minutes / 60 / (1024 if counts_mebibytes(tres) else 1)


def hours(tres: str, minutes: float | None) -> str:
    if minutes is None:
        return UNKNOWN
    if minutes == inf:
        return "unlimited"
    if tres == MONEY:
        return format_money(minutes)
    number = in_hours(tres, minutes)
    if 0 < number < 0.005:
        return f"under 0.01 {unit(tres)}"
    digits = (abs(number) < 100) + (abs(number) < 10)  # three significant ones
    return f"{round(number, digits) + 0.0:,.15g} {unit(tres)}"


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


def label(tres: str, entry: AccountUsage) -> str:
    return f"money ({entry.currency})" if tres == MONEY else tres


def grants(amounts: Amounts | None) -> tuple[Entry, ...]:
    """Those that say more than the balance itself does."""
    if amounts and (len(amounts.entries) > 1 or any(it.grant.reason for it in amounts.entries)):
        return amounts.entries
    return ()


def terms(entry: AccountUsage) -> list[str]:
    """What else a reader needs to know of the figures."""
    remarks = [f"its grant includes an extra: {extra_terms(extra, entry.currency)}" for extra in entry.extras]
    for tres, use in entry.tres.items():
        if use.amounts and use.amounts.overdraft and use.amounts.left > 0:
            overdraft = amount(tres, use.amounts.overdraft, entry.currency)
            remarks.append(f"an overdraft of {overdraft} is not taken from what was granted later")
        if use.amounts and use.amounts.uncharged:
            uncharged = amount(tres, use.amounts.uncharged, entry.currency)
            remarks.append(f"{uncharged} of its use is not charged, since no grant of {tres} was in force then")
    if len(entry.meter.charges) > 1:
        remarks.append(f"these figures are those of its pool: {', '.join(sorted(entry.meter.charges))}")
    return remarks


def enforcement(enforced: Enforced) -> str:
    """Which way is in force, and what can overdraw it."""
    if enforced.by == "limit":
        pool = ". Until the next run, each cluster can start jobs on the same hours" if enforced.is_pooled else ""
        return (
            "enforced by Slurm's limit: a job starts only if its whole time limit fits into what is left. "
            "It can overdraw by 1%, and by what the controller's count lags or decays between two runs of sacctsync"
        ) + pool
    if enforced.by == "stopping":
        return (
            f"enforced by stopping starts once it is used up, because {enforced.cause}. "
            "Running jobs finish, so it can overdraw by all that they still use then"
        )
    return f"not enforced, because {enforced.cause}. It can overdraw without bound"
