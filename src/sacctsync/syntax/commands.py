"""The words of sacctmgr's commands. Every name in a command passes through here."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sacctsync.model.change import Change, FieldChanges, Record
from sacctsync.model.fields import Field
from sacctsync.model.kinds import invisible_characters
from sacctsync.model.names import is_addressable

Command = tuple[str, ...]
T = TypeVar("T")

# Built without readline, sacctmgr cuts a line at 4,096 bytes and runs what is left.
_NAMES_BYTES = 1800
NO_PARTITION = 'partition=""'
_USER_KEYS = {"name", "newname"}


def select(word: str, *names: str) -> str:
    """Such as `cluster=alpha`. To sacctmgr, an empty name or list selects everything."""
    if not names or not all(map(is_addressable, names)):
        raise ValueError(f"refusing to build a command from {word}={names!r}")
    return f"{word}={','.join(names)}"


def for_names(before: Command, names: Iterable[str], *after: str) -> Iterator[Command]:
    """One command for as many of the names as fit on a line."""
    chunk: list[str] = []
    size = 0
    for name in names:
        if size + len(name) > _NAMES_BYTES:
            yield (*before, select("name", *chunk), *after)
            chunk, size = [], 0
        chunk.append(name)
        size += len(name) + 1
    if chunk:
        yield (*before, select("name", *chunk), *after)


def member_rows(cluster: str, partitions: Sequence[str], *accounts: str) -> Command:
    """Selects a user's associations. Without cluster= or partition=, sacctmgr would take them all."""
    named = [partition for partition in partitions if partition]
    plain = [NO_PARTITION] if "" in partitions else []
    return (
        select("cluster", cluster),
        select("account", *accounts),
        *plain,
        *([select("partition", *named)] if named or not plain else []),
    )


def assignments(fields: FieldChanges, table: Mapping[str, Field]) -> Command:
    """`word=value` for each field of the table. Entries of one TRES list are joined."""
    values: dict[str, list[str]] = {}
    for name, (old, new) in fields.items():
        if field := table.get(name):
            value = field.kind.write(old, new)
            values.setdefault(field.column, []).append(f"{field.entry}={value}" if field.entry else value)
    return tuple(f"{word}={','.join(parts)}" for word, parts in values.items())


def grouped(items: Iterable[tuple[Any, T]]) -> list[tuple[Any, list[T]]]:
    """Things by what they have in common, in the order of that."""
    groups: dict[Any, list[T]] = {}
    for common, name in items:
        groups.setdefault(common, []).append(name)
    return sorted(groups.items())


def modifications(entity: str, changes: Iterable[Change[Record]]) -> Iterator[Command]:
    """Objects that get the same values share a command."""
    for settings, names in grouped(
        (assignments(change.fields, change.table), change.subject.key) for change in changes
    ):
        if settings:
            yield from for_names(("modify", entity, "where"), names, "set", *settings)


def respelled(command: Command, spellings: Mapping[str, str]) -> Command:
    """With users' names as they are spelled. Under PreserveCaseUser, another spelling would have no uid."""
    if command[1] not in {"user", "coordinator"}:
        return command
    words = (word.partition("=") for word in command)
    return tuple(
        key + equals + (",".join(spellings.get(n, n) for n in value.split(",")) if key in _USER_KEYS else value)
        for key, equals, value in words
    )


def as_input(command: Command) -> str:
    """A line for sacctmgr's standard input, which has quotes only around a value, and no escape."""
    words = []
    for word in command:
        if word != NO_PARTITION and (invisible_characters(word) or set(word) & set("\"'\\")):
            raise ValueError(f"refusing to pass {word!r} to sacctmgr")
        key, _, value = word.partition("=")
        words.append(f'{key}="{value}"' if " " in value else _keeping_equals(word))
    return " ".join(words) + "\n"


def as_shell(command: Command) -> str:
    return shlex.join(("sacctmgr", "-i", *map(_keeping_equals, command)))


def _keeping_equals(word: str) -> str:
    """Before 26.05, sacctmgr drops a value's leading = unless the value is in quotes."""
    key, _, value = word.partition("=")
    return f'{key}="{value}"' if value.startswith("=") else word
