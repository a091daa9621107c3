"""Slurm's `Lineage`, the path such as /physics/quantum/ by which it finds what to delete with an account or a user.

It compares paths with SQL's LIKE, where _ stands for any character. And some versions leave old paths behind when
an account moves. Either way, a deletion can take associations that have nothing to do with it.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache
from itertools import accumulate, takewhile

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
    return {name for name, _ in _within_paths(state, names)}


def namesakes(state: State, users: Collection[str]) -> dict[str, set[Key]]:
    """For each user, the associations of others that Slurm would delete with the user's record, on any cluster."""
    parts = {part for key in state.associations for part in (key.account, key.partition)} if users else set()
    doubtful = {f"0-{user}": user for user in users if "_" in user or f"0-{user}" in parts}
    found: dict[str, set[Key]] = {}
    for name, key in _within_paths(state, doubtful):
        if key.user != (user := doubtful[name]):
            found.setdefault(user, set()).add(key)
    return found


def _within_paths(state: State, names: Collection[str]) -> Iterator[tuple[str, Key]]:
    """Each name with the associations whose path is LIKE %/name/%. A _ stands for a / as well."""
    shapes: dict[int, set[tuple[bool, ...]]] = {}  # by a name's length, where it has a _
    for name in names:
        shapes.setdefault(len(name), set()).add(tuple(letter == "_" for letter in name))
    wanted, longest = set(names), max(shapes, default=0)

    @cache
    def matching(text: str) -> set[str]:
        return wanted & {
            "".join("_" if free else letter for letter, free in zip(text, shape, strict=True))
            for shape in shapes.get(len(text), ())
        }

    of_account = cache(lambda account: true_path(state, account))
    for key in state.associations if names else ():
        path = state.misfiled.get(key) or of_account(key.of_account) + (key.user and f"0-{key.user}/{key.partition}")
        parts = path.strip("/").split("/")
        for start in range(len(parts)):
            for text in takewhile(lambda text: len(text) <= longest, accumulate(parts[start:], "{}/{}".format)):
                yield from ((name, key) for name in matching(text))
