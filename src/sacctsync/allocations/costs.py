"""What use costs: weighted hours at the price of the day on which they ran."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import ROUND_HALF_UP, Decimal
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from sacctsync.config.dates import When
from sacctsync.config.prices import PriceList
from sacctsync.config.site import Site
from sacctsync.model.job_usage import Charges
from sacctsync.model.units import counts_mebibytes

_CENT = Decimal("0.01")


@dataclass(frozen=True, eq=False)
class Tariff:
    """The price lists of one cluster's accounts."""

    lists: Mapping[str, PriceList]
    zone: tzinfo | None = None  # whose day a price's date is

    @classmethod
    def of(cls, site: Site, cluster: str) -> "Tariff":
        return cls({name: it.prices for name, it in site.tree(cluster).items() if it.prices}, site.now.zone)

    def list_of(self, account: str, parents: Mapping[str, str]) -> PriceList | None:
        """An account that the files lack, such as a deleted one, has that of the nearest above it."""
        seen = set()
        while account not in self.lists and account in parents and account not in seen:
            seen.add(account)
            account = parents[account]
        return self.lists.get(account)

    def cents(self, minutes: Mapping[str, float], account: str, parents: Mapping[str, str], time: datetime) -> float:
        """What these weighted TRES-minutes would cost at that time. For estimates, so it is not rounded."""
        price_list = self.list_of(account, parents)
        prices = price_list.on(time.astimezone(self.zone).date()) if price_list else {}
        return sum(
            100 * float(price) * minutes[tres] * 60 / _seconds_in_an_hour(tres)
            for tres, price in prices.items()
            if price and tres in minutes
        )


class Line(NamedTuple):
    account: str
    month: date  # its first day
    tres: str
    qos: str
    user: str
    price: Decimal
    hours: Decimal  # weighted; GiB-hours of memory
    cost: Decimal  # rounded to a cent, here and nowhere else


_Names = tuple[str, str, str, str, Decimal]  # of a line: its account, TRES, QOS, user and price


def cost_lines(charges: Charges, tariff: Tariff, account: str, since: datetime, until: datetime) -> list[Line]:
    """Of the account and all below it. They mean something only if `usage.why_unknown` has no objection."""
    lines: list[Line] = []
    for start, end in _months(since, min(until, charges.usage.read_at), tariff.zone):
        month = start.astimezone(tariff.zone).date().replace(day=1)
        of_month = [_line(month, *it) for it in _seconds(charges, tariff, account, start, end).items()]
        charges.known_costs[tariff, account, start.timestamp(), end.timestamp()] = _cents(it.cost for it in of_month)
        lines += of_month
    return sorted(lines)


def cost_in_cents(charges: Charges, tariff: Tariff, account: str, since: datetime, until: datetime) -> int:
    """The sum of `cost_lines`."""
    total = 0
    for start, end in _months(since, min(until, charges.usage.read_at), tariff.zone):
        key = (tariff, account, start.timestamp(), end.timestamp())
        if key not in charges.known_costs:
            lines = _seconds(charges, tariff, account, start, end).items()
            costs = (_cost(_exact(seconds), tres, price) for (_, tres, _, _, price), seconds in lines)
            charges.known_costs[key] = _cents(costs)
        total += charges.known_costs[key]
    return total


def _seconds(charges: Charges, tariff: Tariff, account: str, since: datetime, until: datetime) -> dict[_Names, float]:
    """The weighted use of each line, within one month."""
    lists = {name: it for name in charges.subtree(account) if (it := tariff.list_of(name, charges.parents))}
    distinct = {it.name: it for it in lists.values()}.values()
    changes = {When(step.first_day).start(tariff.zone) for it in distinct for step in it.steps}
    seconds: dict[_Names, float] = defaultdict(float)
    for start, end in _cut(since, until, changes):
        prices = {it.name: it.on(start.astimezone(tariff.zone).date()) for it in distinct}
        for name, price_list in lists.items():
            for tres, price in prices[price_list.name].items():
                for _, sums, amount in charges.of_each([name], tres, start, end):
                    seconds[name, tres, sums.qos, sums.user, price] += amount
    return seconds


def cents_by_day(charges: Charges, tariff: Tariff, account: str) -> dict[float, float]:
    """For charts: by the edge at which the day starts, and not rounded."""
    days = pairwise(datetime.fromtimestamp(edge, UTC) for edge in charges.usage.edges)
    return {
        start.timestamp(): float(
            100 * sum(it.hours * it.price for it in cost_lines(charges, tariff, account, start, end))
        )
        for start, end in days
    }


def _line(month: date, names: _Names, seconds: float) -> Line:
    account, tres, qos, user, price = names
    exact = _exact(seconds)
    return Line(account, month, tres, qos, user, price, exact / _seconds_in_an_hour(tres), _cost(exact, tres, price))


def _exact(seconds: float) -> Decimal:
    return Decimal(f"{seconds:.4f}")  # a usage factor such as 0.1 leaves noise in the last digits


def _cost(seconds: Decimal, tres: str, price: Decimal) -> Decimal:
    return (seconds * price / _seconds_in_an_hour(tres)).quantize(_CENT, ROUND_HALF_UP)


def _cents(costs: Iterable[Decimal]) -> int:
    return int(100 * sum(costs))


@cache
def _seconds_in_an_hour(tres: str) -> int:
    return 3600 * (1024 if counts_mebibytes(tres) else 1)


def _months(since: datetime, until: datetime, zone: tzinfo | None) -> Iterator[tuple[datetime, datetime]]:
    return _cut(since, until, month_starts(since, until, zone))


def _cut(since: datetime, until: datetime, cuts: Iterable[datetime]) -> Iterator[tuple[datetime, datetime]]:
    if since < until:
        yield from pairwise([since, *sorted(cut for cut in cuts if since < cut < until), until])


def month_start(time: datetime, zone: tzinfo | None) -> datetime:
    return When(time.astimezone(zone).date().replace(day=1)).start(zone)


def month_starts(since: datetime, until: datetime, zone: tzinfo | None) -> Iterator[datetime]:
    """Of the months that share a moment with this span."""
    start = month_start(since, zone)
    while start < until:
        yield start
        start = month_start(start + timedelta(days=32), zone)
