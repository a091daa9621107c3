"""How far an allocation can be overdrawn. That depends on how it is enforced, and on what running jobs hold."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, partial
from math import inf
from typing import Literal, NamedTuple

from sacctsync.allocations.enforcement import NO_MONEY, enforcements
from sacctsync.allocations.ledger import Amounts
from sacctsync.allocations.limits import tolerance
from sacctsync.allocations.meter import Meter
from sacctsync.allocations.words import quota_in_its_place, when_used_up
from sacctsync.config.allocation import Allocation
from sacctsync.model.controller import Job
from sacctsync.model.job_usage import Charges
from sacctsync.model.live import Live
from sacctsync.model.money import MONEY
from sacctsync.model.overlays import NOTHING
from sacctsync.model.qos_reach import overriding, usage_factor
from sacctsync.model.state import Key, State
from sacctsync.model.stops import Stops

_QUOTA = "grptresmins"
_ENDING = {"completing", "stage_out"}  # still in the queue, but no longer charged


class Enforced(NamedTuple):
    """How an allocation keeps its account from using more."""

    by: Literal["limit", "stopping", "nothing"]
    cause: str = ""  # why not by the limit
    causes: Mapping[str, str] = NOTHING  # by TRES, where the limit binds all others
    is_pooled: bool = False

    def of(self, tres: str) -> "Enforced":
        if not self.causes:
            return self
        return Enforced("stopping", self.causes[tres]) if tres in self.causes else Enforced("limit")


def how_enforced(allocations: Mapping[Key, Allocation], live: Live) -> dict[Key, Enforced]:
    """There is no entry where it cannot be told: without the controller, or before the account is added."""
    chosen = enforcements(allocations, live.state, live)
    rivals = _rival_quotas({key: allocations[key] for key, it in chosen.items() if it.by_limit}, live)
    found = {}
    for key, allocation in allocations.items():
        controller = live.controllers.get(key.cluster)
        if not allocation.takes_effect:
            found[key] = Enforced("nothing", "it has used_up: warn")
        elif controller and not controller.enforces_limits:
            found[key] = Enforced("nothing", "AccountingStorageEnforce lacks limits")
        elif not allocation.stops:
            found[key] = Enforced("nothing", f"once it is used up, {when_used_up(allocation)}")
        elif key in chosen and not chosen[key].by_limit:
            found[key] = Enforced("stopping", chosen[key].cause)
        elif key in chosen:
            causes = rivals.get(key, {}) | ({MONEY: NO_MONEY} if MONEY in allocation.tres else {})
            by: Literal["limit", "stopping"] = "stopping" if causes else "limit"
            found[key] = Enforced(by, ", and ".join(causes.values()), causes or NOTHING, allocation.pooled)
    return found


def _rival_quotas(steered: Mapping[Key, Allocation], live: Live) -> dict[Key, dict[str, str]]:
    """By TRES, why some jobs that are charged get past the steered limit. Only the stop holds those."""
    state, found = live.state, defaultdict[Key, dict[str, str]](dict)
    of_partitions = {name for controller in live.controllers.values() for name in controller.partition_qos}
    if not any(usage_factor(state, name) or name in of_partitions for name in overriding(state, state.qos, _QUOTA)):
        return found
    stops = Stops(steered.keys(), state, live)
    for key, allocation in steered.items():
        for tres in allocation.slurm_tres:
            if names := overriding(state, stops.charged_qos(key), _QUOTA, tres):
                found[key][tres] = quota_in_its_place(", ".join(names), tres)
    return found


class Held:
    """The use that is still to come if each running job reaches its time limit, at its QOS's usage factor."""

    def __init__(self, live: Live, *, only_timed: bool = False) -> None:
        self._time = live.time
        self._by_cluster = cache(partial(_held_by_account, live, only_timed))

    def of(self, meter: Meter, tres: str) -> float:
        """In TRES-minutes or cents. A job without a time limit holds `inf`."""
        total = 0.0
        for cluster, charges in meter.charges.items():
            if cluster not in meter.tariffs:  # --cluster leaves it out, so the balance is unknown
                continue
            own = self._by_cluster(cluster, meter.user)
            for account in own.keys() & charges.subtree(meter.account):
                if tres == MONEY:
                    total += meter.tariffs[cluster].cents(own[account], account, charges.parents, self._time)
                else:
                    total += own[account].get(tres, 0)
        return total


def held_under_old_names(
    live: Live, cluster: str, planned: State, charges: Charges, successors: Mapping[str, str]
) -> Mapping[tuple[str, str, str], float]:
    """By account, user ("" for all) and TRES: what jobs hold that count for it, but not in Slurm's own tree."""
    held: dict[tuple[str, str, str], float] = defaultdict(float)
    for job in _running_jobs(live, cluster) if successors else ():
        in_slurm = {link.account for link in planned.lineage(Key(cluster, job.account))}
        if successors.keys().isdisjoint(in_slurm) or _is_endless(job):
            continue
        holders = [(name, "") for name in charges.lineage(job.account) if name not in in_slurm]
        if job.account in successors:
            holders.append((successors[job.account], job.user))
        for tres, minutes in _held_by(job, usage_factor(live.state, job.qos)).items():
            for account, user in holders:
                held[account, user, tres] += minutes
    return held


def _held_by_account(live: Live, only_timed: bool, cluster: str, user: str) -> Mapping[str, Mapping[str, float]]:
    """Of this user's jobs, or of all. Without the jobs of the accounts below."""
    own: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for job in _running_jobs(live, cluster):
        if user not in ("", job.user) or (only_timed and _is_endless(job)):
            continue
        for tres, minutes in _held_by(job, usage_factor(live.state, job.qos)).items():
            own[job.account][tres] += minutes
    return own


def _running_jobs(live: Live, cluster: str) -> Iterator[Job]:
    if controller := live.controllers.get(cluster):
        yield from (job for job in controller.jobs if not job.pending and job.state not in _ENDING)


def _is_endless(job: Job) -> bool:
    return job.seconds_left is None and job.minutes is None


def _held_by(job: Job, factor: float) -> dict[str, float]:
    if not factor:
        return {}
    if job.seconds_left is not None:
        minutes_left = job.seconds_left / 60
    elif _is_endless(job):
        minutes_left = inf
    else:  # it is past its time limit, and about to be ended
        return {}
    return {tres: amount * minutes_left * factor for tres, amount in job.tres.items() if amount}


def possible_overdraft(amounts: Amounts, held: float, *, by_limit: bool) -> float:
    """The TRES-minutes by which the balance can still fall below zero, if no further job starts.

    No job is ended, so running jobs may use all that they hold. A steered limit may also be off by its tolerance.
    """
    overdraft = max(0, held - max(0, amounts.left))
    if by_limit and not amounts.is_used_up:
        overdraft += tolerance(amounts.total)
    return overdraft
