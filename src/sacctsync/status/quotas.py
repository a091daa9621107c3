"""Usage against the quotas of one association or QOS, and when a used-up quota has room again."""

import math
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time, timedelta

from sacctsync.model.controller import SlurmConf
from sacctsync.model.fields import QUOTAS
from sacctsync.model.stops import ENDLESS_AMOUNT
from sacctsync.model.units import format_time
from sacctsync.status.half_lives import Level, half_lives, never_decays
from sacctsync.status.report import NEARLY, HalfLife, Quota, Recovery

_ROUNDED_DOWN_TO = {"grptresmins": 1, "grpwall": 0.01}  # minutes, in what the controller prints
_LN_2 = 0.693  # as Slurm has it
_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


def quotas_of(
    levels: Sequence[Level], conf: SlurmConf | None, now: datetime
) -> tuple[tuple[Quota, ...], tuple[HalfLife, ...]]:
    """The first level's quotas and half-lives. A limit is the controller's, or the database's where that is unknown."""
    own = levels[0]
    amounts: list[tuple[str, str, int, float | None]] = []
    for field in QUOTAS:
        known = own.enforced if own.enforced and field not in own.enforced.unknown else None
        limits = (known.limits if known else own.stored).get(field)
        if isinstance(limits, int):
            amounts.append((field, "", limits, known.usage.get(field, 0) if known else None))
        elif limits:
            amounts += [
                (field, tres, limit, known.usage.get(field, {}).get(tres, 0) if known else None)
                for tres, limit in limits.items()
                if limit != ENDLESS_AMOUNT
            ]
    lives = half_lives(levels, [tres for _, tres, _, _ in amounts if tres], conf)
    seconds = {life.tres: life.reported for life in lives}
    seconds[""] = 0 if never_decays(own) else conf.half_life if conf else None

    def quota(field: str, tres: str, limit: int, used: float | None) -> Quota:
        if used is None or used < limit:
            return Quota(field, tres, limit, used)
        return Quota(
            field, tres, limit, used, recovery(used + _ROUNDED_DOWN_TO[field], limit, seconds[tres], conf, now)
        )

    return tuple(quota(*amount) for amount in amounts), lives


def quota_facts(
    quotas: Sequence[Quota], conf: SlurmConf | None, shared_with: str = ""
) -> Iterator[tuple[str, str, str]]:
    """The code, TRES and message of each finding. `shared_with` names the other accounts under the quota."""
    for quota in quotas:
        if quota.used is None:
            continue
        name = f"{quota.field} {quota.tres}".strip()
        amounts = f"{int(quota.used)} of {quota.limit} minutes{shared_with}"
        if not quota.limit:
            yield "quota-zero", quota.tres, f"{name} is 0{shared_with}, so jobs that need it will never start"
        elif conf and not conf.counts_usage:
            yield "quota-not-counted", quota.tres, f"{name} never fills: under priority/basic no usage is counted"
        elif quota.recovery:
            text = f"{name} is used up, {amounts}; {outlook(quota.recovery)}"
            if conf and "safe" in conf.enforce and quota.recovery.by == "decay":
                text += ", and a job waits longer, until all of its minutes fit (AccountingStorageEnforce=safe)"
            yield "quota-used-up", quota.tres, text
        elif quota.used >= NEARLY * quota.limit:
            yield "quota-nearly-used", quota.tres, f"{name} is {100 * quota.used // quota.limit:.0f}% used, {amounts}"


def outlook(way: Recovery) -> str:
    return {
        "decay": f"decay frees it within {format_time(way.seconds or 0)}",
        "reset": f"the usage reset frees it at the start of {way.reset_on}",
        "never": "decay will never free it",
        "unknown": "when decay frees it is unknown",
    }[way.by]


def recovery(used: float, limit: int, half_life: int | None, conf: SlurmConf | None, now: datetime) -> Recovery:
    """The sooner of decay and the next reset. `used` is the most that the true usage can be."""
    if not limit:
        return Recovery("never")
    if conf is None or half_life is None or conf.calc_period is None:
        return Recovery("unknown")
    ways = []
    if half_life and conf.calc_period:
        ways.append(Recovery("decay", decay_seconds(used, limit, half_life, conf.calc_period)))
    # Slurm resets at the controller's midnight and does not tell its time zone. This machine's stands in for it.
    if day := next_reset(conf.reset_period, now.astimezone().date()):
        wait = datetime.combine(day, time()).timestamp() - now.timestamp()
        ways.append(Recovery("reset", math.ceil(wait) + conf.calc_period, day))
    return min(ways, key=lambda way: way.seconds or 0, default=Recovery("never"))


def decay_seconds(used: float, limit: int, half_life: int, period: int) -> int:
    """The longest wait until usage is under the limit. Slurm decays it in steps, one each period."""
    if used < limit:
        return 0
    smooth = math.log(limit / used) / math.log1p(-_LN_2 / half_life)
    return (math.floor(smooth / period) + 1) * period


def next_reset(period: str, today: date) -> date | None:
    """The day at whose start PriorityUsageResetPeriod next clears usage."""
    if period == "daily":
        return today + timedelta(days=1)
    if period == "weekly":
        return today + timedelta(days=7 - today.isoweekday() % 7)  # Sunday
    if months := _MONTHS.get(period):
        years, month = divmod(((today.month - 1) // months + 1) * months, 12)
        return date(today.year + years, month + 1, 1)
    return None
