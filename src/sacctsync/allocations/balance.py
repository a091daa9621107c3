"""What is left of an allocation: the ledger, fed with what Slurm has recorded."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import chain
from typing import NamedTuple

from sacctsync.allocations.checked_usage import checked_charges
from sacctsync.allocations.costs import Tariff, month_start
from sacctsync.allocations.ledger import Amounts, Ledger, Use
from sacctsync.allocations.meter import Meter
from sacctsync.config.allocation import Allocation
from sacctsync.config.grant import Period
from sacctsync.config.site import Site
from sacctsync.config.tree import Account
from sacctsync.errors import SyncError
from sacctsync.model.job_usage import Charges, JobUsage
from sacctsync.model.live import Live
from sacctsync.model.money import MONEY, from_cents
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key, State

RECENT = timedelta(days=28)  # whole weeks, so that weekends weigh the same on any day
_SHORTEST_RATE = timedelta(days=1)  # the first hour of a period says little about the rest
_FARTHEST_FORECAST = timedelta(days=3650)
_NOT_SERVED = JobUsage(failure="no job records were read, since the pool has this cluster and --cluster leaves it out")


class Balance(NamedTuple):
    allocation: Allocation
    time: datetime  # of which it speaks
    period: Period | None  # None while no grant is in force
    granted: Mapping[str, float]  # by the grants in force, for each TRES that binds jobs then
    tres: Mapping[str, Amounts]  # for the same TRES; empty without a period, and where the use is unknown
    unknown: str = ""  # why the use cannot be told

    def level(self, tres: str) -> float:
        """The highest of the `warn` levels that the use has reached, or 0."""
        if tres not in self.tres:
            return 0
        return max((level for level in self.allocation.warn if level <= self.tres[tres].percent), default=0)

    @property
    def used_up(self) -> set[str]:
        """It means nothing where the use is unknown."""
        return {tres for tres in self.granted if tres not in self.tres or self.tres[tres].is_used_up}

    def next_start(self, tres: str) -> datetime | None:
        """When more of this TRES is granted next, if it is."""
        return self.allocation.next_start(self.time, tres) if self.period else None


def allocations_of(site: Site, clusters: Iterable[str]) -> dict[Key, Allocation]:
    if not site.has_allocations:
        return {}
    return {
        Key(cluster, name): account.allocation
        for cluster in clusters
        for name, account in site.tree(cluster).items()
        if account.allocation
    }


def declared_allocations(site: Site, clusters: Iterable[str]) -> Iterator[tuple[Key, Allocation]]:
    """Those of accounts and of members, each with its account."""
    if not site.has_allocations:
        return
    for cluster in clusters:
        for name, account in site.tree(cluster).items():
            for allocation in filter(None, (account.allocation, *account.member_allocations.values())):
                yield Key(cluster, name), allocation


def allocations_by_row(site: Site, clusters: Collection[str], state: State) -> dict[Key, Allocation]:
    """Of accounts, and of the members' associations in this state."""
    return {**allocations_of(site, clusters), **member_allocations(site, clusters, state)}


def member_allocations(site: Site, clusters: Iterable[str], state: State) -> dict[Key, Allocation]:
    """For each association of a member who has one. A member's partitions share one balance."""
    if not site.has_allocations:
        return {}
    accounts = {
        (cluster, name): account
        for cluster in clusters
        for name, account in site.tree(cluster).items()
        if account.member_allocations
    }
    found: dict[Key, Allocation] = {}
    if not accounts:
        return found
    for key in state.associations:
        is_member = key.user and key[:2] in accounts and not site.settings.ignore.user(key.user)
        if is_member and (allocation := accounts[key[:2]].allocation_of(key.user)):
            found[key] = allocation
    return found


def pool_of(site: Site, key: Key, served: Iterable[str]) -> list[str]:
    """The clusters whose use a pooled allocation counts: all but those where an override replaces it."""
    overrides = site.accounts[key.account].overrides
    if key.user:
        apart = {cluster for cluster in overrides if not _is_in_a_pool(site.tree(cluster).get(key.account), key.user)}
    else:
        apart = {cluster for cluster, override in overrides.items() if "allocation" in override.model_fields_set}
    return sorted({*served, *site.settings.listed_clusters} - apart)


def _is_in_a_pool(account: Account | None, user: str) -> bool:
    allocation = account.allocation_of(user) if account else None
    return allocation is not None and allocation.pooled


class Books:
    """The balances of a site, under today's tree or that of a planned state."""

    def __init__(self, site: Site | None, live: Live, *planned: State, reader: str = "") -> None:
        """`reader` is an ordinary user who asks. They see their own jobs, whatever PrivateData hides."""
        self._site, self._live, self._planned, self._reader = site, live, planned, reader
        self.allocations = allocations_of(site, live.clusters) if site else {}
        self.of_members = member_allocations(site, live.clusters, (live.state, *planned)[-1]) if site else {}
        self.tariffs = {name: Tariff.of(site, name) if site else Tariff({}) for name in live.clusters}
        self.currency = site.settings.currency if site else ""
        self._charges: dict[str, Charges] = {}

    def charges(self, cluster: str) -> Charges:
        if cluster not in self._live.clusters:
            return Charges(_NOT_SERVED, {}, {}, self._live.state)
        if cluster not in self._charges:
            allocations = chain(self.allocations.items(), self.of_members.items())
            charges = checked_charges(self._live, cluster, allocations, *self._planned)
            # An account under its earlier name counts like a sub-account of the present one.
            if successors := self.successors(cluster):
                charges = replace(charges, parents={**charges.parents, **successors})
            self._charges[cluster] = charges
        return self._charges[cluster]

    def successors(self, cluster: str) -> Mapping[str, str]:
        return self._site.successors(cluster) if self._site else {}

    def meter(self, key: Key) -> Meter:
        """Of an account or a member, with the other clusters of their pool."""
        clusters, allocation = [key.cluster], self.of_members.get(key) or self.allocations.get(key)
        if self._site and allocation and allocation.pooled:
            clusters += [name for name in pool_of(self._site, key, self._live.clusters) if name != key.cluster]
        charges = {name: _seen_for(key.account, self.charges(name)) for name in clusters}
        earlier = self._site.tree(key.cluster)[key.account].renamed_from if self._site and allocation else ()
        if self._site and key.user:
            names = (key.account, *earlier)
            charges = {cluster: it.of_member(key.user, names) for cluster, it in charges.items()}
        if key.user and key.user == self._reader:
            charges = {cluster: replace(it, usage=replace(it.usage, hidden="")) for cluster, it in charges.items()}
        first = self._first_granted(key, allocation, clusters) if allocation else None
        return Meter(key.account, charges, self.tariffs, key.user, first, earlier)

    def _first_granted(self, key: Key, allocation: Allocation, clusters: Iterable[str]) -> datetime | None:
        """Only for one that carries over and has no `from`. None too where it is older than anything that can tell."""
        if not self._site or not any(grant.carry_over and not grant.dates.first for grant in allocation.grants):
            return None
        live, names = self._live, (key.account, *self._site.accounts[key.account].renamed_from)
        for row in (key._replace(cluster=cluster, account=name) for cluster in clusters for name in names):
            if overlay := live.decoded.overlay(row, Kind.ALLOCATION):
                return overlay.first
        period = allocation.period(live.time)
        if period and (live.has_comments or key.cluster in live.applied.clusters):
            return period.start
        return None

    def balance(self, key: Key, at: datetime) -> Balance:
        return balance(self.of_members.get(key) or self.allocations[key], self.meter(key), at)

    def balances(self, at: datetime) -> dict[Key, Balance]:
        return {key: self.balance(key, at) for key in self.allocations}

    def member_balances(self, at: datetime) -> dict[Key, Balance]:
        """One for each member, under their first association."""
        first = {key[:3]: key for key in sorted(self.of_members, reverse=True)}
        return {key: self.balance(key, at) for key in sorted(first.values())}

    def credit(self, key: Key, time: datetime) -> Decimal | None:
        """The money that an account has left just before this time. None if no money binds it then."""
        if key not in self.allocations or MONEY not in self.allocations[key].tres:
            return None
        found = _balance(self.allocations[key], self.meter(key), time - datetime.resolution, time)
        if found.unknown:
            raise SyncError(f"the credit of account {key.account} is unknown: {found.unknown}")
        if MONEY not in found.granted:
            return None
        return from_cents(found.tres[MONEY].left if found.period else 0)


def _seen_for(account: str, charges: Charges) -> Charges:
    """A coordinator sees all jobs of their account, even where PrivateData hides the rest."""
    usage = charges.usage.of_account(account)
    return charges if usage is charges.usage else replace(charges, usage=usage)


def balances(site: Site, live: Live) -> dict[Key, Balance]:
    """The balance of every allocation on the served clusters."""
    return Books(site, live).balances(site.now.time)


def bounds_of(allocation: Allocation, at: datetime, now: datetime | None = None) -> set[datetime]:
    """The times between which use must be known for the balance at this time, if it is asked for `now`."""
    period = allocation.period(at)
    if not period:
        return set()
    bounds = Ledger(allocation.grants, period, _horizon(period, at, now)).bounds
    if MONEY in allocation.tres:
        bounds.append(_rounding_start(allocation, bounds[0], allocation.grants[0].dates.zone))
    return set(filter(None, [*bounds, period.end]))


def balance(allocation: Allocation, meter: Meter, at: datetime) -> Balance:
    """The balance of the period that holds `at`, with all the use that is known of that period."""
    period = allocation.period(at)
    found = _balance(allocation, meter, at, _horizon(period, at, meter.read_at) if period else at)
    for tres, amounts in found.tres.items():
        if period and amounts.used and not amounts.is_used_up:
            runs_out = _runs_out(amounts.left, tres, allocation, period, meter)
            found = found._replace(tres={**found.tres, tres: amounts._replace(runs_out=runs_out)})
    return found


def _horizon(period: Period, at: datetime, read_at: datetime | None) -> datetime:
    until = max(at, read_at or at) + datetime.resolution
    return min(until, period.end or until)


def _balance(allocation: Allocation, meter: Meter, at: datetime, until: datetime) -> Balance:
    period = allocation.period(at)
    if not period:
        return Balance(allocation, at, None, allocation.granted(at), {})

    def was_there(earlier: Period) -> bool:
        if earlier.end and meter.first_granted and earlier.end <= meter.first_granted:
            return False
        if earlier.end and meter.existed_before(earlier.end):
            return True
        return any(meter.used(tres, *earlier) for tres in allocation.tres)

    time = until - datetime.resolution
    granted, ledger = allocation.granted(time), Ledger(allocation.grants, period, until, was_there)
    since = ledger.bounds[0]
    if MONEY in granted:
        since = _rounding_start(allocation, since, meter.zone)
    if unknown := meter.why_unknown(since, until):
        return Balance(allocation, time, period, granted, {}, unknown)
    if MONEY in granted and not meter.has_prices:
        return Balance(allocation, time, period, granted, {}, "it is granted money, and has no price list")
    use = _use(allocation, meter)
    return Balance(allocation, time, period, granted, {tres: ledger.amounts(tres, use) for tres in granted})


def _use(allocation: Allocation, meter: Meter) -> Use:
    def use(tres: str, since: datetime, until: datetime) -> float:
        if tres != MONEY:
            return meter.used(tres, since, until)
        # So a month costs what its statement says, even if a grant starts in the middle of it.
        start = _rounding_start(allocation, since, meter.zone)
        return meter.used(tres, start, until) - meter.used(tres, start, since)

    return use


def _rounding_start(allocation: Allocation, time: datetime, zone: tzinfo | None) -> datetime:
    month = month_start(time, zone)
    return max(month, allocation.start or month)


def _runs_out(left: float, tres: str, allocation: Allocation, period: Period, meter: Meter) -> datetime | None:
    read_at = meter.read_at
    if not read_at or not period.holds(read_at):
        return None
    rate = recent_rate(meter, tres, period)
    if left >= rate * _FARTHEST_FORECAST.total_seconds():
        return None
    time = read_at + timedelta(seconds=left / rate)
    renewal = allocation.next_start(read_at, tres)
    if not period.holds(time) or (renewal and renewal <= time):
        return None
    return time.astimezone(period.start.tzinfo)


def recent_rate(meter: Meter, tres: str, period: Period) -> float:
    """In TRES-minutes or cents a second, for a period that holds the time of the reading."""
    read_at = meter.read_at or period.start
    since = max(period.start, read_at - RECENT)
    return meter.used(tres, since) / max(read_at - since, _SHORTEST_RATE).total_seconds()
