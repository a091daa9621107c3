"""Accounts that no later stage may touch in this run: their row is at fault, or their name looks like a slip."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from sacctsync.allocations.balance import Books, balance, declared_allocations
from sacctsync.config.site import Site
from sacctsync.model.causes import stated
from sacctsync.model.change import Change, UnknownAccounts
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Code, Held, Obstacle, Part
from sacctsync.model.state import Key
from sacctsync.planning.checks import unfit_cells
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.guards.slips import likely_successors, takes_over
from sacctsync.planning.wanted import Wanted


class SetAside(NamedTuple):
    site: Site  # without those accounts
    wanted: Wanted
    holds: Part
    allowance_needed: int = 0  # the --allow-removals that lets the slips pass


def set_accounts_aside(site: Site, wanted: Wanted, live: Live, allowance: int = 0) -> SetAside:
    held = {name: Obstacle(Code.SOURCE_UNREADABLE, cause) for name, cause in unfit_cells(site, live).items()}
    slips = _granted_again(site, wanted, live)
    if len(slips) <= allowance:
        slips = {}
    for new, replaced in slips.items():
        old = ", ".join(sorted(replaced))
        words = (
            f"{site.accounts[new].place()}: {takes_over(new, old, wanted)}, and the hours that they have used "
            f"would be granted again; if it is the same project, add renamed_from: {old}"
        )
        held[new] = Obstacle(Code.SLIP, words)
    held |= _without_a_parent(site, live, held)
    if not held:
        return SetAside(site, wanted, Part())

    # Without the held accounts, those that they replace would look unwanted.
    earlier = {old for name in held for old in (*slips.get(name, ()), *site.accounts[name].renamed_from)}
    rest = replace(
        wanted,
        sources={key: source for key, source in wanted.sources.items() if key.account not in held},
        closed={key: said for key, said in wanted.closed.items() if key.account not in held},
        state=replace(wanted.state, accounts={n: it for n, it in wanted.state.accounts.items() if n not in held}),
        set_aside=frozenset({*held, *earlier}),
    )
    holds = [
        Held(Change("remove", UnknownAccounts(cluster, name), {}, stated("it stays as it is")), *obstacle)
        if obstacle.code == Code.SOURCE_UNREADABLE
        else Held(_asked(Key(cluster, name), wanted), *obstacle)
        for cluster in live.clusters
        for name, obstacle in held.items()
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


def _granted_again(site: Site, wanted: Wanted, live: Live) -> dict[str, set[str]]:
    """New accounts with an allocation, each with those that it replaces and that have used hours in its period."""
    renamed = {old for record in site.accounts.values() for old in record.renamed_from}
    leaving = {
        key
        for key in {
            row.of_account for row in live.decoded.associations_with(Kind.ALLOCATION) if row not in wanted.sources
        }
        if key not in wanted.sources and key.account not in renamed
        if not live.decoded.has(key, Kind.CLOSED) and not is_ignored(site, key)
    }
    if not leaving:
        return {}
    books = Books(site, live.first_reading or live)
    new = {key: it for key, it in declared_allocations(site, live.clusters) if key not in live.state.associations}
    found = defaultdict(set)
    for old, successor in likely_successors(leaving, new.keys(), wanted, live).items():
        as_renamed = balance(new[successor], books.meter(old), site.now.time)
        if as_renamed.unknown or any(amounts.used for amounts in as_renamed.tres.values()):
            found[successor.account].add(old.account)
    return found
