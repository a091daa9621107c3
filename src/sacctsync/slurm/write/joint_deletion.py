"""Deletes members of several accounts in one command, since a command's cost grows with the site, not with its rows.

A command selects every named user in every named account. Two things keep it to the wanted rows, and each is enough
for what was read: no other row lies in that selection, and the command names the rows' ids.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from sacctsync.model.state import Key
from sacctsync.syntax.commands import Command, grouped, member_rows, select

Rows = tuple[str, str, tuple[str, ...]]  # a cluster, an account and partitions
_Member = tuple[str, str]  # an account and a user

_LISTS_BYTES = 3000  # of a line's 4,096


def joint_deletions(going: Iterable[tuple[Rows, str]], ids: Mapping[Key, str]) -> Iterator[Command]:
    """`going` has rows and their user. `ids` has every association of those users."""
    for (cluster, partitions), members in grouped(((c, p), (account, user)) for (c, account, p), user in going):
        users = {user for _, user in members}
        present = dict(
            grouped(
                ((key.account, key.user), number)
                for key, number in ids.items()
                if key.user in users and key.cluster == cluster and key.partition in partitions
            )
        )
        wanted = {member: present[member] for member in sorted(members) if member in present}
        for batch in _batches(wanted, present.keys() - wanted.keys()):
            accounts, names = (sorted(set(column)) for column in zip(*batch, strict=True))
            numbers = select("ids", *(number for member in batch for number in wanted[member]))
            rows = member_rows(cluster, partitions, *accounts)
            yield ("delete", "user", "where", select("name", *names), *rows, numbers)


def _batches(wanted: Mapping[_Member, Sequence[str]], kept: Collection[_Member]) -> Iterator[list[_Member]]:
    """Each takes all that it can, so that there are few."""
    users_kept, accounts_kept = dict(grouped(kept)), dict(grouped((user, account) for account, user in kept))
    waiting = deque(wanted)
    while waiting:
        batch, passed_over, size = list[_Member](), list[_Member](), 0
        barred_accounts, barred_users = set[str](), set[str]()
        while waiting and size <= _LISTS_BYTES:
            account, user = member = waiting.popleft()
            if account in barred_accounts or user in barred_users:
                passed_over.append(member)
                continue
            size += sum(len(word) + 1 for word in (account, user, *wanted[member]))
            if batch and size > _LISTS_BYTES:
                passed_over.append(member)
                continue
            batch.append(member)
            barred_accounts.update(accounts_kept.get(user, ()))
            barred_users.update(users_kept.get(account, ()))
        waiting.extendleft(reversed(passed_over))
        yield batch
