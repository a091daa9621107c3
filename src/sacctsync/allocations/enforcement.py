"""Whether Slurm's own limit can enforce an allocation without harm.

Where it can, the account's grptresmins is steered, and a job starts only if it fits into what is left. Elsewhere that
limit would end running jobs or strand jobs that fit. Then no limit is set, and starts stop once nothing is left.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache, partial
from math import inf
from typing import NamedTuple

from sacctsync.config.allocation import Allocation
from sacctsync.model.controller import NO_TIME_LIMIT, Controller, Partition
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.qos_reach import overriding, qos_within_reach, usage_factor
from sacctsync.model.state import Key, State, Values

NO_MONEY = "Slurm cannot count money"


class Enforcement(NamedTuple):
    by_limit: bool  # otherwise by stopping starts
    cause: str = ""  # why the limit cannot be used


_BY_LIMIT = Enforcement(True)


def enforcements(allocations: Mapping[Key, Allocation], state: State, live: Live) -> dict[Key, Enforcement]:
    """Of the allocations that stop jobs, on the clusters whose controller answers. `state` is live or planned."""
    keys = {
        key
        for key, allocation in allocations.items()
        if allocation.stops and key.cluster in live.controllers and key in state.associations
    }
    reach, effective = qos_within_reach(keys, state), Effective(state)
    rows_of_member = Counter(key[:3] for key in keys if key.user)
    unfit = {cluster: _unfit_settings(controller) for cluster, controller in live.controllers.items()}
    untimed = {cluster: _without_default_time(controller) for cluster, controller in live.controllers.items()}
    cheap_jobs = cache(partial(_cheap_jobs, state))
    found = {}
    for key in keys:
        allocation, granted = allocations[key], tuple(allocations[key].slurm_tres)
        cause = unfit[key.cluster] if granted else NO_MONEY
        if not cause and untimed[key.cluster]:
            cause = _endless_jobs(untimed[key.cluster], state, effective.heritable(key), _longest_job(allocation, live))
        cause = cause or cheap_jobs(reach[key], granted)
        if not cause and key.user and rows_of_member[key[:3]] > 1:
            cause = "Slurm counts each of the member's partitions by itself"
        found[key] = Enforcement(False, cause) if cause else _BY_LIMIT
    return found


def _without_default_time(controller: Controller) -> list[Partition]:
    return [partition for partition in controller.partitions if partition.default_time in (None, NO_TIME_LIMIT)]


def _unfit_settings(controller: Controller) -> str:
    conf = controller.usage_rules
    if "safe" not in conf.enforce:
        return "AccountingStorageEnforce lacks safe, so a limit would end running jobs"
    if not conf.counts_usage:
        return "under priority/basic the controller counts no usage"
    if conf.stops_at_limit:
        return "under assoc_limit_stop, a job that waits for a limit holds up its whole partition"
    return ""


def _longest_job(allocation: Allocation, live: Live) -> float:
    """The minutes for which a whole period would pay, for one unit of each TRES."""
    amounts = (allocation.most(tres, live.time) for tres in allocation.slurm_tres)
    return min((amount for amount in amounts if amount > 0), default=inf)


def _endless_jobs(partitions: Collection[Partition], state: State, account: Values, longest: float) -> str:
    """Slurm takes a job without a time limit to run for all of maxwall, or for ever, whatever the MaxTime."""
    for partition in partitions:
        maxwall = state.qos.get(partition.qos, {}).get("maxwall", account.get("maxwall"))
        if partition.default_time == NO_TIME_LIMIT or maxwall is None or maxwall > longest:
            return f"partition {partition.name} has no DefaultTime, so a job without --time would never fit a limit"
    return ""


def _cheap_jobs(state: State, qos: Collection[str], granted: Collection[str]) -> str:
    """Slurm judges a job at its full price unless its QOS has UsageFactorSafe, or a grptresmins of its own."""
    for name in sorted(qos):
        if usage_factor(state, name) >= 1 or "usagefactorsafe" in state.qos[name].get("flags", ()):
            continue
        if not all(overriding(state, [name], "grptresmins", tres) for tres in granted):
            return f"a limit would judge the jobs of qos {name} at their full price, since it lacks UsageFactorSafe"
    return ""
