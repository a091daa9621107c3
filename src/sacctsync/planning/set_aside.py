"""Accounts that no later stage may touch in this run: their row is at fault, or their name looks like a slip."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from sacctsync.allocations.balance import Books, balance
from sacctsync.config.site import Site
from sacctsync.model.causes import stated
from sacctsync.model.change import Change, UnknownAccounts
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Code, Held, Obstacle, Part
from sacctsync.model.state import Key
from sacctsync.planning.checks import unfit_cells
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.wanted import Wanted


class SetAside(NamedTuple):
    site: Site  # without those accounts
    wanted: Wanted
    holds: Part
    allowance_needed: int = 0  # the --allow-removals that lets the slips pass


def set_accounts_aside(site: Site, wanted: Wanted, live: Live, allowance: int = 0) -> SetAside:
    held = {name: Obstacle(Code.SOURCE_UNREADABLE, cause) for name, cause in unfit_cells(site, live).items()}
    slips = dict(_granted_again(site, wanted, live))
    if len(slips) <= allowance:
        slips = {}
    for new, old in slips.items():
        words = (
            f"{site.accounts[new].place()}: the new account {new} gets most members of {old}, and the hours that "
            f"they have used would be granted again; if it is the same project, add renamed_from: {old}"
        )
        held[new] = held[old] = Obstacle(Code.SLIP, words)
    held |= _without_a_parent(site, live, held)
    if not held:
        return SetAside(site, wanted, Part())

    rest = replace(
        wanted,
        sources={key: source for key, source in wanted.sources.items() if key.account not in held},
        closed={key: said for key, said in wanted.closed.items() if key.account not in held},
        state=replace(wanted.state, accounts={n: it for n, it in wanted.state.accounts.items() if n not in held}),
        set_aside=frozenset(held),
    )
    holds = [
        Held(Change("remove", UnknownAccounts(cluster, name), {}, stated("it stays as it is")), *obstacle)
        if obstacle.code == Code.SOURCE_UNREADABLE
        else Held(_asked(Key(cluster, name), wanted), *obstacle)
        for cluster in live.clusters
        for name, obstacle in held.items()
        if name not in slips.values()
    ]
    return SetAside(site.without(held.keys()), rest, Part(held=tuple(holds)), len(slips))


def _asked(key: Key, wanted: Wanted) -> Change:
    return Change("add", key, {}, stated(wanted.sources[key].why if key in wanted.sources else "declared"))


def _without_a_parent(site: Site, live: Live, held: Mapping[str, Obstacle]) -> dict[str, Obstacle]:
    """Those whose parent is held, and is not in Slurm yet."""
    codes = dict.fromkeys(site.generated.left_out, Code.SOURCE_UNREADABLE) | {n: it.code for n, it in held.items()}
    found: dict[str, Obstacle] = {}
    if not codes:
        return found
    for cluster in live.clusters:
        for name, account in site.tree(cluster).items():  # parents come first
            parent = account.parent or ""
            if name not in codes and parent in codes and Key(cluster, parent) not in live.state.associations:
                codes[name] = codes[parent]
                found[name] = Obstacle(codes[name], f"its parent {parent} is held, and is not in Slurm yet")
    return found


def _granted_again(site: Site, wanted: Wanted, live: Live) -> Iterator[tuple[str, str]]:
    """Each new account with an allocation that takes the place of one that has used hours in the same period."""
    renamed = {old for record in site.accounts.values() for old in record.renamed_from}
    leaving = {
        key
        for key in live.decoded.associations_with(Kind.ALLOCATION)
        if not key.user and key not in wanted.sources and key.account not in renamed
        if not live.decoded.has(key, Kind.CLOSED) and not is_ignored(site, key)
    }
    if not leaving:
        return
    books = Books(site, live.first_reading or live)
    new = books.allocations.keys() - live.state.associations.keys()
    for old, successor in _successors(leaving, new, wanted, live):
        as_renamed = balance(books.allocations[successor], books.meter(old), site.now.time)
        if as_renamed.unknown or any(amounts.used for amounts in as_renamed.tres.values()):
            yield successor.account, old.account


def _successors(leaving: set[Key], new: set[Key], wanted: Wanted, live: Live) -> Iterator[tuple[Key, Key]]:
    """Pairs of an account that leaves, and a new one that gets most of its members."""
    if not new:
        return
    members, new_homes = defaultdict(set), defaultdict(set)
    for key in live.state.associations:
        if key.user and key.of_account in leaving:
            members[key.of_account].add(key.user)
    for key in wanted.sources:
        if key.user and key.of_account in new:
            new_homes[key.cluster, key.user].add(key.of_account)
    for old, users in members.items():
        votes = Counter(home for user in users for home in new_homes[old.cluster, user])
        yield from ((old, home) for home, count in votes.items() if count * 2 > len(users))
