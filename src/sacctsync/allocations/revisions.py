"""Names the edits that change what is over: a period's amount, or a month's cost.

They are found by comparing the files with the terms in the record of the last apply.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from sacctsync.allocations import words
from sacctsync.allocations.balance import Books
from sacctsync.allocations.costs import Tariff, cost_lines, month_start
from sacctsync.allocations.terms import grants_from, price_list_from, recorded_grants, stored_grants
from sacctsync.config.dates import When
from sacctsync.config.grant import Grant, Period
from sacctsync.config.prices import PriceList
from sacctsync.config.site import Site
from sacctsync.errors import Place
from sacctsync.model.job_usage import Charges
from sacctsync.model.live import Live
from sacctsync.model.money import format_money
from sacctsync.model.names import ROOT, counted, some
from sacctsync.model.plan import Notice
from sacctsync.model.state import Key

_NO_PRICES = PriceList("", ())


class _Revision(NamedTuple):
    place: Place | None
    subject: str  # what changes
    figures: str  # the old and the new


def revision_warnings(site: Site, live: Live) -> list[Notice]:
    """One for each edit, however many accounts have it from a template."""
    live = live.first_reading or live
    if not live.applied.clusters:
        return []
    books = Books(site, live)
    accounts: dict[_Revision, set[str]] = defaultdict(set)
    for account, revision in (*_of_periods(site, live, books), *_of_costs(site, live, books)):
        accounts[revision].add(account)
    return [
        Notice(f"this edit changes {it.subject} of {some('account', sorted(names))}: {it.figures}", it.place)
        for it, names in accounts.items()
    ]


def _of_periods(site: Site, live: Live, books: Books) -> Iterator[tuple[str, _Revision]]:
    changes: dict[str, list[tuple[Period, str]]] = {}
    for key, allocation in (*books.allocations.items(), *books.of_members.items()):
        old = recorded_grants(live.applied.terms, key)
        # Under a new name, the record has yet to know it. Several earlier names have no one amount to compare.
        if not old and len(earlier := site.tree(key.cluster)[key.account].renamed_from) == 1:
            old = recorded_grants(live.applied.terms, key._replace(account=earlier[0]))
        if not old or old == (new := stored_grants(allocation)):
            continue
        if (pair := repr((old, new))) not in changes:
            before = grants_from(old, site.now.zone)
            changes[pair] = _changed_periods(before, allocation.grants, site.now.time, allocation.currency)
        meter = books.meter(key)
        found = [figures for period, figures in changes[pair] if meter.existed_before(period.end or period.start)]
        if found:
            subject = "a past period" if len(found) == 1 else counted(len(found), "past period")
            yield key.account, _Revision(allocation.place, subject + _of_whom(site, key), found[-1])


def _of_whom(site: Site, holder: Key) -> str:
    if not holder.user:
        return ""
    has_own = holder.user in site.tree(holder.cluster)[holder.account].member_allocations
    return f" of member {holder.user}" if has_own else " of the members"


def _changed_periods(
    old: Sequence[Grant], new: Sequence[Grant], now: datetime, currency: str
) -> list[tuple[Period, str]]:
    """In order, each with its old and its new figures."""
    changed = []
    for period in sorted({period for grant in (*old, *new) for period in _over(grant, now)}):
        before, after = _given(old, period, currency), _given(new, period, currency)
        if before != after:
            changed.append((period, f"the one from {period.start:%Y-%m-%d} had {before}, and now has {after}"))
    return changed


def _over(grant: Grant, now: datetime) -> list[Period]:
    """Of the calendar's endless row of periods, those of the last year."""
    periods = grant.dates.periods(grant.dates.start or min(now, grant.dates.end or now) - timedelta(days=366), now)
    return [period for period in periods if period.end and period.end <= now]


def _given(grants: Sequence[Grant], period: Period, currency: str) -> str:
    """What the grants that were in force during this period gave."""
    amounts: dict[str, float] = defaultdict(float)
    carried = set()
    for grant in grants:
        for own in grant.dates.periods(period.start, period.end or period.start):
            for tres in grant.amounts:
                amounts[tres] += grant.granted(tres, own)
            if grant.carry_over and grant.dates.before(own):
                carried.add(f"up to {grant.carry_over:g}% carried over")
    parts = [words.amount(tres, amount, currency) for tres, amount in sorted(amounts.items())]
    return " and ".join([*parts, *sorted(carried)]) or "nothing"


def repriced_since(site: Site, live: Live, cluster: str) -> dict[str, datetime]:
    """The accounts whose prices an edit changes for a month that is over, each with the start of the first."""
    zone, old = site.now.zone, _recorded_tariff(live, cluster, site.now.zone).lists
    if cluster not in live.applied.clusters or not (old or site.settings.prices):
        return {}
    this_month, found = month_start(site.now.time, zone), {}
    for name, account in site.tree(cluster).items():
        day = _first_difference(old.get(name, _NO_PRICES), account.prices or _NO_PRICES)
        if day and Key(cluster, name) in live.state.associations and When(day).start(zone) < this_month:
            found[name] = month_start(When(day).start(zone), zone)
    return found


def _recorded_tariff(live: Live, cluster: str, zone: tzinfo | None) -> Tariff:
    recorded = {key.account: terms for key, terms in live.applied.terms.items() if key.cluster == cluster}
    return Tariff({name: price_list_from(it["prices"]) for name, it in recorded.items() if "prices" in it}, zone)


def _first_difference(old: PriceList, new: PriceList) -> date | None:
    days = sorted({step.first_day for step in (*old.steps, *new.steps)})
    return next((day for day in days if old.on(day) != new.on(day)), None)


def _of_costs(site: Site, live: Live, books: Books) -> Iterator[tuple[str, _Revision]]:
    zone = site.now.zone
    this_month = month_start(site.now.time, zone)
    for cluster in live.clusters:
        if not (repriced := repriced_since(site, live, cluster)):
            continue
        charges, old, new = books.charges(cluster), _recorded_tariff(live, cluster, zone), books.tariffs[cluster]
        since = min(repriced.values())
        before, after = (_costs(charges, tariff, since, this_month, site.tree(cluster)) for tariff in (old, new))
        for name, start in repriced.items():
            account = site.tree(cluster)[name]
            place = account.prices_place or account.place
            if unknown := charges.usage.why_unknown(start, this_month):
                prices = _changed_prices(old.lists.get(name, _NO_PRICES), account.prices or _NO_PRICES)
                yield name, _Revision(place, "past prices", f"{prices}; the cost on {cluster} is unknown: {unknown}")
            elif costs := _changed_costs(before.get(name, {}), after.get(name, {}), site.settings.currency):
                yield name, _Revision(place, "the past cost", f"on {cluster}, {costs}")


def _costs(
    charges: Charges, tariff: Tariff, since: datetime, until: datetime, declared: Container[str]
) -> Mapping[str, Mapping[date, int]]:
    """In cents, by account and month. An earlier name or a deleted account counts for the nearest declared one."""
    costs: dict[str, Counter[date]] = defaultdict(Counter)
    if charges.usage.edges:
        for line in cost_lines(charges, tariff, ROOT, since, until):
            account = line.account
            if account not in declared:
                account = next((name for name in reversed(charges.lineage(account)) if name in declared), account)
            costs[account][line.month] += int(line.cost * 100)
    return costs


def _changed_costs(old: Mapping[date, int], new: Mapping[date, int], currency: str) -> str:
    return "; ".join(
        f"{month:%Y-%m} cost {format_money(old.get(month, 0), currency)}, "
        f"and now costs {format_money(new.get(month, 0), currency)}"
        for month in sorted({*old, *new})
        if old.get(month, 0) != new.get(month, 0)
    )


def _changed_prices(old: PriceList, new: PriceList) -> str:
    day = _first_difference(old, new) or date.min
    before, after = old.on(day), new.on(day)
    return f"from {day}, " + ", ".join(
        f"{tres} cost {before.get(tres, 'nothing')} and now costs {after.get(tres, 'nothing')}"
        for tres in sorted({*before, *after})
        if before.get(tres) != after.get(tres)
    )
