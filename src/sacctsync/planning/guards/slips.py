"""Removals that come of a slip in the files: a wrong indent, or a mistyped account, cluster or partition."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence, Set

from sacctsync.config.site import Site
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Code, Obstacle
from sacctsync.model.state import Key
from sacctsync.planning.diff.leavers import stays_a_member
from sacctsync.planning.guards.case import Case, Holds
from sacctsync.planning.wanted import Wanted


def mistyped_place(case: Case, new: Iterable[Key]) -> Holds:
    return {key: Obstacle(Code.SLIP, words) for key, words in _misplaced(case.site, case.wanted, case.live, new)}


def mistyped_account(case: Case, new: Sequence[Key]) -> tuple[Holds, Holds]:
    """Holds on the accounts that go while a new one gets most of their members, and the same for those new ones."""
    old_ones, new_ones = Holds(), Holds()
    leaving = [key for key in new if not key.user]
    if not leaving or case.site.settings.guards.max_account_percent >= 100:
        return old_ones, new_ones
    added = _new_accounts(case.wanted, case.live)
    for old, successor in likely_successors(leaving, added, case.wanted, case.live).items():
        place = case.site.tree(successor.cluster)[successor.account].place
        words = f"{takes_over(successor.account, old.account, case.wanted)}, but none of its usage"
        old_ones[old] = new_ones[successor] = Obstacle(
            Code.SLIP, f"{place}: {words}; check its name, or add renamed_from"
        )
    return {key: old_ones[key.of_account] for key in new if key.of_account in old_ones}, new_ones


def _misplaced(site: Site, wanted: Wanted, live: Live, removals: Iterable[Key]) -> Iterator[tuple[Key, str]]:
    unknown = {name: place for name, place in site.named_clusters.items() if name not in live.known_clusters}
    partitions = known_partitions(live)
    for key in removals:
        record, declared = site.accounts.get(key.account), key.of_account in wanted.sources
        name = key.user if declared else key.account
        if name in unknown:
            yield key, f"{unknown[name]}: {name} is read as a cluster there; check its indent"
        elif not declared and record and (mistyped := [cluster for cluster in record.clusters if cluster in unknown]):
            yield key, f"{record.place('clusters')}: Slurm knows no cluster {mistyped[0]!r}"
        elif key.user and key.cluster in partitions and stays_a_member(site, wanted, key):
            rows = site.tree(key.cluster)[key.account].rows_of(key.user)
            if partitions[key.cluster].isdisjoint(rows):
                yield key, f"{key.cluster} has none of the partitions that replace it ({', '.join(rows)})"


def likely_successors(leaving: Iterable[Key], new: Set[Key], wanted: Wanted, live: Live) -> dict[Key, Key]:
    """For each account that leaves, the new one that gets most of its members, or else one that may."""
    members: dict[Key, set[str]] = {key: set() for key in leaving}
    if not new:
        return {}
    from_the_files: dict[Key, set[str]] = {}  # in delegated accounts
    for key in live.state.associations:
        if key.user and key.of_account in members:
            members[key.of_account].add(key.user)
            if live.decoded.has(key, Kind.DECLARED):
                from_the_files.setdefault(key.of_account, set()).add(key.user)
    new_homes: dict[tuple[str, str], set[Key]] = {}
    for key in wanted.sources:
        if key.user and key.of_account in new:
            new_homes.setdefault((key.cluster, key.user), set()).add(key.of_account)
    found, unreadable = {}, new & wanted.unreadable.keys()
    for account, users in members.items():
        # The files cannot give a new account the members whom coordinators added.
        voters = from_the_files.get(account, users)
        votes = Counter(home for user in voters for home in new_homes.get((account.cluster, user), ()))
        if winners := [home for home, count in votes.items() if count * 2 > len(voters)]:
            found[account] = min(winners, key=lambda home: (-votes[home], home))
        elif users and (unknown := [home for home in unreadable if home.cluster == account.cluster]):
            found[account] = min(unknown)
    return found


def takes_over(new: str, old: str, wanted: Wanted) -> str:
    if any(Key(cluster, new) in wanted.unreadable for cluster in wanted.clusters):
        return f"the new account {new}, whose members cannot be read, may get most members of {old}"
    return f"the new account {new} gets most members of {old}"


def _new_accounts(wanted: Wanted, live: Live) -> set[Key]:
    """An account stays new while the hold lasts: by its mark, or else by its members' waiting with the hold."""
    have, accounts = live.state.associations, {key for key in wanted.sources if not key.user}
    if not live.has_comments:
        return accounts - {key.of_account for key in have if key.user}
    return {key for key in accounts if key not in have or live.decoded.has(key, Kind.NEWCOMER)}


def known_partitions(live: Live) -> dict[str, set[str]]:
    """With "" for the association that has none."""
    return {
        cluster: {"", *(partition.name for partition in live.controllers[cluster].partitions)}
        for cluster in live.clusters
        if cluster in live.controllers and live.controllers[cluster].partitions
    }
