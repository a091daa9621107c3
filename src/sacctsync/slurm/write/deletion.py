"""The commands that remove things, in an order that loses nothing else."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sacctsync.model.change import Change, changes_to
from sacctsync.model.codec import STAND_IN_COMMENT
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.objects.table import KINDS
from sacctsync.quirks.prediction import DeleteAccountRecord, DeleteAssociation, side_effects
from sacctsync.quirks.table import Quirk
from sacctsync.slurm.write.edits import set_default
from sacctsync.slurm.write.joint_deletion import Rows, joint_deletions
from sacctsync.syntax.commands import NO_PARTITION, Command, for_names, grouped, member_rows, select


def member_deletions(
    keys: Iterable[Key], live: Live, after: State, ids: Mapping[Key, str] | None = None
) -> Iterator[Command]:
    """Rows in a user's default account go last, and never in one command with others: Slurm would refuse it.

    Given the ids of all these users' associations, one command serves several accounts.
    """
    going = grouped((key[:3], key.partition) for key in keys if key.user)
    leavers = {(cluster, user) for (cluster, _, user), _ in going}
    staying: dict[tuple[str, str], set[str]] = {}
    if leavers:
        for cluster, account, user, _ in after.associations:
            if (cluster, user) in leavers:
                staying.setdefault((cluster, user), set()).add(account)

    ordinary, last, partial = [], [], []
    for (cluster, account, user), partitions in going:
        who, rows = (cluster, user), (cluster, account, tuple(partitions))
        if account != (after if who in staying else live.state).defaults.get(who):
            ordinary.append((rows, user))
        elif who not in staying:
            last.append((rows, user))
        else:
            partial.append(((*rows, min(staying[who] - {account}, default="")), user))
    yield from _delete_all(ordinary, ids)
    for (cluster, account, partitions), users in grouped(last):
        if len(partitions) > 1:  # Slurm may have marked only one of the rows as the default
            yield from set_default(users, cluster, account)
    yield from _delete_all(last, ids)
    for (cluster, account, partitions, other), users in grouped(partial):
        yield from _delete_in_default(users, cluster, account, partitions, other, live)


def _delete_all(members: Iterable[tuple[Rows, str]], ids: Mapping[Key, str] | None) -> Iterator[Command]:
    if ids is None:
        for rows, users in grouped(members):
            yield from _delete(users, *rows)
    else:
        yield from joint_deletions(members, ids)


def _delete(users: Iterable[str], cluster: str, account: str, partitions: Sequence[str]) -> Iterator[Command]:
    return for_names(("delete", "user", "where"), users, *member_rows(cluster, partitions, account))


def _delete_in_default(
    users: Sequence[str], cluster: str, account: str, partitions: Sequence[str], other: str, live: Live
) -> Iterator[Command]:
    """Delete some rows of the account that stays the default. `other` is another account of these users, if any."""
    must_step_aside = Quirk.KEEPS_DEFAULT_ROWS.applies(live.release)
    needs_stand_in = must_step_aside and not other and account != ROOT
    if needs_stand_in:
        yield from _add_stand_ins(users, cluster, live.release)
    yield from set_default(users, cluster, (other or ROOT) if must_step_aside else account)
    yield from _delete(users, cluster, account, partitions)
    yield from set_default(users, cluster, account)
    if needs_stand_in and not Quirk.COMMENTS.applies(live.release):  # without its mark, no later plan would know it
        yield from _delete(users, cluster, ROOT, [""])


def making_room(replaced: Sequence[Key], live: Live) -> Iterator[Command]:
    """Deletes plain associations before those for partitions are added. A stand-in keeps the user meanwhile."""
    for (cluster, account), users in grouped(((key.cluster, key.account), key.user) for key in replaced):
        lacking = [user for user in users if Key(cluster, ROOT, user) not in live.state.associations]
        yield from _add_stand_ins(lacking, cluster, live.release)
        yield from set_default((u for u in users if live.state.defaults.get((cluster, u)) == account), cluster, ROOT)
        yield from _delete(users, cluster, account, [""])


def _add_stand_ins(users: Sequence[str], cluster: str, release: Release) -> Iterator[Command]:
    """The plan that follows the next reading removes them, under the same guards as any association."""
    mark = [f"comment={STAND_IN_COMMENT}"] if Quirk.COMMENTS.applies(release) else []
    return for_names(
        ("add", "user"), users, select("cluster", cluster), select("account", ROOT), "grpsubmitjobs=0", *mark
    )


def stand_in_deletions(commands: Iterable[Command]) -> Iterator[Command]:
    """For a person who runs the commands, since no further plan follows then."""
    for command in commands:
        if command[:2] == ("add", "user") and command[-1] == f"comment={STAND_IN_COMMENT}":
            yield ("delete", "user", "where", *command[2:5], NO_PARTITION)


def safe_to_delete(accounts: Collection[Key], now: State, release: Release) -> list[Key]:
    """Those that take nothing along. A child or a member would go too, or leave the database hanging."""
    occupied = {now.parent(key) for key in now.associations}
    empty = {key for key in accounts if key in now.associations and key not in occupied}
    effects = side_effects(now, release, [DeleteAssociation(key) for key in empty])
    return sorted(key for key in empty if effects[DeleteAssociation(key)].associations <= empty)


def caught_in_bounds(keys: Iterable[Key], bounds: Mapping[Key, range]) -> dict[Key, Key]:
    """For each childless association, another that Slurm would delete with it. Two writers at once cause that."""
    starts = sorted((key.cluster, span.start, key) for key, span in bounds.items())
    caught = {}
    for key in bounds.keys() & keys:
        first, last = (bisect_left(starts, (key.cluster, end)) for end in (bounds[key].start, bounds[key].stop))
        if others := [other for _, _, other in starts[first:last] if other != key]:
            caught[key] = others[0]
    return caught


def account_deletions(accounts: Iterable[Key]) -> Iterator[Command]:
    for cluster, names in grouped((key.cluster, key.account) for key in accounts):
        yield from for_names(("delete", "account", "where"), names, select("cluster", cluster))


def record_deletions(accounts: Iterable[Key], after: State, now: State, release: Release) -> Iterator[Command]:
    """The records of removed accounts, where nothing goes with them. One that stays does no harm."""
    unused = {key.account for key in accounts} - after.accounts.keys()
    effects = side_effects(now, release, [DeleteAccountRecord(name) for name in unused])
    harmless = sorted(name for name in unused if not effects[DeleteAccountRecord(name)].associations)
    return for_names(("delete", "account", "where"), harmless)


def object_deletions(changes: Sequence[Change]) -> Iterator[Command]:
    for kind in KINDS:
        yield from kind.delete(changes_to(kind.record, changes, "remove"))
