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
from sacctsync.allocations.words import when_used_up
from sacctsync.config.allocation import Allocation
from sacctsync.model.controller import Job
from sacctsync.model.live import Live
from sacctsync.model.money import MONEY
from sacctsync.model.qos_reach import usage_factor
from sacctsync.model.state import Key

_ENDING = {"completing", "stage_out"}  # still in the queue, but no longer charged


class Enforced(NamedTuple):
    """How an allocation keeps its account from using more."""

    by: Literal["limit", "stopping", "nothing"]
    cause: str = ""  # why not by the limit

    def of(self, tres: str) -> "Enforced":
        return Enforced("stopping", NO_MONEY) if tres == MONEY and self.by == "limit" else self


def how_enforced(allocations: Mapping[Key, Allocation], live: Live) -> dict[Key, Enforced]:
    """There is no entry where it cannot be told: without the controller, or before the account is added."""
    chosen = enforcements(allocations, live.state, live)
    found = {}
    for key, allocation in allocations.items():
        controller = live.controllers.get(key.cluster)
        if not allocation.takes_effect:
            found[key] = Enforced("nothing", "it has used_up: warn")
        elif controller and not controller.enforces_limits:
            found[key] = Enforced("nothing", "AccountingStorageEnforce lacks limits")
        elif not allocation.stops:
            found[key] = Enforced("nothing", f"once it is used up, {when_used_up(allocation)}")
        elif key in chosen:
            found[key] = Enforced("limit" if chosen[key].by_limit else "stopping", chosen[key].cause)
    return found


class Held:
    """The use that is still to come if each running job reaches its time limit, at its QOS's usage factor."""

    def __init__(self, live: Live) -> None:
        self._time = live.time
        self._by_cluster = cache(partial(_held_by_account, live))

    def of(self, meter: Meter, tres: str) -> float:
        """In TRES-minutes or cents. A job without a time limit holds `inf`."""
        total = 0.0
        for cluster, charges in meter.charges.items():
            own = self._by_cluster(cluster, meter.user)
            for account in own.keys() & charges.subtree(meter.account):
                if tres == MONEY:
                    total += meter.tariffs[cluster].cents(own[account], account, charges.parents, self._time)
                else:
                    total += own[account].get(tres, 0)
        return total


def _held_by_account(live: Live, cluster: str, user: str) -> Mapping[str, Mapping[str, float]]:
    """Of this user's jobs, or of all. Without the jobs of the accounts below."""
    own: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for job in _running_jobs(live, cluster):
        if user not in ("", job.user):
            continue
        for tres, minutes in _held_by(job, usage_factor(live.state, job.qos)).items():
            own[job.account][tres] += minutes
    return own


def _running_jobs(live: Live, cluster: str) -> Iterator[Job]:
    if controller := live.controllers.get(cluster):
        yield from (job for job in controller.jobs if not job.pending and job.state not in _ENDING)


def _held_by(job: Job, factor: float) -> dict[str, float]:
    if not factor:
        return {}
    if job.seconds_left is not None:
        minutes_left = job.seconds_left / 60
    elif job.minutes is None:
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
