"""Commands that set fields of associations, and that move accounts."""

from collections.abc import Iterable, Iterator, Mapping

from sacctsync.model.change import FieldChanges
from sacctsync.model.codec import detour_comments
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.quirks.table import Quirk
from sacctsync.syntax.commands import Command, assignments, for_names, grouped, member_rows, select

Edit = tuple[Key, FieldChanges]


def set_fields(edits: Iterable[Edit], after: State) -> Iterator[Command]:
    """Accounts from the top down, then members. Those with the same edit share a command."""
    accounts, members = [], []
    for key, fields in edits:
        if settings := assignments(fields, ASSOCIATION_FIELDS):
            if key.user:
                members.append(((key.cluster, key.account, key.partition, settings), key.user))
            else:
                accounts.append(((after.depth(key), key.cluster, settings), key.account))
    for (_, cluster, settings), names in grouped(accounts):
        yield from for_names(("modify", "account", "where"), names, select("cluster", cluster), "set", *settings)
    for (cluster, account, partition, settings), names in grouped(members):
        rows = member_rows(cluster, [partition], account)
        yield from for_names(("modify", "user", "where"), names, *rows, "set", *settings)


def set_default(users: Iterable[str], cluster: str, account: str) -> Iterator[Command]:
    words = select("cluster", cluster), "set", select("defaultaccount", account)
    return for_names(("modify", "user", "where"), users, *words)


def move(parents: Mapping[Key, str], tree: State, after: State, release: Release) -> Iterator[Command]:
    """From the top of the new tree down. A new parent is then already in its place, so it cannot be a descendant."""
    comments: dict[Key, tuple[str, str | None]] = {}
    if parents and Quirk.MOVES_LEAVE_OLD_PATHS.applies(release):
        # So that only leaves ever move, what is below a moving account steps out first and follows it afterwards.
        resting = {}
        for key in tree.associations:
            tops = [] if key.user else [link for link in tree.lineage(key) if link in parents]
            if tops and tops[-1] != key:
                resting[key] = tree.associations[tops[-1]]["parent"]
        if Quirk.COMMENTS.applies(release):
            comments = {
                key: detour_comments(tree.associations[key], ["parent"]) for key in resting if key not in parents
            }
        away = {key: mark for key, (mark, _) in comments.items()}
        yield from _set_parents(((-tree.depth(key), key, parent) for key, parent in resting.items()), away)
        homes = {**{key: tree.associations[key]["parent"] for key in resting}, **parents}
        parents = {key: parent for key, parent in homes.items() if resting.get(key) != parent}
    back = {key: earlier or "" for key, (_, earlier) in comments.items()}
    # Slurm places a command's accounts by where they were before it. With nested ones, 22.05 can make a cycle and
    # loop for ever, and 26.05 leaves old paths behind. So each account moves in a turn of its own.
    turns = {key: (after.depth(key), key.account) for key in parents}
    yield from _set_parents(((turns[key], key, parent) for key, parent in parents.items()), back)


def _set_parents(moves: Iterable[tuple[object, Key, str]], comments: Mapping[Key, str]) -> Iterator[Command]:
    for (_, cluster, parent, comment), names in grouped(
        ((turn, key.cluster, parent, (f"comment={comments[key]}",) if key in comments else ()), key.account)
        for turn, key, parent in moves
    ):
        words = select("cluster", cluster), "set", select("parent", parent), *comment
        yield from for_names(("modify", "account", "where"), names, *words)
