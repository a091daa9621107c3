"""Usage against the quotas of one association or QOS."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from sacctsync.model.controller import SlurmConf
from sacctsync.model.units import format_time
from sacctsync.status.decay import recovery
from sacctsync.status.half_lives import Level, half_lives, is_frozen
from sacctsync.status.report import NEARLY, HalfLife, Quota, Recovery

FIELDS = ("grptresmins", "grpwall")
_ROUNDED_DOWN_TO = {"grptresmins": 1, "grpwall": 0.01}  # minutes, in what the controller prints


def quotas_of(
    levels: Sequence[Level], conf: SlurmConf | None, now: datetime
) -> tuple[tuple[Quota, ...], tuple[HalfLife, ...]]:
    """The first level's quotas and half-lives. A limit is the controller's, or the database's where that is unknown."""
    own = levels[0]
    amounts: list[tuple[str, str, int, float | None]] = []
    for field in FIELDS:
        known = own.enforced if own.enforced and field not in own.enforced.unknown else None
        limits = (known.limits if known else own.stored).get(field)
        if isinstance(limits, int):
            amounts.append((field, "", limits, known.usage.get(field, 0) if known else None))
        elif limits:
            amounts += [
                (field, tres, limit, known.usage.get(field, {}).get(tres, 0) if known else None)
                for tres, limit in limits.items()
            ]
    lives = half_lives(levels, [tres for _, tres, _, _ in amounts if tres], conf)
    seconds = {life.tres: life.reported for life in lives}
    seconds[""] = 0 if is_frozen(own) else conf.half_life if conf else None

    def quota(field: str, tres: str, limit: int, used: float | None) -> Quota:
        if used is None or used < limit:
            return Quota(field, tres, limit, used)
        return Quota(
            field, tres, limit, used, recovery(used + _ROUNDED_DOWN_TO[field], limit, seconds[tres], conf, now)
        )

    return tuple(quota(*amount) for amount in amounts), lives


def quota_facts(quotas: Sequence[Quota], conf: SlurmConf | None, reach: str = "") -> Iterator[tuple[str, str, str]]:
    """The code, the TRES and the words of each finding. `reach` names who else a quota binds."""
    for quota in quotas:
        if quota.used is None:
            continue
        name = f"{quota.field} {quota.tres}".strip()
        amounts = f"{int(quota.used)} of {quota.limit} minutes{reach}"
        if not quota.limit:
            yield "quota-zero", quota.tres, f"{name} is 0{reach}, so jobs that need it will never start"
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
