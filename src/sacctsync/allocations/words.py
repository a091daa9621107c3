"""How plans, findings and mail speak of a balance."""

from collections.abc import Iterable
from datetime import datetime, time

from sacctsync.allocations.balance import Amounts, Balance
from sacctsync.config.allocation import MONTHS, Allocation, Extra
from sacctsync.model.job_usage import Runaway
from sacctsync.model.names import counted, some
from sacctsync.model.units import counts_mebibytes, format_hours


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def hours(tres: str, minutes: float) -> str:
    """Memory is counted in GiB-hours."""
    unit = "GiB h" if counts_mebibytes(tres) else "h"
    if minutes <= 0:
        return f"0 {unit}"
    if counts_mebibytes(tres):
        minutes /= 1024
    return format_hours(minutes * 60).replace(" h", f" {unit}")


def terms(allocation: Allocation) -> str:
    """Such as "1,000 h of cpu, every year, from 2026-10-01"."""
    parts = [f"{hours(tres, minutes)} of {tres}" for tres, minutes in allocation.minutes.items()]
    parts += [f"every {name}" for name, months in MONTHS.items() if months == allocation.months]
    if allocation.first:
        parts.append(f"from {allocation.first}")
    if allocation.last:
        parts.append(f"until {allocation.last}")
    if allocation.carry_over:
        parts.append(f"{allocation.carry_over:g}% carried over")
    if allocation.extras:
        parts.append(counted(len(allocation.extras), "extra") + _reasons(allocation.extras))
    if not allocation.stops:
        parts.append("not enforced")
    return ", ".join(parts)


def extra_terms(extra: Extra) -> str:
    """Such as "+500 h of cpu on 2027-02-10 (refund for the outage)"."""
    amounts = []
    for tres, minutes in extra.minutes.items():
        sign = "-" if minutes < 0 else "+"
        amounts.append(f"{sign}{hours(tres, abs(minutes))} of {tres}")
    return f"{' and '.join(amounts)} on {extra.time.date()}{_reasons([extra])}"


def _reasons(extras: Iterable[Extra]) -> str:
    reasons = [" ".join(extra.reason.split()) for extra in extras if extra.reason]
    return f" ({'; '.join(reasons)})" if reasons else ""


def day(moment: datetime, now: datetime) -> str:
    """Such as "3 March". A day that is far off gets its year."""
    if abs(moment - now).days > 180:
        return f"{moment.day} {moment:%B %Y}"
    return f"{moment.day} {moment:%B}"


def start(moment: datetime, now: datetime) -> str:
    """The day, with the time unless it is midnight."""
    if moment.time() == time():
        return day(moment, now)
    return f"{day(moment, now)} at {moment:%H:%M}"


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
    if not balance.period:
        return outside_its_dates(balance.allocation, now)
    text = "leaves " + ", and ".join(leaves(tres, amounts, now) for tres, amounts in balance.tres.items())
    extras = balance.allocation.extras_in(balance.period)
    if reasons := _reasons(extras):
        text += f"; it has {counted(len(extras), 'extra')}{reasons}"
    return text


def outside_its_dates(allocation: Allocation, now: datetime) -> str:
    """What follows "the allocation", at a time that none of its periods holds."""
    if allocation.start and now < allocation.start:
        return f"starts on {allocation.first}"
    return f"ended on {allocation.last}"


def renewal(balance: Balance, now: datetime) -> str:
    if balance.next_start:
        return f"the next period starts on {start(balance.next_start, now)}"
    return "no period follows"


def not_counted(cluster: str, runaways: Iterable[Runaway]) -> str:
    named = some("job", [f"{job.id} ({job.user} in {job.account})" for job in runaways])
    return (
        f"not counted on {cluster}: {named}, which the database has as running and the controller does not know; "
        "an administrator can end such records with `sacctmgr show runawayjobs`"
    )


def guessed_factor(qos: str, changed: datetime) -> str:
    return (
        f"use under qos {qos} before {changed:%Y-%m-%d %H:%M} counts at the default usage factor, 1, "
        "since Slurm had purged the earlier factor from its transaction log before sacctsync first read it"
    )
