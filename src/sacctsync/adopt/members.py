"""An account's members as a person would declare them: what most have under `members`, and then the exceptions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from sacctsync.config.records import ANY_PARTITION
from sacctsync.config.writing import Block, common, without
from sacctsync.model import kinds
from sacctsync.model.fields import ASSOCIATION_FIELDS

# A member's written values, by partition.
WrittenRows = dict[str, dict[str, Any]]


def member_keys(
    members: Mapping[str, WrittenRows], group: str | None, unwritable: Set[str], unlisted: Iterable[WrittenRows]
) -> dict[str, Any]:
    """An account's `groups`, `members` and `users` keys. Some member has a value of each `unwritable` field.

    `unlisted` are coordinators' members, for whom `members` holds too and no exception is written.
    """
    whole = {user: _member(rows) for user, rows in members.items()}
    others = list(map(_member, unlisted))
    shared = _of_most(list(whole.values()) or others, unwritable) if group or others or len(members) > 1 else {}
    for theirs in others:
        shared = {name: value for name, value in shared.items() if theirs.get(name) == value}
    personal = {user: _exceptions(whole[user], members[user], shared) for user in sorted(members)}
    listed = {user: keys or None for user, keys in personal.items() if keys or not group}
    keys = {"groups": group and [group], "members": shared, "users": _users(listed)}
    return {key: value for key, value in keys.items() if value}


def _users(listed: Mapping[str, Any]) -> Any:
    return Block(listed) if any(listed.values()) else list(listed)


def _member(rows: WrittenRows) -> dict[str, Any]:
    shared = common(list(rows.values()))
    if list(rows) == [""]:
        return shared
    partitions = {partition or ANY_PARTITION: without(rows[partition], shared) or None for partition in sorted(rows)}
    return shared | {"partitions": Block(partitions) if any(partitions.values()) else list(partitions)}


def _of_most(everyone: Sequence[Mapping[str, Any]], unwritable: Set[str]) -> dict[str, Any]:
    """The values that more than half have, if the others can be written as exceptions."""
    shared = {}
    for name in (*ASSOCIATION_FIELDS, "partitions", "allocation"):
        values = [keys[name] for keys in everyone if name in keys]
        can_lift = name not in unwritable and _not_set(name) is not None
        if values and (can_lift or len(values) == len(everyone)):
            [(usual, count)] = Counter(map(repr, values)).most_common(1)
            if 2 * count > len(everyone):
                shared[name] = next(value for value in values if repr(value) == usual)
    return shared | ({"closed": True} if everyone and all("closed" in keys for keys in everyone) else {})


def _exceptions(keys: Mapping[str, Any], rows: WrittenRows, shared: Mapping[str, Any]) -> dict[str, Any]:
    lacking = [name for name in shared if name not in keys and not all(name in values for values in rows.values())]
    own = without(keys, shared) | {name: _not_set(name) for name in lacking}
    # A member's own value wins over the partitions of `members`, but not over partitions of their own.
    if any(name in values for name in lacking for values in rows.values()):
        own["partitions"] = keys["partitions"]
    return own


def _not_set(name: str) -> Any:
    """What takes a value of `members` away from one member. Nothing does for text or an allocation."""
    if name == "allocation":
        return None
    if name == "partitions":
        return [ANY_PARTITION]
    field = ASSOCIATION_FIELDS[name]
    if isinstance(field.kind, kinds.Text):
        return None
    if isinstance(field.kind, kinds.Names):
        return []
    return field.default or ("unlimited" if field.bounds else -1)
