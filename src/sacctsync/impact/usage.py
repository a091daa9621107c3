"""Group limits and quotas that a plan puts below what is in use, and usage that goes with a removal."""

from collections.abc import Iterator, Sequence

from sacctsync.impact.limits import Holder, Limit, Limits, measures
from sacctsync.model.change import Change, changes_to
from sacctsync.model.fields import LIMITS, QUOTAS
from sacctsync.model.live import Live
from sacctsync.model.plan import Impact, Plan
from sacctsync.model.state import Key
from sacctsync.model.units import format_hours

_GROUP_LIMITS = {name for name, limit in LIMITS.items() if limit.per == "group" and limit.counts != "accruing jobs"}


def limits_below_use(before: Limits, after: Limits, edits: Sequence[Change]) -> Iterator[Impact]:
    named = (change.names for change in edits if change.fields.keys() & _GROUP_LIMITS)
    holders: list[Holder] = [names.qos or Key(*names[:4]) for names in named]
    for holder in dict.fromkeys([*holders, *sorted(after.carried)]):
        values, used = after.of(holder), after.used(holder)
        limits_before, used_before = measures(before.of(holder), _GROUP_LIMITS), before.used(holder)
        for measure, amount in measures(values, _GROUP_LIMITS).items():
            limit = Limit(holder, *measure, amount)
            known = limits_before.get(measure) == amount and _is_over(limit, used_before[measure])
            # A block or a closing is meant to be below the jobs, which the plan names already.
            is_block = not amount and values.get("grpsubmitjobs") == 0
            if _is_over(limit, used[measure]) and not known and not is_block:
                yield _impact(after.cluster, limit, used[measure])


def raw_usage(live: Live, key: Key) -> float:
    """What sshare calls RawUsage, in billing seconds."""
    controller = live.controllers.get(key.cluster)
    return controller.associations[key].raw_usage if controller and key in controller.associations else 0


def erased_usage(plan: Plan, live: Live) -> list[Impact]:
    """The largest comes first."""
    used = {change.subject: raw_usage(live, change.subject) for change in changes_to(Key, plan.changes, "remove")}
    return [
        Impact(
            "usage-erased",
            key,
            f"the usage of {key} is erased: {format_hours(used[key])} (RawUsage {used[key]:,.0f})",
            used=used[key],
        )
        for key in sorted(filter(used.get, used), key=lambda key: (-used[key], key))
    ]


def _is_over(limit: Limit, used: float) -> bool:
    return used > limit.amount or (limit.field in QUOTAS and used == limit.amount > 0)


def _impact(cluster: str, limit: Limit, used: float) -> Impact:
    if limit.field in QUOTAS:
        message = (
            f"{limit} is used up at once, with {limit.show(used)} used: no job that needs it starts, "
            "and Slurm ends running ones unless AccountingStorageEnforce has safe"
        )
        return Impact("quota-below-usage", message=message, used=used, **limit.names(cluster))
    effect = "are refused" if limit.field == "grpsubmitjobs" else "wait"
    message = f"{limit} is below the {limit.show(used)} in use: present jobs go on, and new ones {effect}"
    return Impact("running-over-limit", message=message, used=used, **limit.names(cluster))
