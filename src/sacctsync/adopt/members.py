"""An account's `groups`, `members` and `users` keys."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any

from sacctsync.adopt.writing import Block, common, without
from sacctsync.config.records import ANY_PARTITION
from sacctsync.model.live import Groups

# A member's written values, by partition.
Rows = dict[str, dict[str, Any]]


class GroupFinder:
    def __init__(self, groups: Groups, ignored: Callable[[str], bool]) -> None:
        self._by_members: dict[frozenset[str], list[str]] = {}
        for name, users in sorted(groups.members.items()):
            members = frozenset(user for user in map(str.lower, users) if not ignored(user))
            self._by_members.setdefault(members, []).append(name)

    def group_of(self, account: str, users: frozenset[str]) -> str | None:
        """Of the groups with exactly these members, the one named most like the account."""
        # A user's private group would never gain a member.
        names = [name for name in self._by_members.get(users, ()) if {name.lower()} != users and "," not in name]
        return max(names, key=lambda name: difflib.SequenceMatcher(None, account, name.lower()).ratio(), default=None)


def member_keys(account: str, members: Mapping[str, Rows], finder: GroupFinder) -> dict[str, Any]:
    if not members:
        return {}
    group = finder.group_of(account, frozenset(map(str.lower, members)))
    everyone = list(members.values())
    if len(everyone) == 1 and not group:
        shared, personal = {}, {user: _member(rows) for user, rows in members.items()}
    elif all(rows == everyone[0] for rows in everyone):
        shared, personal = _member(everyone[0]), {user: {} for user in members}
    else:
        shared = common([values for rows in everyone for values in rows.values()])
        personal = {
            user: _member({partition: without(values, shared) for partition, values in rows.items()})
            for user, rows in members.items()
        }
    listed = {user: personal[user] or None for user in sorted(members) if personal[user] or not group}
    keys = {
        "groups": group and [group],
        "members": shared,
        "users": Block(listed) if any(listed.values()) else list(listed),
    }
    return {key: value for key, value in keys.items() if value}


def _member(rows: Rows) -> dict[str, Any]:
    shared = common(list(rows.values()))
    if list(rows) == [""]:
        return shared
    partitions = {partition or ANY_PARTITION: without(rows[partition], shared) or None for partition in sorted(rows)}
    return shared | {"partitions": Block(partitions) if any(partitions.values()) else list(partitions)}
