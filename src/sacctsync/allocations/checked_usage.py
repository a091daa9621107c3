"""What each account has used, checked against the rest of Slurm. Every balance starts here.

sacct can answer without an error and still leave jobs out. Where something else shows that, the use is unknown.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from sacctsync.allocations.limits import steered_limits, tolerance
from sacctsync.config.allocation import Allocation
from sacctsync.model.job_usage import NOT_READ, Charges, Gap, JobUsage
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key, State

_Allocations = Iterable[tuple[Key, Allocation]]

_NOT_RECORDED = "Slurm records no jobs, since AccountingStorageEnforce has nojobs"
_LOST = "sacct shows no job at all, although the limits show use in this period; see slurmdbd's log"


def checked_charges(live: Live, cluster: str, allocations: _Allocations, *planned: State) -> Charges:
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


def _contradicts_no_use(live: Live, cluster: str, allocations: _Allocations, usage: JobUsage) -> bool:
    for key, allocation in allocations:
        if key.cluster != cluster or not (since := _use_shown_since(live, key, allocation)):
            continue
        if allocation.pooled and any(other.sums for other in live.job_usage.values()):
            continue  # its limits follow the use on other clusters too
        period = allocation.period(live.time)
        if period and period.start == since and not usage.why_unknown(since):
            return True
    return False


def _use_shown_since(live: Live, key: Key, allocation: Allocation) -> datetime | None:
    """The start of a period in which an earlier run found use, going by what that run set in Slurm."""
    if (overlay := live.decoded.overlay(key, Kind.ALLOCATION)) is None:
        return None
    controller = live.controllers.get(key.cluster)
    counts = controller.counted_minutes(key) if controller else {}
    is_used_up = live.decoded.has(key, Kind.REDUCED if allocation.reduced_values else Kind.USED_UP)
    posted = overlay.posting.left if overlay.posting else {}
    # An amount of 0 is used up without any use. Then only what is left of the others tells.
    is_spent = is_used_up and all(overlay.total.values())
    for tres, total in overlay.total.items():
        count, limit, left = counts.get(tres), steered_limits(overlay).get(tres), posted.get(tres)
        if left is None and count and limit:
            left = limit - count
        if left is None and limit is None and is_spent:
            left = 0
        if left is not None and (left < 1 <= total or total - left > tolerance(total)):
            return overlay.since
    return None
