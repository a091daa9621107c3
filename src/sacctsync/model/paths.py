"""Slurm's `Lineage`, the path such as /physics/quantum/ by which it finds what to delete with an account.

It compares paths with SQL's LIKE, where _ stands for any character. And some versions leave old paths behind when
an account moves. Either way, deleting an empty account can delete associations that are not in it.
"""

import re
from collections.abc import Collection

from sacctsync.model.fields import Version
from sacctsync.model.state import Key, State


def has_paths(version: Version) -> bool:
    return version >= (23, 11)


def moves_leave_old_paths(version: Version) -> bool:
    """Whether a move renews only the account's, its members' and its children's, and none further down."""
    return (23, 11) <= version < (26, 5)


def true_path(state: State, account: Key) -> str:
    return "".join(f"/{link.account}" for link in reversed(list(state.lineage(account))[:-1])) + "/"


def _like(text: str) -> re.Pattern[str]:
    return re.compile(re.escape(text).replace("_", "."))


def bystanders(state: State, accounts: Collection[Key], going: Collection[Key] = ()) -> dict[Key, Key]:
    """For each account, an association outside `going` that Slurm would delete with it although it is not in it."""
    paths = {key: state.misfiled.get(key) or true_path(state, key) for key in state.associations if not key.user}
    by_length: dict[tuple[str, int], list[Key]] = {}
    for key, path in paths.items():
        by_length.setdefault((key.cluster, len(path)), []).append(key)
    found = {}
    for account in accounts:
        whole, name = _like(paths[account]), _like(f"/{account.account}/")
        twins = by_length[account.cluster, len(paths[account])] if "_" in paths[account] else []
        caught = [key for key in twins if whole.match(paths[key])]
        caught += [key for key, path in state.misfiled.items() if key.cluster == account.cluster and name.search(path)]
        if others := [key for key in caught if key not in going and account not in state.lineage(key)]:
            found[account] = others[0]
    return found


def records_in_reach(state: State, names: Collection[str]) -> set[str]:
    """The account records whose deletion would delete associations. It reaches every cluster, and partitions too."""
    parts = {part for key in state.associations for part in (key.account, key.partition)}
    parts.update(f"0-{user}" for user in state.users)
    parts.update(part for path in state.misfiled.values() for part in path.split("/"))
    everything = "".join(f"/{part}/" for part in parts)
    return {name for name in names if _like(f"/{name}/").search(everything)}
