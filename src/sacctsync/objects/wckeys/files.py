"""The keys `wckeys` and `defaultwckey`, as an import writes them and as a review remembers them."""

from collections.abc import Iterator, Set
from typing import Any

from sacctsync.config.site import Site
from sacctsync.config.writing import is_key, with_overrides
from sacctsync.model.names import is_name, some
from sacctsync.model.state import Key
from sacctsync.objects.kind import Entry, Importing
from sacctsync.objects.wckeys.record import Holder, Keyring, Wckey, keyrings
from sacctsync.objects.wckeys.wanted import declared_on


def for_review(site: Site, clusters: tuple[str, ...]) -> Any:
    """An account that is made from a group comes and goes with that, so its generator stands for it."""
    declared, of_groups = {}, False
    for cluster in clusters:
        for name, account in site.accounts.items():
            keys = declared_on(account, cluster, "wckeys")[0]
            if keys and not site.generated.is_from_a_group(name):
                declared[f"{cluster} account {name}"] = keys
        for name, user in site.users.items():
            keys = [declared_on(user, cluster, key)[0] for key in ("wckeys", "defaultwckey")]
            if any(keys):
                declared[f"{cluster} user {name}"] = keys
        of_groups |= any(declared_on(it.sample, cluster, "wckeys")[0] for it in site.entries.generators)
    if not declared and not of_groups:
        return None
    return [declared, [generator.layers for generator in site.entries.generators], site.entries.overrides]


def imported(importing: Importing) -> Iterator[Entry]:
    """Keys that all members of an account have are written on the account."""
    if not importing.state.records(Wckey.part):
        return
    members = _members(importing)
    rings = _writable_keyrings(importing, set[str]().union(*members.values()))

    accounts: dict[str, dict[str, dict[str, Any]]] = {}
    from_accounts: dict[Holder, set[str]] = {}
    for (cluster, account, _, _), users in members.items():
        shared: set[str] = set()
        if len(users) > 1:
            shared = set.intersection(*(set(rings.get((cluster, user), Keyring()).names) for user in users))
        accounts.setdefault(account, {})[cluster] = {"wckeys": sorted(shared)} if shared else {}
        for user in users:
            from_accounts.setdefault((cluster, user), set()).update(shared)
    yield from (Entry("accounts", name, with_overrides(variants)) for name, variants in accounts.items())

    for user in sorted({user for _, user in rings}):
        holders = [(cluster, user) for cluster in importing.clusters]
        variants = {it[0]: _own_keys(rings.get(it, Keyring()), from_accounts.get(it, set())) for it in holders}
        yield Entry("users", user, with_overrides(variants))


def _members(importing: Importing) -> dict[Key, set[str]]:
    """By account of the files. Those of what is left to its coordinators count too, since they get its keys."""
    state, ignore = importing.state, importing.settings.ignore
    members: dict[Key, set[str]] = {key: set() for key in importing.associations if not key.user}
    for key in state.associations:
        if not is_name(key.user) or ignore.user(key.user) or ignore.account(key.account) or not is_key(key.account):
            continue
        if account := next((link for link in state.lineage(key) if link in members), None):
            members[account].add(key.user)
    return members


def _own_keys(keyring: Keyring, from_accounts: set[str]) -> dict[str, Any]:
    keys: dict[str, Any] = {}
    if own := sorted(set(keyring.names) - from_accounts):
        keys["wckeys"] = own
    if keyring.default and len(keyring.names) > 1:
        keys["defaultwckey"] = keyring.default
    return keys


def _writable_keyrings(importing: Importing, users: Set[str]) -> dict[Holder, Keyring]:
    rings, odd = {}, set[str]()
    for (cluster, user), keyring in keyrings(importing.state).items():
        if cluster not in importing.clusters or user not in users:
            continue
        odd.update(repr(name) for name in keyring.names if not is_name(name))
        if names := list(filter(is_name, keyring.names)):
            rings[cluster, user] = Keyring(names, keyring.default if keyring.default in names else "")
            if not keyring.default:
                importing.notes.append(f"user {user} has no default WCKey on {cluster}; the first apply gives them one")
    if odd:
        importing.notes.append(f"left alone, because no file can hold the name: {some('WCKey', sorted(odd))}")
    return rings
