"""A limit that an allocation has set, told as what is left of the allocation."""

from dataclasses import replace
from math import inf

from sacctsync.allocations.words import hours, when_used_up
from sacctsync.config.allocation import Allocation
from sacctsync.model.names import some
from sacctsync.why.answer import Clearing, Obstacle
from sacctsync.why.in_force import InForce
from sacctsync.why.origins import Origins
from sacctsync.why.words import holder_name


def as_allocation(obstacle: Obstacle, limits: InForce, origins: Origins) -> Obstacle:
    """The steered limit and the controller's count mean nothing to a reader: only their difference does."""
    limit, used = obstacle.bound.limit, obstacle.bound.used or 0
    allocation, place = origins.allocation(limit.holder), obstacle.bound.origin.place
    of_tres = f" of {limit.tres}" if limit.tres and (limit.amount or limit.tres != "node") else ""
    if allocation and not allocation.slurm_tres:
        of_tres = " of money"
    elif allocation and len(allocation.tres) > 1 and (used_up := origins.used_up(limit)):
        of_tres = f" of {' and '.join(used_up)}"
    details, clearing = "", obstacle.clearing
    if allocation and not allocation.period(origins.now):
        state = "is outside the dates of its allocation"
    elif limit.field == "grptresmins" and not limits.controller.usage_rules.counts_usage:
        state = f"has an outdated limit for its allocation{of_tres}"
        clearing = Clearing(
            "unknown", "under priority/basic the controller counts no usage, so the next apply lifts it"
        )
    elif limit.field == "maxtresmins":
        state = f"has too little left of its allocation{of_tres}"
        asked = hours(limit.tres, obstacle.asked or 0)
        details = (
            f"at the price of this QOS, about {hours(limit.tres, limit.amount)} are left; the job asks for {asked}"
        )
    elif allocation and limit.field in allocation.reduced_values:
        state = f"has used up its allocation, so {when_used_up(allocation)}"
    elif used < limit.amount:
        state = f"has too little left of its allocation{of_tres}"
        details = _shortfall(obstacle, limit.amount - used)
        clearing = _clearing(obstacle, limit.amount - used, allocation, origins)
    else:
        state = f"has used up its allocation{of_tres}"
    if allocation and allocation.fallback_qos:
        details = f"jobs under qos {allocation.fallback_qos} still start"
    message = f"{holder_name(limit.holder)} {state}" + (f" ({place})" if place else "")
    return replace(obstacle, code="allocation", message=message, details=details, clearing=clearing, needed=None)


def _shortfall(obstacle: Obstacle, left: float) -> str:
    tres, asked = obstacle.bound.limit.tres, obstacle.asked or 0
    text = f"about {hours(tres, left)} are left"
    if obstacle.held:
        text += f", of which running jobs hold {hours(tres, obstacle.held)}"
    if obstacle.held and obstacle.jobs:
        text += f" ({some('job', obstacle.jobs)})"
    return f"{text}; the job asks for {'unlimited time' if asked == inf else hours(tres, asked)}"


def _clearing(obstacle: Obstacle, left: float, allocation: Allocation | None, origins: Origins) -> Clearing:
    tres, asked = obstacle.bound.limit.tres, obstacle.asked or 0
    if asked == inf or (allocation and asked > allocation.most(tres, origins.now)):
        return Clearing("never", "waiting does not help: no period grants that much")
    if obstacle.held and asked <= left < asked + obstacle.held:
        unused = hours(tres, asked + obstacle.held - left)
        early = f"it can start once running jobs end early and leave {unused} of that unused"
        return Clearing("job-end", f"{early}; otherwise {obstacle.clearing.text}")
    return obstacle.clearing
