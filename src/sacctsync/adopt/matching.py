"""Finds the group that has an account's members, or nearly so."""

import difflib
from collections import Counter
from collections.abc import Callable

from sacctsync.model.live import Groups

_MOST_DIFFERENCES = 2


class GroupFinder:
    def __init__(self, groups: Groups, ignored: Callable[[str], bool]) -> None:
        self._members: dict[str, frozenset[str]] = {}
        self._groups_of: dict[str, list[str]] = {}
        for name, users in sorted(groups.members.items()):
            members = frozenset(user for user in map(str.lower, users) if not ignored(user))
            # A user's private group would never gain a member.
            if {name.lower()} != members and "," not in name:
                self._members[name] = members
                for user in members:
                    self._groups_of.setdefault(user, []).append(name)

    def group_of(self, account: str, users: frozenset[str]) -> str | None:
        """A group with exactly these members."""
        return self._closest(account, users, 0)

    def near_miss(self, account: str, users: frozenset[str]) -> str | None:
        """In words, how a group differs from these members by one or two people."""
        if not (group := self._closest(account, users, _MOST_DIFFERENCES)):
            return None
        sides = (("add", self._members[group] - users), ("drop", users - self._members[group]))
        effects = [f"{verb} {' and '.join(sorted(names))}" for verb, names in sides if names]
        return f"group {group} would {', and '.join(effects)}"

    def _closest(self, account: str, users: frozenset[str], most: int) -> str | None:
        """Of the groups that differ least, the one named most like the account."""
        shared = Counter(group for user in users for group in self._groups_of.get(user, ()))
        differences = {group: len(users) + len(self._members[group]) - 2 * count for group, count in shared.items()}
        # Any two small groups differ by a person or two, so more must agree than differ.
        close = sorted(group for group, count in differences.items() if count <= most and count < shared[group])

        def distance(group: str) -> tuple[int, float]:
            return differences[group], -difflib.SequenceMatcher(None, account, group.lower()).ratio()

        return min(close, key=distance, default=None)
