"""What is left of an allocation: granted + carried - used."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sacctsync.allocations.lost_records import doubting_lost_records
from sacctsync.config.allocation import Allocation, Period
from sacctsync.config.site import Site
from sacctsync.model.job_usage import Charges
from sacctsync.model.live import Live
from sacctsync.model.state import Key

RECENT = timedelta(days=28)  # whole weeks, so that weekends weigh the same on any day
_SHORTEST_RATE = timedelta(days=1)  # the first hour of a period says little about the rest
_FARTHEST_FORECAST = timedelta(days=3650)


class Amounts(NamedTuple):
    """Of one TRES in one period, in TRES-minutes."""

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
        used = 100 * self.used / self.total if self.total else 0
        return max(used, 100) if self.is_used_up else used


class Balance(NamedTuple):
    allocation: Allocation
    period: Period | None  # None outside the allocation's dates
    tres: Mapping[str, Amounts]  # empty without a period, and where the use is unknown
    unknown: str = ""  # why the use cannot be told

    def level(self, tres: str) -> float:
        """The highest of the `warn` levels that the use has reached, or 0."""
        percent = self.tres[tres].percent if tres in self.tres else 0
        return max((level for level in self.allocation.warn if level <= percent), default=0)

    @property
    def next_start(self) -> datetime | None:
        """Of the period after this one, if there is any."""
        end = self.period.end if self.period else None
        return end if end and self.allocation.period(end) else None


def allocations_of(site: Site, clusters: Iterable[str]) -> dict[Key, Allocation]:
    return {
        Key(cluster, name): account.allocation
        for cluster in (clusters if site.has_allocations else ())
        for name, account in site.tree(cluster).items()
        if account.allocation
    }


def counted_periods(allocation: Allocation, time: datetime) -> Iterator[Period]:
    """Those whose use the balance at this time depends on."""
    if period := allocation.period(time):
        yield period
        if allocation.carry_over and (previous := allocation.before(period)):
            yield previous


def balances(site: Site, live: Live) -> dict[Key, Balance]:
    """Of every allocation on the served clusters, under today's tree and usage factors."""
    allocations = allocations_of(site, live.clusters)
    live = doubting_lost_records(live, allocations)
    charges = {cluster: live.charges(cluster) for cluster in {key.cluster for key in allocations}}
    return {
        key: balance(allocation, key.account, charges[key.cluster], site.now.time)
        for key, allocation in allocations.items()
    }


def balance(allocation: Allocation, account: str, charges: Charges, at: datetime) -> Balance:
    """Of the period that holds `at`, with all the use that is known of that period."""
    periods = list(counted_periods(allocation, at))
    if not periods:
        return Balance(allocation, None, {})
    period = periods[0]
    if unknown := charges.usage.why_unknown(periods[-1].start, period.end):
        return Balance(allocation, period, {}, unknown)
    found = {}
    for tres in allocation.minutes:
        carried = sum(_carried(allocation, account, tres, previous, charges) for previous in periods[1:])
        amounts = Amounts(allocation.granted(tres, period), carried, charges.used(account, tres, *period) / 60)
        found[tres] = amounts._replace(runs_out=_runs_out(amounts, account, tres, period, charges))
    return Balance(allocation, period, found)


def _carried(allocation: Allocation, account: str, tres: str, previous: Period, charges: Charges) -> float:
    """Only of that period's own amount, so nothing is carried twice."""
    granted = allocation.granted(tres, previous)
    left = granted - charges.used(account, tres, *previous) / 60
    return max(0, min(left, granted * allocation.carry_over / 100))


def _runs_out(amounts: Amounts, account: str, tres: str, period: Period, charges: Charges) -> datetime | None:
    read_at = datetime.fromtimestamp(charges.usage.edges[-1], UTC)
    if amounts.is_used_up or not amounts.used or not period.holds(read_at):
        return None
    rate = recent_rate(account, tres, period, charges)
    if amounts.left >= rate * _FARTHEST_FORECAST.total_seconds():
        return None
    time = read_at + timedelta(seconds=amounts.left / rate)
    return time.astimezone(period.start.tzinfo) if period.holds(time) else None


def recent_rate(account: str, tres: str, period: Period, charges: Charges) -> float:
    """In TRES-minutes a second, for a period that holds the time of the reading."""
    read_at = datetime.fromtimestamp(charges.usage.edges[-1], UTC)
    since = max(period.start, read_at - RECENT)
    return charges.used(account, tres, since) / 60 / max(read_at - since, _SHORTEST_RATE).total_seconds()
