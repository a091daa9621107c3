"""How plans, findings and mail speak of a balance."""

from collections.abc import Iterable
from datetime import datetime, time
from math import inf
from operator import itemgetter

from sacctsync.allocations.balance import Balance
from sacctsync.allocations.ledger import Amounts
from sacctsync.config.allocation import Allocation
from sacctsync.config.grant import MONTHS, Extra, Grant
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.job_usage import Runaway
from sacctsync.model.money import MONEY, format_money
from sacctsync.model.names import counted, some
from sacctsync.model.units import counts_mebibytes, format_hours


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def hours(tres: str, minutes: float, currency: str = "") -> str:
    """Memory is counted in GiB-hours, and money in cents."""
    if minutes == inf:
        return "unlimited"
    if tres == MONEY:
        return format_money(max(0, minutes), currency)
    unit = "GiB h" if counts_mebibytes(tres) else "h"
    if minutes <= 0:
        return f"0 {unit}"
    if counts_mebibytes(tres):
        minutes /= 1024
    return format_hours(minutes * 60).replace(" h", f" {unit}")


def amount(tres: str, minutes: float, currency: str) -> str:
    """Such as "1,000 h of cpu" or "99.50 EUR"."""
    if minutes == inf:
        return f"unlimited {tres}"
    return hours(tres, minutes, currency) if tres == MONEY else f"{hours(tres, minutes)} of {tres}"


def terms(allocation: Allocation) -> str:
    """Such as "1,000 h of cpu, every year, from 2026-10-01"."""
    parts = ["; ".join(grant_terms(grant, allocation.currency) for grant in allocation.grants)]
    if allocation.pooled:
        parts.append("pooled")
    if not allocation.takes_effect:
        parts.append("not enforced")
    elif not allocation.stops:
        parts.append(f"then {when_used_up(allocation)}")
    return ("; " if len(allocation.grants) > 1 else ", ").join(parts)


def when_used_up(allocation: Allocation) -> str:
    if allocation.stops:
        return "jobs that need it wait"
    if allocation.fallback_qos:
        return f"only jobs under qos {allocation.fallback_qos} start, which becomes the default"
    values = [
        f"{name} is {ASSOCIATION_FIELDS[name].show(item.value)}" for name, item in allocation.reduced_values.items()
    ]
    return " and ".join(values) or "jobs still start"


def quota_in_its_place(qos: str, tres: str) -> str:
    return f"the grptresmins of qos {qos} takes the place of the limit on {tres} for its jobs"


def grant_terms(grant: Grant, currency: str) -> str:
    dates = grant.dates
    parts = [amount(tres, minutes, currency) for tres, minutes in grant.amounts.items()]
    parts += [f"every {name}" for name, months in MONTHS.items() if months == dates.months]
    if dates.first:
        parts.append(f"from {dates.first}")
    if dates.last:
        parts.append(f"until {dates.last}")
    if grant.carry_over:
        parts.append(f"{grant.carry_over:g}% carried over")
    parts[-1] += _reasons([grant])
    if grant.extras:
        parts.append(counted(len(grant.extras), "extra") + _reasons(grant.extras))
    return ", ".join(parts)


def extra_terms(extra: Extra, currency: str) -> str:
    """Such as "+500 h of cpu on 2027-02-10 (refund for the outage)"."""
    amounts = []
    for tres, minutes in extra.amounts.items():
        sign = "-" if minutes < 0 else "+"
        amounts.append(sign + amount(tres, abs(minutes), currency))
    return f"{' and '.join(amounts)} on {extra.time.date()}{_reasons([extra])}"


def _reasons(items: Iterable[Extra | Grant]) -> str:
    reasons = [" ".join(item.reason.split()) for item in items if item.reason]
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


def use(tres: str, amounts: Amounts, currency: str) -> str:
    return f"{hours(tres, amounts.used)} of {amount(tres, amounts.total, currency)} are used ({int(amounts.percent)}%)"


def leaves(tres: str, amounts: Amounts, now: datetime, currency: str) -> str:
    """Such as "1,200 h of cpu; runs out about 3 March"."""
    if amounts.is_used_up:
        return f"no {tres}, with {hours(tres, amounts.used)} of {hours(tres, amounts.total, currency)} used"
    forecast = f"; runs out about {day(amounts.runs_out, now)}" if amounts.runs_out else ""
    return amount(tres, amounts.left, currency) + forecast


def summary(balance: Balance, now: datetime) -> str:
    """What follows "the allocation"."""
    allocation = balance.allocation
    if not balance.period:
        return outside_its_dates(allocation, now)
    if not balance.tres:
        return "is unlimited at present"
    text = "leaves " + ", and ".join(leaves(*pair, now, allocation.currency) for pair in balance.tres.items())
    if allocation.pooled:
        text += "; it is pooled"
    extras = allocation.extras_in(balance.period)
    if reasons := _reasons(extras):
        text += f"; it has {counted(len(extras), 'extra')}{reasons}"
    return text


def outside_its_dates(allocation: Allocation, now: datetime) -> str:
    """What follows "the allocation", at a time at which no grant is in force."""
    dates = [grant.dates for grant in allocation.grants]
    if coming := [(period.start, it.first) for it in dates if (period := it.following(now))]:
        return f"starts on {min(coming, key=itemgetter(0))[1]}"
    return f"ended on {max(((it.end or now, it.last) for it in dates), key=itemgetter(0))[1]}"


def renewal(balance: Balance, tres: str, now: datetime) -> str:
    if next_start := balance.next_start(tres):
        return f"the next period starts on {start(next_start, now)}"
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
