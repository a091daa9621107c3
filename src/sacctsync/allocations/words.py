"""How plans, findings and mail speak of a balance."""

from collections.abc import Iterable
from datetime import datetime, time

from sacctsync.allocations.balance import Amounts, Balance
from sacctsync.config.allocation import MONTHS, Allocation
from sacctsync.model.job_usage import Runaway
from sacctsync.model.names import counted, some
from sacctsync.model.units import counts_mebibytes, format_hours


def hours(tres: str, minutes: float) -> str:
    """Memory is counted in GiB-hours."""
    is_memory = counts_mebibytes(tres)
    text = format_hours(minutes * 60 / (1024 if is_memory else 1)) if minutes > 0 else "0 h"
    return text.replace(" h", " GiB h") if is_memory else text


def terms(allocation: Allocation) -> str:
    """Such as "1,000 h of cpu, every year, from 2026-10-01"."""
    parts = [
        *(f"{hours(tres, minutes)} of {tres}" for tres, minutes in allocation.minutes.items()),
        *(f"every {name}" for name, months in MONTHS.items() if months == allocation.months),
        f"from {allocation.first}" if allocation.first else "",
        f"until {allocation.last}" if allocation.last else "",
        f"{allocation.carry_over:g}% carried over" if allocation.carry_over else "",
        counted(len(allocation.extras), "extra") if allocation.extras else "",
        "" if allocation.stops else "not enforced",
    ]
    return ", ".join(filter(None, parts))


def day(moment: datetime, now: datetime) -> str:
    """Such as "3 March". A day that is far off gets its year."""
    return f"{moment.day} {moment:%B}" + (f" {moment.year}" if abs(moment - now).days > 180 else "")


def start(moment: datetime, now: datetime) -> str:
    return day(moment, now) + (f" at {moment:%H:%M}" if moment.time() != time() else "")


def use(tres: str, amounts: Amounts) -> str:
    return f"{hours(tres, amounts.used)} of {hours(tres, amounts.total)} of {tres} are used ({int(amounts.percent)}%)"


def leaves(tres: str, amounts: Amounts, now: datetime) -> str:
    """Such as "1,200 h of cpu; runs out about 3 March"."""
    if amounts.is_used_up:
        return f"no {tres}, with {hours(tres, amounts.used)} of {hours(tres, amounts.total)} used"
    forecast = f"; runs out about {day(amounts.runs_out, now)}" if amounts.runs_out else ""
    return f"{hours(tres, amounts.left)} of {tres}{forecast}"


def summary(balance: Balance, now: datetime) -> str:
    """What follows "the allocation"."""
    allocation = balance.allocation
    if balance.period:
        return "leaves " + ", and ".join(leaves(tres, amounts, now) for tres, amounts in balance.tres.items())
    return f"starts on {allocation.first}" if allocation.next_change(now) else f"ended on {allocation.last}"


def renewal(balance: Balance, now: datetime) -> str:
    return f"the next period starts on {start(balance.next_start, now)}" if balance.next_start else "no period follows"


def not_counted(cluster: str, runaways: Iterable[Runaway]) -> str:
    named = some("job", [f"{job.id} ({job.user} in {job.account})" for job in runaways])
    return (
        f"not counted on {cluster}: {named}, which the database has as running and the controller does not know; "
        "an administrator can end such records with `sacctmgr show runawayjobs`"
    )
