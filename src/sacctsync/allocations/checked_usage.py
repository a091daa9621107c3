"""What each account has used, checked against the rest of Slurm. Every balance starts here.

sacct can answer without an error and still leave jobs out. Where something else shows that, the use is unknown.
"""

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from sacctsync.allocations.limits import steered_limits, tolerance
from sacctsync.config.allocation import Allocation
from sacctsync.model.job_usage import NOT_READ, Charges, Gap, JobUsage
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key, State

_NOT_RECORDED = "Slurm records no jobs, since AccountingStorageEnforce has nojobs"
_LOST = "sacct shows no job at all, although the limits show use in this period; see slurmdbd's log"


def checked_charges(live: Live, cluster: str, allocations: Mapping[Key, Allocation], *planned: State) -> Charges:
    """Under today's tree, or that of a planned state. `allocations` may hold those of other clusters too."""
    usage = live.job_usage.get(cluster, NOT_READ)
    if _records_no_jobs(live, cluster) and usage.edges:
        unrecorded = Gap(_last_day_with_use(usage), usage.edges[-1], _NOT_RECORDED)
        usage = replace(usage, gaps=(unrecorded, *usage.gaps))
    elif not usage.sums and _contradicts_no_use(live, cluster, allocations, usage):
        # slurmdbd answers a query that fails with no jobs, so every account on the cluster is affected.
        usage = replace(usage, failure=_LOST)
    return Charges.of(usage, cluster, live.state, *planned)


def _records_no_jobs(live: Live, cluster: str) -> bool:
    controller = live.controllers.get(cluster)
    return controller is not None and "nojobs" in controller.usage_rules.enforce


def _last_day_with_use(usage: JobUsage) -> float:
    """Slurm does not say when it stopped recording, but it was not before this."""
    last_days = (sums.days[-1] for of_account in usage.sums.values() for sums in of_account if sums.days)
    return max(last_days, default=usage.edges[0])


def _contradicts_no_use(live: Live, cluster: str, allocations: Mapping[Key, Allocation], usage: JobUsage) -> bool:
    for key, allocation in allocations.items():
        period = allocation.period(live.time)
        if key.cluster != cluster or not period or usage.why_unknown(period.start):
            continue
        if allocation.pooled and any(other.sums for other in live.job_usage.values()):
            continue  # its limits follow the use on other clusters too
        if _limits_show_use(live, key, period.start):
            return True
    return False


def _limits_show_use(live: Live, key: Key, since: datetime) -> bool:
    """Whether an earlier run found use in the period that began then, going by what that run set in Slurm."""
    overlay = live.decoded.overlay(key, Kind.ALLOCATION)
    if overlay is None or overlay.since != since:
        return False
    controller = live.controllers.get(key.cluster)
    counts = controller.counted_minutes(key) if controller else {}
    for tres, total in overlay.total.items():
        count, limit = counts.get(tres), steered_limits(overlay).get(tres)
        if limit is None and live.decoded.has(key, Kind.USED_UP) and total > 0:  # it was used up
            return True
        if count and limit and total - (limit - count) > tolerance(total):  # the limit leaves less than the total
            return True
    return False
