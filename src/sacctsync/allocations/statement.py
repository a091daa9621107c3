"""What each customer owes for a span of time, and what became of their credit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import NamedTuple

from sacctsync.allocations.balance import Books
from sacctsync.allocations.costs import Line, cost_lines
from sacctsync.allocations.report import Question
from sacctsync.config.site import Site
from sacctsync.errors import SyncError
from sacctsync.model.job_usage import Charges
from sacctsync.model.live import Live
from sacctsync.model.money import MONEY
from sacctsync.model.names import some
from sacctsync.model.state import Key

_NOTHING = Decimal("0.00")


class Credit(NamedTuple):
    """before + granted - the statement's total - below = after"""

    before: Decimal
    granted: Decimal  # less what has expired, and with an overdraft that a new grant has left behind
    below: Decimal  # what accounts below have cost that have a statement of their own
    after: Decimal


class Customer(NamedTuple):
    account: str
    title: str
    lines: Sequence[tuple[str, Line]]  # each with its cluster
    credit: Credit | None

    @property
    def total(self) -> Decimal:
        return _sum(line for _, line in self.lines)


class Statement(NamedTuple):
    """It does not hold the time at which it was made, so that it is the same each time."""

    since: datetime
    until: datetime
    is_provisional: bool  # the span is not over, and `until` is the time of the reading
    zone: tzinfo | None
    currency: str
    customers: Sequence[Customer]

    @property
    def total(self) -> Decimal:
        return sum((customer.total for customer in self.customers), _NOTHING)


def statement(question: Question, site: Site, books: Books, live: Live) -> Statement:
    since, end = question.span or question.month
    until = min(end or live.time, live.time)
    if since >= until:
        raise SyncError(f"there is no statement yet of the time from {since.astimezone(question.zone):%Y-%m-%d %H:%M}")
    lines: dict[str, list[tuple[str, Line]]] = defaultdict(list)
    below: dict[str, Decimal] = defaultdict(lambda: _NOTHING)
    customers = _customers(site, books, live.clusters, question.accounts)
    for cluster in live.clusters:
        charges = books.charges(cluster)
        here = [name for name in customers if name in charges.parents or name in charges.children]
        _refuse_unknown_use(cluster, charges, here, since, until)
        for customer in here:
            own = set(charges.down_to(customer, customers))
            for line in cost_lines(charges, books.tariffs[cluster], customer, since, until):
                if line.account in own:
                    lines[customer].append((cluster, line))
                else:
                    below[customer] += line.cost

    found = []
    for name in sorted(customers):
        description = live.state.accounts.get(name, {}).get("description", "")
        entry, credit = Customer(name, "" if description == name else description, lines[name], None), None
        before, after = (_credit(books, name, live.clusters, time) for time in (since, until))
        if before is not None or after is not None:
            before, after = before or _NOTHING, after or _NOTHING
            credit = Credit(before, after - before + entry.total + below[name], below[name], after)
        found.append(entry._replace(credit=credit))
    return Statement(since, until, until != end, question.zone, site.settings.currency, found)


def _sum(lines: Iterable[Line]) -> Decimal:
    return sum((line.cost for line in lines), _NOTHING)


def _customers(site: Site, books: Books, clusters: Sequence[str], named: Sequence[str]) -> set[str]:
    """The accounts that name a price list or have credit, at or below the named ones; and those, if they are priced."""
    found = set()
    for cluster in clusters:
        charges = books.charges(cluster)
        found |= {name for name in named if books.tariffs[cluster].list_of(name, charges.parents)}
        for name in _paying_accounts(site, cluster):
            if not named or not set(named).isdisjoint(charges.lineage(name)):
                found.add(name)
    if not found:
        which = f"{some('account', named)} and those below have" if named else "the accounts have"
        raise SyncError(f"{which} no prices; name a price list with the key 'prices' of an account")
    return found


def _paying_accounts(site: Site, cluster: str) -> Iterator[str]:
    successors = site.successors(cluster)
    for name, account in site.tree(cluster).items():
        entry = site.accounts.get(name)
        layers = (entry, entry.overrides.get(cluster)) if entry else ()
        has_credit = account.allocation and MONEY in account.allocation.tres
        if name not in successors and (has_credit or any(layer and layer.prices for layer in layers)):
            yield name


def _refuse_unknown_use(
    cluster: str, charges: Charges, customers: Sequence[str], since: datetime, until: datetime
) -> None:
    def refuse(cause: str) -> SyncError:
        return SyncError(f"there is no statement, because some use on {cluster} is unknown: {cause}")

    for customer in customers:
        if cause := charges.usage.of_account(customer).why_unknown(since, until):
            raise refuse(cause)
    for bound in (since, until):
        if customers and bound.timestamp() not in charges.usage.edges:  # a part of that day would be an estimate
            raise refuse(f"only the sum of a whole day is left, and {bound:%Y-%m-%d %H:%M %Z} lies inside of it")
    runaways = [
        job.id
        for job in charges.usage.runaways
        if job.start < until.timestamp() and not set(customers).isdisjoint(charges.lineage(job.account))
    ]
    if runaways:
        raise refuse(f"the database has no end for {some('job', runaways)}; see `sacctmgr show runawayjobs`")


def _credit(books: Books, account: str, clusters: Sequence[str], time: datetime) -> Decimal | None:
    """On all these clusters together. A pool's counts once."""
    keys: Mapping[str, Key] = {
        "" if books.allocations[key].pooled else key.cluster: key
        for key in (Key(cluster, account) for cluster in clusters)
        if key in books.allocations
    }
    amounts = [amount for key in keys.values() if (amount := books.credit(key, time)) is not None]
    return sum(amounts, _NOTHING) if amounts else None
