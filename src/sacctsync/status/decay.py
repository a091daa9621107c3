"""When a used-up quota has room again."""

import math
from datetime import date, datetime, time, timedelta

from sacctsync.model.controller import SlurmConf
from sacctsync.status.report import Recovery

_LN_2 = 0.693  # as Slurm has it
_MONTHS = {"monthly": 1, "quarterly": 3, "yearly": 12}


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
