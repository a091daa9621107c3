"""Limits and amounts in plain words."""

from datetime import datetime

from sacctsync.impact.limits import Holder, Limit
from sacctsync.model.fields import LIMITS
from sacctsync.model.names import counted
from sacctsync.model.units import counts_mebibytes, format_amount, format_time

_NOUNS = {"cpu": "CPU", "node": "node", "gres/gpu": "GPU"}
_JOBS = {"jobs": "running job", "submitted jobs": "submitted job", "accruing jobs": "job"}
_COUNTS = {
    "tres per node": " on each node",
    "accruing jobs": " to gain priority with age",
    "usage": " in all",
}
_SHARED = {"tres": " at once", "tres minutes": " to be committed to running jobs"}
_PER = {"job": " for each job", "user": " for each user", "account": " for each account", "group": ""}


def holder_name(holder: Holder) -> str:
    return f"qos {holder}" if isinstance(holder, str) else str(holder)


def number(limit: Limit, amount: float) -> str:
    """An amount without its noun."""
    if amount == float("inf"):
        return "unlimited time"
    if limit.field.endswith("wall"):
        return format_time(int(amount * 60))
    is_size = counts_mebibytes(limit.tres) and not _counts_minutes(limit)
    return format_amount(limit.tres, int(amount)) if is_size else f"{int(amount):,}"


def allows(limit: Limit) -> str:
    """Such as "account physics allows 256 CPUs at once"."""
    bounds = LIMITS[limit.field]
    verb = "requires at least" if bounds.is_floor else "allows"
    extent = _COUNTS.get(bounds.counts, "") + ("" if bounds.per == "job" else _SHARED.get(bounds.counts, ""))
    is_personal = bounds.per == "user" and not isinstance(limit.holder, str) and limit.holder.user
    is_plain = bounds.counts == "tres per node" or is_personal
    return f"{holder_name(limit.holder)} {verb} {_amount(limit)}{extent}{'' if is_plain else _PER[bounds.per]}"


def _amount(limit: Limit) -> str:
    counts, tres, figure = LIMITS[limit.field].counts, limit.tres or "node", number(limit, limit.amount)
    if counts in _JOBS:
        return counted(limit.amount, _JOBS[counts])
    if limit.field.endswith("wall"):
        return f"{figure} of run time"
    if _counts_minutes(limit):
        return counted(limit.amount, f"{'MiB' if tres == 'mem' else _NOUNS.get(tres, tres)}-minute")
    if tres in _NOUNS:
        return counted(limit.amount, _NOUNS[tres])
    return f"{figure} of {'memory' if tres == 'mem' else tres}"


def _counts_minutes(limit: Limit) -> bool:
    return LIMITS[limit.field].counts in {"tres minutes", "usage"}


def moment(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M}"
