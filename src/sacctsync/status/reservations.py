"""Reservations that hold their nodes for no one."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sacctsync.config.site import Site
from sacctsync.model.controller import Controller, Reservation
from sacctsync.model.names import listed
from sacctsync.model.state import Key, State
from sacctsync.model.stops import is_closed
from sacctsync.status.findings import Finding


def reservation_findings(cluster: str, controller: Controller, state: State, site: Site | None) -> Iterator[Finding]:
    for reservation in controller.reservations:
        closed = _closed_in_its_way(reservation, cluster, state)
        if not closed or (site and _opens_in_time(site, reservation, closed)):
            continue
        who = listed([str(key) for key in sorted(closed)])
        words = f"reservation {reservation.name} holds its nodes for no one, since all who may use it are closed: {who}"
        yield Finding("reservation-unusable", words, cluster, account=min(closed).account)


def _closed_in_its_way(reservation: Reservation, cluster: str, state: State) -> set[Key]:
    """The closed associations that bind all who may use it. None of them if someone can."""
    accounts = set(reservation.accounts) - set(reservation.denied_accounts)
    users = set(reservation.users) - set(reservation.denied_users)
    if not accounts and not users:
        return set()
    closed = set()
    for key in state.associations:
        if key.cluster != cluster or key.user in reservation.denied_users or (users and key.user not in users):
            continue
        lineage = list(state.lineage(key))
        names = {link.account for link in lineage}
        if not names.isdisjoint(reservation.denied_accounts) or (accounts and names.isdisjoint(accounts)):
            continue
        if topmost := next((link for link in reversed(lineage) if is_closed(state.associations.get(link, {}))), None):
            closed.add(topmost)
        elif key.user:
            return set()
    return closed


def _opens_in_time(site: Site, reservation: Reservation, closed: set[Key]) -> bool:
    """A course's reservation is made long before its account opens."""
    if reservation.start <= site.now.time.timestamp():
        return False
    then = site.at(datetime.fromtimestamp(reservation.start, UTC))
    return any(_is_declared_closed(site, key) and not _is_declared_closed(then, key) for key in closed)


def _is_declared_closed(site: Site, key: Key) -> bool:
    account = site.tree(key.cluster).get(key.account)
    if account is None:
        return False
    fields = next(iter(account.rows_of(key.user).values())) if key.user else account.fields
    return "closed" in fields and bool(fields["closed"].value)
