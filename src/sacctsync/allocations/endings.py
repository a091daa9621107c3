"""The accounts that have an `until`."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from sacctsync.config.dates import When, parse_when
from sacctsync.config.site import Site
from sacctsync.model.state import Key

NOTICE = timedelta(days=14)


class Ending(NamedTuple):
    until: When
    time: datetime  # at which the account closes

    def is_near(self, now: datetime) -> bool:
        return self.time - NOTICE <= now < self.time


def endings(site: Site, clusters: Iterable[str]) -> dict[Key, Ending]:
    """Those that are still to come."""
    found = {}
    for cluster in clusters:
        for name, account in site.tree(cluster).items():
            until = parse_when(account.fields["until"].value) if "until" in account.fields else None
            if until and (time := until.end(site.now.zone)) > site.now.time:
                found[Key(cluster, name)] = Ending(until, time)
    return found
