"""Reads the accounting database, in a fixed number of calls that run side by side."""

from collections.abc import Collection, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from typing import NamedTuple

from sacctsync.model.names import ROOT
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.objects.kind import ObjectKind, Source
from sacctsync.objects.table import kinds_in
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.listing import NAMES, Listing
from sacctsync.syntax import tables

MOST_NAMES_IN_A_READ = 300  # at 200 bytes each, they fit in one argument
_OWN_VALUES = ("woplimits", "wopinfo")  # without wopinfo, slurmdbd asks MariaDB about each account's parent


def show(slurm: Slurm, entity: str, columns: str, *options: str) -> str:
    return slurm.read("sacctmgr", "-nP", "show", entity, *options, f"format={columns}")


class Registration(NamedTuple):
    has_controller: bool
    has_had_one: bool  # a controller that shuts down takes its address away, but its nodes stay


def read_clusters(slurm: Slurm) -> dict[str, Registration]:
    rows = tables.rows(show(slurm, "cluster", "cluster,controlhost,nodecount"), 3)
    return {name.lower(): Registration(bool(host), bool(host) or nodes not in {"", "0"}) for name, host, nodes in rows}


def read_tres(slurm: Slurm) -> frozenset[str]:
    rows = tables.rows(show(slurm, "tres", "type,name").lower(), 2)
    return frozenset(f"{kind}/{name}" if name else kind for kind, name in rows)


def fit_in_a_read(names: Collection[str]) -> bool:
    """Slurm compares each row with each name, and one argument can have 128 KiB."""
    return len(names) <= 1000 and sum(len(name.encode()) + 1 for name in names) <= 100_000


def read_defaults(slurm: Slurm, users: Collection[str]) -> dict[tuple[str, str], str]:
    """Of at least these users."""
    return _read_defaults(slurm, (*_OWN_VALUES, *_only(users)))


def _only(users: Collection[str]) -> list[str]:
    return [f"user={','.join(sorted(users))}"] if fit_in_a_read(users) else []


def read_ids(slurm: Slurm, users: Collection[str]) -> dict[Key, str]:
    """Of at least these users' associations."""
    rows = tables.rows(show(slurm, "assoc", f"{NAMES},id", *_OWN_VALUES, *_only(users)).lower(), 5)
    return {Key(*names): number for *names, number in rows}


def read_bounds(slurm: Slurm) -> dict[Key, range]:
    """Each association's lft to rgt, on releases without lineage. Deleting it deletes all that start in that span."""
    rows = tables.rows(show(slurm, "assoc", f"{NAMES},lft,rgt", "woplimits").lower(), 6)
    return {Key(*names): range(int(left), int(right) + 1) for *names, left, right in rows}


def read_state(slurm: Slurm, release: Release, kinds: Sequence[ObjectKind] = ()) -> State:
    """Without `kinds`, those that every State has."""
    return _read(slurm, release, kinds or kinds_in(State()), State(), None)


def read_accounts_again(slurm: Slurm, release: Release, earlier: State, accounts: Set[str]) -> State:
    """All records anew, but the associations of these accounts only."""
    others = State(
        {key: values for key, values in earlier.associations.items() if key.account not in accounts},
        {who: account for who, account in earlier.defaults.items() if account not in accounts},
        misfiled={key: path for key, path in earlier.misfiled.items() if key.account not in accounts},
    )
    return _read(slurm, release, kinds_in(earlier), others, accounts)


def _read(
    slurm: Slurm, release: Release, kinds: Sequence[ObjectKind], known: State, accounts: Set[str] | None
) -> State:
    selection = [f"account={','.join(sorted(accounts))}"] if accounts else []
    own = (*_OWN_VALUES, *selection)
    listing = Listing(release, lambda columns, *options: show(slurm, "assoc", columns, *own, *options))
    source = Source(partial(show, slurm), release)
    with ThreadPoolExecutor(2 + len(kinds)) as pool:
        rows = pool.submit(listing.rows)
        defaults = pool.submit(_read_defaults, slurm, own)
        objects = [pool.submit(kind.read, source) for kind in kinds]
        listed = rows.result()
        found, misfiled = listing.associations(listed, _read_parents(slurm, selection), known)

    state = State(
        {**known.associations, **found},
        {**known.defaults, **defaults.result()},
        misfiled={**known.misfiled, **misfiled},
    )
    for parts in objects:
        state = state.with_parts(parts.result())
    return state


def _read_defaults(slurm: Slurm, options: Sequence[str]) -> dict[tuple[str, str], str]:
    rows = tables.rows(show(slurm, "assoc", "cluster,user,account", "onlydefaults", *options), 3)
    name = cache(tables.name_in)
    return {(name(cluster), name(user)): name(account) for cluster, user, account in rows}


def _read_parents(slurm: Slurm, selection: Sequence[str]) -> dict[tuple[str, str], str]:
    """By cluster and account. Call it after the listing: an account that it lacks has then been deleted since."""

    def ask(*only: str) -> dict[tuple[str, str], str]:
        text = show(slurm, "assoc", "cluster,account,user,parentname", "woplimits", *selection, *only).lower()
        rows = ([cell.strip() for cell in row] for row in tables.rows(text, 4))
        return {(cluster, account): parent for cluster, account, user, parent in rows if not user}

    parents = ask('user=""')
    # Under PrivateData, that selection may find nothing.
    return parents if any(account == ROOT for _, account in parents) else ask()
