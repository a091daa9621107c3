"""The WCKeys that the files give each user."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sacctsync.config.records import Account, User
from sacctsync.errors import Place
from sacctsync.model.state import Key
from sacctsync.objects.kind import Planning
from sacctsync.objects.wckeys.record import Holder


@dataclass
class Given:
    """To one user on one cluster."""

    places: dict[str, Place] = field(default_factory=dict)  # by key; the user's own come first
    default: str = ""  # if the files name one
    accounts: dict[str, list[str]] = field(default_factory=dict)  # by key: those that give it


def given_keys(planning: Planning) -> dict[Holder, Given]:
    site, given = planning.site, dict[Holder, Given]()
    for cluster in planning.live.clusters:
        for name, user in site.users.items():
            default, place = declared_on(user, cluster, "defaultwckey")
            if default:
                given[cluster, name] = Given({default: place}, default)
            _give(given, (cluster, name), *declared_on(user, cluster, "wckeys"))
        for member, account, keys, place in _from_accounts(planning, cluster):
            _give(given, (cluster, member), keys, place)
            for key in keys:
                given[cluster, member].accounts.setdefault(key, []).append(account)
    return given


def giver_of(planning: Planning, key: Key) -> str:
    """The account whose keys a member gets. No file can speak of a sub-account that coordinators made."""
    return planning.delegation.made.get(key.of_account, key).account


def _from_accounts(planning: Planning, cluster: str) -> Iterator[tuple[str, str, tuple[str, ...], Place]]:
    """An account gives its keys to whoever is in it, so a leaver keeps them until they have left."""
    site, accounts = planning.site, {}
    for name in site.tree(cluster).keys() & site.accounts.keys():
        record = site.accounts[name]
        if record.wckeys or record.overrides:
            keys, place = declared_on(record, cluster, "wckeys")
            if keys:
                accounts[name] = keys, place
    if not accounts:
        return
    members = [key for key in planning.planned.associations if key.user and key.cluster == cluster]
    for account, user in sorted({(giver_of(planning, key), key.user) for key in members}):
        if account in accounts and not site.settings.ignore.user(user):
            yield user, account, *accounts[account]


def declared_on(record: Account | User, cluster: str, key: str) -> tuple[Any, Place]:
    override = record.overrides.get(cluster)
    layer = override if override and key in override.model_fields_set else record
    return getattr(layer, key), layer.place(key)


def _give(given: dict[Holder, Given], holder: Holder, keys: tuple[str, ...], place: Place) -> None:
    for key in keys:
        given.setdefault(holder, Given()).places.setdefault(key, place)
