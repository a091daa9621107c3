"""Follows what running jobs use of the allocations between two runs, so that a run can come when one is used up."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import inf
from typing import NamedTuple

from sacctsync.allocations.balance import Books
from sacctsync.config.site import Site
from sacctsync.model.controller import Job
from sacctsync.model.live import Live
from sacctsync.model.money import MONEY
from sacctsync.model.names import ROOT

_Balance = tuple[str, str, str]


class _Drain(NamedTuple):
    """What one running job takes of one allocation's TRES."""

    seconds: float  # until its time limit
    rate: float  # TRES-minutes or cents a second


@dataclass
class Rest:
    """What is left of one balance, in TRES-minutes or cents. The countdowns of a pool's clusters share it."""

    left: float
    drains: dict[str, list[_Drain]] = field(default_factory=dict)  # by cluster


class Countdown:
    """Of one cluster. It is an estimate, which only times a run: the run itself reads the job records."""

    def __init__(self, live: Live, cluster: str, rests: Mapping[_Balance, Rest], books: Books) -> None:
        """`rests` are by account, user ("" for all) and TRES."""
        self.cluster, self.is_local = cluster, cluster == live.local_cluster
        self._rests, self._tariff, self._read_at = rests, books.tariffs[cluster], live.time
        self._time = live.job_usage[cluster].edges[-1]
        self._factors = {name: values.get("usagefactor", 1) for name, values in live.state.qos.items()}
        charges, self._successors = books.charges(cluster), books.successors(cluster)
        self._parents = charges.parents  # an earlier name is below the present one
        granted = {account for account, _, _ in rests}
        self._payers = {
            account: [name for name in charges.lineage(account) if name in granted]
            for account in (ROOT, *self._parents)
        }
        self.see(live.controllers[cluster].jobs, self._time)

    def see(self, jobs: Iterable[Job], now: float) -> None:
        """Jobs that run now are taken to have run since the last look. That makes up for those that have ended."""
        drains = self._drains_of(jobs)
        for name, rest in self._rests.items():
            rest.drains[self.cluster] = drains.get(name, [])
            rest.left -= sum(drain.rate for drain in rest.drains[self.cluster]) * max(0, now - self._time)
        self._time = now

    @property
    def runs_out(self) -> float:
        """When the running jobs will have used the rest of an allocation, in seconds since 1970. Infinite if never."""
        waits = (_seconds_to_use(rest.left, [*chain(*rest.drains.values())]) for rest in self._rests.values())
        return self._time + min(waits, default=inf)

    def _drains_of(self, jobs: Iterable[Job]) -> dict[_Balance, list[_Drain]]:
        found = defaultdict(list)
        for job in jobs:
            factor = self._factors.get(job.qos, 1)
            if job.state != "running" or not factor:
                continue
            seconds = inf if job.seconds_left is None else job.seconds_left
            rates = {tres: amount * factor / 60 for tres, amount in job.tres.items()}
            rates[MONEY] = self._tariff.cents(rates, job.account, self._parents, self._read_at)
            member = (self._successors.get(job.account, job.account), job.user)
            for account, user in [member, *((name, "") for name in self._payers.get(job.account, ()))]:
                for tres, rate in rates.items():
                    if rate and (account, user, tres) in self._rests:
                        found[account, user, tres].append(_Drain(seconds, rate))
        return dict(found)


def countdowns(site: Site, live: Live) -> list[Countdown]:
    """For each cluster with an allocation that has something left, and that takes effect once it has not."""
    rests: dict[str, dict[_Balance, Rest]] = defaultdict(dict)
    pools: dict[_Balance, Rest] = {}
    books = Books(site.at(live.time), live)
    for key, balance in (books.balances(live.time) | books.member_balances(live.time)).items():
        if not balance.allocation.takes_effect or key.cluster not in live.controllers:
            continue
        for tres in balance.tres.keys() - balance.used_up:
            name, rest = (key.account, key.user, tres), Rest(balance.tres[tres].left)
            rests[key.cluster][name] = pools.setdefault(name, rest) if balance.allocation.pooled else rest
    return [Countdown(live, cluster, its, books) for cluster, its in rests.items()]


def _seconds_to_use(left: float, drains: Sequence[_Drain]) -> float:
    """The rate falls as each job reaches its time limit."""
    rate, elapsed = sum(drain.rate for drain in drains), 0.0
    for drain in sorted(drains):
        until_it_ends = rate * (drain.seconds - elapsed)
        if until_it_ends >= left:
            return elapsed + max(0, left) / rate
        left -= until_it_ends
        rate, elapsed = rate - drain.rate, drain.seconds
    return inf
