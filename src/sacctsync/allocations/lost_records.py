"""slurmdbd answers a query that fails with no jobs. Without a cache, only the allocations' limits can tell."""

from collections.abc import Mapping
from dataclasses import replace

from sacctsync.allocations.steered import split, tolerance
from sacctsync.config.allocation import Allocation
from sacctsync.model.job_usage import NOT_READ
from sacctsync.model.live import Live
from sacctsync.model.state import Key

_CAUSE = "sacct shows no job at all, although the limits show use in this period; see slurmdbd's log"


def doubting_lost_records(live: Live, allocations: Mapping[Key, Allocation]) -> Live:
    """Where one account's limits contradict an empty answer, the use of every account on its cluster is unknown."""
    lost = {
        key.cluster
        for key, allocation in allocations.items()
        if not live.job_usage.get(key.cluster, NOT_READ).sums and _shows_use(live, key, allocation)
    }
    failed = {cluster: replace(live.job_usage[cluster], failure=_CAUSE) for cluster in lost}
    return replace(live, job_usage={**live.job_usage, **failed})


def _shows_use(live: Live, key: Key, allocation: Allocation) -> bool:
    _, steered = split(live.state.associations.get(key, {}), allocation.minutes, {}, can_mark=True)
    period, usage = allocation.period(live.time), live.job_usage.get(key.cluster, NOT_READ)
    if not period or steered.since != period.start or usage.why_unknown(period.start):
        return False
    counts = live.controllers[key.cluster].counted_minutes(key) if key.cluster in live.controllers else {}
    for tres, total in steered.total.items():
        count, limit = counts.get(tres), steered.limits.get(tres)
        was_used_up = limit is None and steered.stops and total > 0
        if was_used_up or (count and limit and total - (limit - count) > tolerance(total)):
            return True
    return False
