"""Warns of extras that count in no period, as after an account's end was moved."""

from collections.abc import Iterable
from datetime import date

from sacctsync.allocations.balance import declared_allocations
from sacctsync.config.site import Site
from sacctsync.errors import Place
from sacctsync.model.names import some
from sacctsync.model.plan import Notice


def extra_warnings(site: Site, clusters: Iterable[str]) -> list[Notice]:
    """One for each such extra, however many accounts have it from a template."""
    accounts: dict[tuple[Place | None, date], set[str]] = {}
    for key, allocation in declared_allocations(site, clusters):
        for grant in allocation.grants:
            for extra in grant.extras:
                if not grant.dates.period(extra.time):
                    accounts.setdefault((extra.place, extra.time.date()), set()).add(key.account)
    warnings = []
    for (place, day), names in accounts.items():
        whose = some("account", sorted(names))
        warnings.append(Notice(f"the extra of {day} is outside every period of {whose}, so it does not count", place))
    return warnings
