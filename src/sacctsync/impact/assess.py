"""What a plan will do to queued jobs, running work and fair shares."""

from dataclasses import replace
from typing import get_args

from sacctsync.impact.default_time import default_time_impact
from sacctsync.impact.jobs import stranded_jobs
from sacctsync.impact.limits import limits_around
from sacctsync.impact.shares import share_shifts
from sacctsync.impact.usage import erased_usage, limits_below_use
from sacctsync.model.change import changes_to
from sacctsync.model.live import Live
from sacctsync.model.plan import Impact, ImpactCode, Plan
from sacctsync.objects.table import KINDS


def with_impact(plan: Plan, live: Live) -> Plan:
    """The plan with its impact, worst first. `live` is what the plan was made from."""
    if not plan.changes:
        return plan
    found: list[Impact] = []
    edits = [change for change in plan.changes if change.action == "modify"]
    for cluster in plan.clusters:
        if cluster not in live.controllers:
            continue
        ours = [change for change in edits if (names := change.names).cluster == cluster or names.qos]
        around = limits_around(cluster, live, plan.after, ours)
        if ours:
            found += [*stranded_jobs(*around), *limits_below_use(*around, ours)]
        found += default_time_impact(*around)
    for kind in KINDS:
        found += kind.impact(changes_to(kind.record, plan.changes), live)
    found += erased_usage(plan, live)
    found += share_shifts(live.state, plan)
    worst_first = get_args(ImpactCode)
    return replace(plan, impact=tuple(sorted(found, key=lambda impact: worst_first.index(impact.code))))
