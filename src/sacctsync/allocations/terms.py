"""Grants and prices as the record of an apply keeps them. Their form here is part of that file's format."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, tzinfo
from decimal import Decimal
from math import inf
from typing import Any

from sacctsync.config.allocation import Allocation
from sacctsync.config.dates import parse_when
from sacctsync.config.grant import Dates, Extra, Grant
from sacctsync.config.prices import PriceList, Prices
from sacctsync.config.site import Site
from sacctsync.model.state import Key, Values


def terms_of(site: Site, clusters: Iterable[str]) -> dict[Key, Values]:
    terms: dict[Key, Values] = {}
    lists = {name: _stored_prices(it) for name, it in site.settings.price_lists.items()}
    for cluster in clusters:
        for name, account in site.tree(cluster).items():
            values: dict[str, Any] = {}
            if account.allocation:
                values["grants"] = stored_grants(account.allocation)
            if account.member_allocations:
                values["member_grants"] = _stored_member_grants(account.member_allocations)
            if account.prices:
                values["prices"] = lists[account.prices.name]
            if values:
                terms[Key(cluster, name)] = values
    return terms


def _stored_member_grants(allocations: Mapping[str, Allocation | None]) -> dict[str, list[Any]]:
    return {user: list(stored_grants(it)) if it else [] for user, it in allocations.items()}


def recorded_grants(terms: Mapping[Key, Values], holder: Key) -> tuple[Any, ...]:
    """Of an account or a member. Empty if they had no allocation."""
    values = terms.get(holder.of_account, {})
    if not holder.user:
        return tuple(values.get("grants", ()))
    by_user = values.get("member_grants", {})
    return tuple(by_user.get(holder.user, by_user.get("", ())))


def stored_grants(allocation: Allocation) -> tuple[Any, ...]:
    return tuple(
        {
            "amounts": {tres: None if amount == inf else amount for tres, amount in grant.amounts.items()},
            "months": grant.dates.months,
            "dates": [when and str(when) for when in (grant.dates.first, grant.dates.last)],
            "carry_over": grant.carry_over,
            "extras": [[extra.time.isoformat(), extra.amounts] for extra in grant.extras],
        }
        for grant in allocation.grants
    )


def grants_from(stored: Iterable[Any], zone: tzinfo | None) -> list[Grant]:
    grants = []
    for it in stored:
        first, last = (text and parse_when(text) for text in it["dates"])
        amounts = {tres: inf if amount is None else amount for tres, amount in it["amounts"].items()}
        extras = tuple(Extra(datetime.fromisoformat(time), added) for time, added in it["extras"])
        grants.append(Grant(amounts, Dates(it["months"], first, last, zone), it["carry_over"], extras))
    return grants


def _stored_prices(price_list: PriceList) -> tuple[Any, ...]:
    steps = {str(day): {tres: str(price) for tres, price in prices.items()} for day, prices in price_list.steps}
    return price_list.name, steps


def price_list_from(stored: Iterable[Any]) -> PriceList:
    name, steps = stored
    return PriceList(
        name,
        tuple(
            Prices(date.fromisoformat(day), {tres: Decimal(price) for tres, price in prices.items()})
            for day, prices in sorted(steps.items())
        ),
    )
