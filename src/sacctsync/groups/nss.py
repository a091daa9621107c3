"""Asks the name service: a question as JSON on standard input, the groups as JSON on standard output.

It runs as a process of its own, and imports only the standard library so as to start quickly.
"""

import grp
import json
import os
import pwd
import re
import signal
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

Key = TypeVar("Key")
Entry = TypeVar("Entry")

Present = list[tuple[list[str], list[str]]]  # groups, and the users who leave unless one of them has them

_FIRST_PERSON = 1000  # lower user ids are the system's
_TOO_MANY_UNKNOWN = 10


def _found(ask: Callable[[Key], Entry], keys: Iterable[Key]) -> dict[Key, Entry]:
    """The name service answers "no such name" when it fails too, so each miss is asked again after the others."""
    found: dict[Key, Entry] = {}
    missing = list(keys)
    for _ in range(2):
        for key in missing:
            with suppress(KeyError, ValueError):
                found[key] = ask(key)
        missing = [key for key in missing if key not in found]
    return found


def _leavers(present: Present, members: dict[str, set[str]]) -> Present:
    """The part of `present` that none of its groups has."""
    lowered = {name: {user.lower() for user in users} for name, users in members.items()}
    leavers: Present = []
    for groups, users in present:
        if missing := [user for user in users if not any(user in lowered.get(group, ()) for group in groups)]:
            leavers.append((groups, missing))
    return leavers


def probe(
    names: list[str], known_users: list[str], present: Present, patterns: list[str], discover: bool
) -> dict[str, object]:
    """The members of each group that exists, the groups that the service does not list, and those with leavers.

    The members are None for a group that was there at the start and not at the end.
    """

    def is_searched(group: grp.struct_group) -> bool:
        return any(re.fullmatch(pattern, group.gr_name) for pattern in patterns)

    groups = _found(grp.getgrnam, names)
    groups |= _found(grp.getgrnam, [name.lower() for name in names if name not in groups])
    listed: dict[tuple[str, int], set[str]] = defaultdict(set)
    enumerated_groups = grp.getgrall()
    groups = {group.gr_name: group for group in reversed(enumerated_groups) if is_searched(group)} | groups
    for group in (*groups.values(), *enumerated_groups):  # a look-up gives only the first of a group's lines
        listed[group.gr_name, group.gr_gid].update(group.gr_mem)

    enumerated = {user.pw_name: user for user in reversed(pwd.getpwall())}  # the first entry of a name counts
    # Listed members are looked up too: a new member of one group may have another as their primary group, and the
    # list has the letter case of their name, which Slurm does not keep.
    candidates = set(known_users).union(*(listed[group.gr_name, group.gr_gid] for group in groups.values()))
    unlisted = list(_found(pwd.getpwnam, sorted(candidates - set(enumerated))).values())
    # Local groups still resolve when the service that holds their users is down.
    people = [user for name, user in enumerated.items() if name in candidates and user.pw_uid >= _FIRST_PERSON]
    if not people and not unlisted and (unknown := len(candidates - set(enumerated))) >= _TOO_MANY_UNKNOWN:
        sys.exit(f"it knows none of {unknown} users, so it seems to be down")
    users_by_gid: dict[int, set[str]] = defaultdict(set)
    for user in (*enumerated.values(), *unlisted):
        users_by_gid[user.pw_gid].add(user.pw_name)

    def members(group: grp.struct_group) -> set[str]:
        return {*group.gr_mem, *listed[group.gr_name, group.gr_gid], *users_by_gid[group.gr_gid]}

    # sssd can list only some of a group's members, so a leaver's own list of groups has the last word.
    named = {name: entry for name in names if (entry := groups.get(name) or groups.get(name.lower()))}

    def leaving() -> Present:
        return _leavers(present, {name: members(entry) for name, entry in named.items()})

    leavers = {user for _, users in leaving() for user in users}
    asked = {user.pw_name: user for user in (*enumerated.values(), *unlisted) if user.pw_name.lower() in leavers}
    # With sssd's ignore_group_members no group lists anyone, so each user's own list of groups is needed.
    if discover or not all(group.gr_mem for group in groups.values()):
        asked |= {user.pw_name: user for user in unlisted}
    for user in asked.values():
        for gid in os.getgrouplist(user.pw_name, user.pw_gid):
            users_by_gid[gid].add(user.pw_name)

    if discover or patterns:  # a user's own groups can show one that is not listed
        unseen = sorted(set(users_by_gid) - {group.gr_gid for group in enumerated_groups})
        for group in (*enumerated_groups, *_found(grp.getgrgid, unseen).values()):
            if discover or is_searched(group):
                groups.setdefault(group.gr_name, group)
    # If the service went down meanwhile, users have been missed.
    still_there = _found(grp.getgrnam, groups)
    listed_names = {group.gr_name for group in enumerated_groups}
    left = {spelling for losing, _ in leaving() for name in losing for spelling in (name, name.lower())}
    return {
        "groups": {name: sorted(members(group)) if name in still_there else None for name, group in groups.items()},
        "unlisted": [name for name, group in groups.items() if group.gr_name not in listed_names],
        "left": sorted(left & groups.keys()),
    }


if __name__ == "__main__":
    signal.alarm(int(sys.argv[1]))  # ends this process even if its parent is killed before the time limit
    os.environ["SSS_NSS_USE_MEMCACHE"] = "NO"  # it repeats sssd's answers from an outage for five minutes afterwards
    sys.stdout.write("\n" + json.dumps(probe(**json.load(sys.stdin))))
