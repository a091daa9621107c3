"""What is left of an allocation: granted + carried - used."""

from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from sacctsync.allocations.checked_usage import checked_charges
from sacctsync.config.allocation import Allocation, Period
from sacctsync.config.site import Site
from sacctsync.model.job_usage import Charges
from sacctsync.model.live import Live
from sacctsync.model.state import Key

RECENT = timedelta(days=28)  # whole weeks, so that weekends weigh the same on any day
_SHORTEST_RATE = timedelta(days=1)  # the first hour of a period says little about the rest
_FARTHEST_FORECAST = timedelta(days=3650)


class Amounts(NamedTuple):
    """The balance of one TRES in one period, in TRES-minutes."""

    granted: float  # with the extras
    carried: float
    used: float
    runs_out: datetime | None = None  # at the recent rate; None if it lasts the period, or is used up already

    @property
    def total(self) -> float:
        return self.granted + self.carried

    @property
    def left(self) -> float:
        return self.total - self.used

    @property
    def is_used_up(self) -> bool:
        return self.left < 1  # Slurm counts whole minutes

    @property
    def percent(self) -> float:
        """How much of the total is used. It is at least 100 once nothing is left."""
        if not self.total:
            return 100
        percent = 100 * self.used / self.total
        return max(percent, 100) if self.is_used_up else percent


class Balance(NamedTuple):
    allocation: Allocation
    period: Period | None  # None outside the allocation's dates
    tres: Mapping[str, Amounts]  # empty without a period, and where the use is unknown
    unknown: str = ""  # why the use cannot be told

    def level(self, tres: str) -> float:
        """The highest of the `warn` levels that the use has reached, or 0."""
        if tres not in self.tres:
            return 0
        return max((level for level in self.allocation.warn if level <= self.tres[tres].percent), default=0)

    @property
    def next_start(self) -> datetime | None:
        """When the period after this one starts, if there is any."""
        if self.period and self.period.end and self.allocation.period(self.period.end):
            return self.period.end
        return None


def allocations_of(site: Site, clusters: Iterable[str]) -> dict[Key, Allocation]:
    if not site.has_allocations:
        return {}
    return {
        Key(cluster, name): account.allocation
        for cluster in clusters
        for name, account in site.tree(cluster).items()
        if account.allocation
    }


def counted_periods(allocation: Allocation, time: datetime) -> list[Period]:
    """The periods whose use can matter to the balance at this time: its own, and the one that carries into it."""
    period = allocation.period(time)
    if not period:
        return []
    if allocation.carry_over and (previous := allocation.before(period)):
        return [period, previous]
    return [period]


def balances(site: Site, live: Live) -> dict[Key, Balance]:
    """The balance of every allocation on the served clusters."""
    allocations = allocations_of(site, live.clusters)
    clusters = {key.cluster for key in allocations}
    charges = {cluster: checked_charges(live, cluster, allocations) for cluster in clusters}
    return {
        key: balance(allocation, key.account, charges[key.cluster], site.now.time)
        for key, allocation in allocations.items()
    }


def balance(allocation: Allocation, account: str, charges: Charges, at: datetime) -> Balance:
    """The balance of the period that holds `at`, with all the use that is known of that period."""
    period = allocation.period(at)
    if not period:
        return Balance(allocation, None, {})
    previous = _period_that_carries(allocation, account, period, charges)
    if unknown := charges.usage.why_unknown((previous or period).start, period.end):
        return Balance(allocation, period, {}, unknown)
    by_tres = {}
    for tres in allocation.minutes:
        carried = _carried(allocation, account, tres, previous, charges) if previous else 0
        used = charges.used(account, tres, period.start, period.end) / 60
        amounts = Amounts(allocation.granted(tres, period), carried, used)
        by_tres[tres] = amounts._replace(runs_out=_runs_out(amounts, account, tres, period, charges))
    return Balance(allocation, period, by_tres)


def _period_that_carries(allocation: Allocation, account: str, period: Period, charges: Charges) -> Period | None:
    """The period before this one, if the account had hours in it that it may carry over."""
    previous = allocation.before(period)
    if not allocation.carry_over or not previous:
        return None
    if allocation.first:
        return previous
    # Without `from`, the calendar has periods from before the account was made.
    if charges.existed_before(account, period.start):
        return previous
    has_run_jobs = any(charges.used(account, tres, previous.start, previous.end) for tres in allocation.minutes)
    return previous if has_run_jobs else None


def _carried(allocation: Allocation, account: str, tres: str, previous: Period, charges: Charges) -> float:
    """Only what is left of that period's own grant is carried, so nothing is carried twice."""
    granted = allocation.granted(tres, previous)
    left = granted - charges.used(account, tres, previous.start, previous.end) / 60
    most = granted * allocation.carry_over / 100
    return max(0, min(left, most))


def _runs_out(amounts: Amounts, account: str, tres: str, period: Period, charges: Charges) -> datetime | None:
    read_at = charges.usage.read_at
    if amounts.is_used_up or not amounts.used or not period.holds(read_at):
        return None
    rate = recent_rate(account, tres, period, charges)
    if amounts.left >= rate * _FARTHEST_FORECAST.total_seconds():
        return None
    time = read_at + timedelta(seconds=amounts.left / rate)
    if not period.holds(time):
        return None
    return time.astimezone(period.start.tzinfo)


def recent_rate(account: str, tres: str, period: Period, charges: Charges) -> float:
    """In TRES-minutes a second, for a period that holds the time of the reading."""
    read_at = charges.usage.read_at
    since = max(period.start, read_at - RECENT)
    minutes = charges.used(account, tres, since) / 60
    return minutes / max(read_at - since, _SHORTEST_RATE).total_seconds()
