"""Follows what running jobs use of the allocations between two runs, so that a run can come when one is used up."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import inf
from typing import NamedTuple

from sacctsync.allocations.balance import Books
from sacctsync.config.site import Site
from sacctsync.model.controller import Job
from sacctsync.model.live import Live

_Balance = tuple[str, str, str]


class _Drain(NamedTuple):
    """What one running job takes of one allocation's TRES."""

    seconds: float  # until its time limit
    rate: float  # TRES-minutes a second


class Countdown:
    """Of one cluster. It is an estimate, which only times a run: the run itself reads the job records."""

    def __init__(self, live: Live, cluster: str, left: Mapping[_Balance, float]) -> None:
        """`left` is in TRES-minutes, by account, user ("" for all) and TRES."""
        self.cluster, self.is_local = cluster, cluster == live.local_cluster
        self._left = dict(left)
        self._time = live.job_usage[cluster].edges[-1]
        self._factors = {name: values.get("usagefactor", 1) for name, values in live.state.qos.items()}
        granted = {account for account, _, _ in left}
        self._payers = {
            key.account: [link.account for link in live.state.lineage(key) if link.account in granted]
            for key in live.state.associations
            if key.cluster == cluster and not key.user
        }
        self._drains = self._drains_of(live.controllers[cluster].jobs)

    def see(self, jobs: Iterable[Job], now: float) -> None:
        """Jobs that run now are taken to have run since the last look. That makes up for those that have ended."""
        self._drains = self._drains_of(jobs)
        for name, drains in self._drains.items():
            self._left[name] -= sum(drain.rate for drain in drains) * max(0, now - self._time)
        self._time = now

    @property
    def runs_out(self) -> float:
        """When the running jobs will have used the rest of an allocation, in seconds since 1970. Infinite if never."""
        waits = (_seconds_to_use(self._left[name], drains) for name, drains in self._drains.items())
        return self._time + min(waits, default=inf)

    def _drains_of(self, jobs: Iterable[Job]) -> dict[_Balance, list[_Drain]]:
        found = defaultdict(list)
        for job in jobs:
            factor = self._factors.get(job.qos, 1)
            if job.state != "running" or not factor:
                continue
            seconds = inf if job.seconds_left is None else job.seconds_left
            for account, user in [(job.account, job.user), *((name, "") for name in self._payers.get(job.account, ()))]:
                for tres, amount in job.tres.items():
                    if amount and (account, user, tres) in self._left:
                        found[account, user, tres].append(_Drain(seconds, amount * factor / 60))
        return dict(found)


def countdowns(site: Site, live: Live) -> list[Countdown]:
    """For each cluster with an allocation that has something left, and that takes effect once it has not."""
    left: dict[str, dict[_Balance, float]] = defaultdict(dict)
    books = Books(site.at(live.time), live)
    for key, balance in (books.balances(live.time) | books.member_balances(live.time)).items():
        if balance.allocation.takes_effect and key.cluster in live.controllers:
            for tres, amounts in balance.tres.items():
                if not amounts.is_used_up:
                    left[key.cluster][key.account, key.user, tres] = amounts.left
    return [Countdown(live, cluster, amounts) for cluster, amounts in left.items()]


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
