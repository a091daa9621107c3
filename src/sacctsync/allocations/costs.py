"""What use costs: weighted hours at the price of the day on which they ran."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import ROUND_HALF_UP, Decimal
from itertools import pairwise
from typing import NamedTuple

from sacctsync.config.dates import When
from sacctsync.config.prices import PriceList
from sacctsync.config.site import Site
from sacctsync.model.job_usage import Charges
from sacctsync.model.units import counts_mebibytes

_CENT = Decimal("0.01")


class Tariff(NamedTuple):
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


def cost_lines(charges: Charges, tariff: Tariff, account: str, since: datetime, until: datetime) -> list[Line]:
    """Of the account and all below it. They mean something only if `usage.why_unknown` has no objection."""
    lists = {name: it for name in charges.subtree(account) if (it := tariff.list_of(name, charges.parents))}
    distinct = {it.name: it for it in lists.values()}.values()
    changes = {step.first_day for it in distinct for step in it.steps}
    seconds: dict[tuple[str, date, str, str, str, Decimal], float] = defaultdict(float)
    for start, end in _spans(since, min(until, charges.usage.read_at), changes, tariff.zone):
        day = start.astimezone(tariff.zone).date()
        month, prices = day.replace(day=1), {it.name: it.on(day) for it in distinct}
        for tres in {tres for by_tres in prices.values() for tres in by_tres}:
            for name, sums, amount in charges.of_each(lists, tres, start, end):
                if (price := prices[lists[name].name].get(tres)) is not None:
                    seconds[name, month, tres, sums.qos, sums.user, price] += amount
    return [_line(names, amount) for names, amount in sorted(seconds.items())]


def cents_by_day(charges: Charges, tariff: Tariff, account: str) -> dict[float, float]:
    """For charts: by the edge at which the day starts, and not rounded."""
    days = pairwise(datetime.fromtimestamp(edge, UTC) for edge in charges.usage.edges)
    return {
        start.timestamp(): float(
            100 * sum(it.hours * it.price for it in cost_lines(charges, tariff, account, start, end))
        )
        for start, end in days
    }


def _line(names: tuple[str, date, str, str, str, Decimal], seconds: float) -> Line:
    _, _, tres, _, _, price = names
    in_an_hour = _seconds_in_an_hour(tres)
    exact = Decimal(f"{seconds:.4f}")  # a usage factor such as 0.1 leaves noise in the last digits
    return Line(*names, exact / in_an_hour, (exact * price / in_an_hour).quantize(_CENT, ROUND_HALF_UP))


def _seconds_in_an_hour(tres: str) -> int:
    return 3600 * (1024 if counts_mebibytes(tres) else 1)


def _spans(
    since: datetime, until: datetime, changes: set[date], zone: tzinfo | None
) -> Iterator[tuple[datetime, datetime]]:
    """Each lies in one month, and no price changes in it."""
    if since < until:
        cuts = {*(When(day).start(zone) for day in changes), *month_starts(since, until, zone)}
        yield from pairwise([since, *sorted(cut for cut in cuts if since < cut < until), until])


def month_start(time: datetime, zone: tzinfo | None) -> datetime:
    return When(time.astimezone(zone).date().replace(day=1)).start(zone)


def month_starts(since: datetime, until: datetime, zone: tzinfo | None) -> Iterator[datetime]:
    """Of the months that share a moment with this span."""
    start = month_start(since, zone)
    while start < until:
        yield start
        start = month_start(start + timedelta(days=32), zone)
