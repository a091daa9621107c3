"""Tells what coordinators made in delegated accounts from what the files put there, and binds it to the files.

What the files put there is marked, and the rest is left alone. So a lost mark can keep someone, but removes no one.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache

from sacctsync.config.site import Site
from sacctsync.model.delegation import Delegation
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Prune
from sacctsync.model.state import Key, State
from sacctsync.planning.diff.leavers import is_ignored, stays_a_member
from sacctsync.planning.wanted import Closing, Source, Wanted, why_not_admitted


def delegates(site: Site) -> bool:
    layers = (layer for generator in site.entries.generators for layer in generator.layers)
    return any(record.delegated for record in site.accounts.values()) or any("delegated" in layer for layer in layers)


def touches_delegation(site: Site, account: str) -> bool:
    """Whether the files delegate the account, or one above or below it."""
    delegated = {name for name, record in site.accounts.items() if record.delegated}
    for cluster in site.offline_clusters:
        tree = State({Key(cluster, name): {"parent": it.parent or ROOT} for name, it in site.tree(cluster).items()})
        above = {link.account for link in tree.lineage(Key(cluster, account))}
        if above & delegated or any(Key(cluster, account) in tree.lineage(Key(cluster, name)) for name in delegated):
            return True
    return False


def with_delegated(site: Site, wanted: Wanted, live: Live) -> Wanted:
    """Coordinators' members of declared accounts become wanted, so that all that is said of members holds for them."""
    if not delegates(site) and not live.decoded.associations_with(Kind.DELEGATED):
        return wanted
    delegation = _find(site, wanted, live)
    members = [key for key in delegation.made if key.user]
    admitted = [key for key in members if not why_not_admitted(site.settings, wanted.admitted, key.user)]
    adopted = dict(_sources(site, wanted, [key for key in admitted if key.of_account in delegation.accounts]))
    sources = {**adopted, **wanted.sources}
    made = {**delegation.made, **{key: key.of_account for key in adopted.keys() - wanted.sources.keys()}}
    # Where the files name a member's partitions, no others are left to coordinators.
    made = {k: top for k, top in made.items() if k in sources or not _has_declared_partitions(site, sources, k)}
    return replace(
        _with_doubts(site, wanted, {key.of_account for key in members}),
        sources=sources,
        state=replace(wanted.state, associations={key: source.values for key, source in sources.items()}),
        closed={**dict(_closings(site, wanted, live, delegation, [*admitted, *adopted])), **wanted.closed},
        delegation=replace(delegation, made=made, free_values=delegation.free_values.union(adopted)),
    )


def _find(site: Site, wanted: Wanted, live: Live) -> Delegation:
    have = [key for key in live.state.associations if key.cluster in wanted.clusters]
    rows = {key: live.decoded[key].own for key in have if not key.user}
    tree = State(rows | {key: source.values for key, source in wanted.sources.items() if not key.user})
    holders: dict[Key, Key] = {}  # each delegated account, with the nearest that came from the files
    made = {}
    for key in sorted(tree.associations, key=tree.depth):
        above = holders.get(tree.parent(key) or key)
        if key in wanted.sources:
            if _says_delegated(site, key.account, inherited=above is not None):
                holders[key] = key
        elif above and not _came_from_the_files(site, live, key):
            holders[key] = made[key] = above
        elif _was_delegated(site, live, key):
            holders[key] = key

    accounts = frozenset(holders.keys() & wanted.sources.keys())
    inside = {key for key in wanted.sources if tree.parent(key) in holders}
    others = [key for key in have if key.user and key.of_account in holders and key not in wanted.sources]
    marked = {key for key in others if live.decoded.has(key, Kind.DECLARED, Kind.STAND_IN)}
    members = {key[:3] for key in inside if key.user}
    leavers = {key[:3] for key in others if live.decoded.has(key, Kind.DECLARED, Kind.LEAVING)} - members
    for key in others:
        is_placed = key.of_account in accounts or key.of_account in made
        if is_placed and key not in marked and key[:3] not in leavers:
            made[key] = holders[key.of_account]
    return Delegation(
        accounts,
        frozenset(inside - accounts),
        {key: holder for key, holder in made.items() if not is_ignored(site, key) and key[1:3] != (ROOT, ROOT)},
        frozenset(key for key in others if key[:3] in leavers and key not in marked),
        frozenset(key for key in inside if key.user or key in accounts),
    )


def _says_delegated(site: Site, name: str, *, inherited: bool) -> bool:
    record = site.accounts.get(name)
    if record and "delegated" in record.model_fields_set:
        return record.delegated
    return inherited


def _came_from_the_files(site: Site, live: Live, key: Key) -> bool:
    """Of an account that they do not want on its cluster."""
    return key.account in site.accounts or live.decoded.has(key, Kind.DECLARED, Kind.DELEGATED, Kind.GENERATED)


def _was_delegated(site: Site, live: Live, key: Key) -> bool:
    """The same. Its mark may be lost just when its source cannot be read, so its entries count too."""
    if live.decoded.has(key, Kind.DELEGATED):
        return True
    layers = [layer for maker in site.entries.generators if maker.could_make(key.account) for layer in maker.layers]
    return any("delegated" in layer for layer in (*layers, *site.entries.overrides.get(key.account, ())))


def _sources(site: Site, wanted: Wanted, members: list[Key]) -> Iterator[tuple[Key, Source]]:
    @cache
    def rows_of(account: Key, named: str) -> dict[str, Source]:
        rows = site.tree(account.cluster)[account.account].rows_of(named)
        return {name: Source.of(f"left to the coordinators of {account.account}", it) for name, it in rows.items()}

    for key in members:
        is_named = key.user in site.tree(key.cluster)[key.account].users
        rows = rows_of(key.of_account, key.user if is_named else "")
        if list(rows) == [""]:  # a partition's association inherits nothing from the member's plain one
            yield key, rows[""]
        elif not stays_a_member(site, wanted, key):
            yield from ((key._replace(partition=partition), source) for partition, source in rows.items())


def _has_declared_partitions(site: Site, sources: Mapping[Key, Source], key: Key) -> bool:
    account = site.tree(key.cluster).get(key.account)
    if account is None or not key.user:
        return False
    return any(key._replace(partition=partition) in sources for partition in account.rows_of(key.user))


def _closings(
    site: Site, wanted: Wanted, live: Live, delegation: Delegation, members: list[Key]
) -> Iterator[tuple[Key, Closing]]:
    """The files cannot speak of a coordinator's sub-account, so its members are closed as in the account above."""
    # Someone who leaves the files while closed stays closed, for as long as they stay in that account.
    closed = live.decoded.associations_with(Kind.CLOSED) if Prune.USERS not in site.settings.prune else ()
    left_closed = {key[:3] for key in closed if key.user} - {key[:3] for key in (*delegation.declared, *members)}
    for key in members:
        holder = delegation.made.get(key, key.of_account)
        if holder not in delegation.accounts:
            continue
        rows = site.tree(key.cluster)[holder.account].rows_of(key.user)
        said = next(iter(rows.values())).get("closed")
        if said and said.value:
            yield key, Closing(said.value, said.place)
        elif (*holder[:2], key.user) in left_closed:
            yield key, Closing(f"it was closed in {holder.account} before it left the files", None)
        elif key.user in wanted.suspended:
            yield key, wanted.suspended[key.user]
        elif said or live.decoded.has(key, Kind.CLOSED):
            yield key, Closing(False, said.place if said else None)


def _with_doubts(site: Site, wanted: Wanted, accounts: set[Key]) -> Wanted:
    """These accounts have coordinators' members, so they depend on require_group even if the files name no member."""
    if wanted.admission_failure:
        doubts = dict.fromkeys(sorted(accounts), wanted.admission_failure)
        return replace(wanted, unreadable={**doubts, **wanted.unreadable})
    if wanted.admitted is not None and all(map(site.settings.ignore.user, wanted.admitted)):
        doubts = dict.fromkeys(accounts, f"group {site.settings.require_group} exists but admits no one")
        return replace(wanted, emptied={**doubts, **wanted.emptied})
    return wanted
