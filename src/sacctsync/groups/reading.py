"""What all sources share: how they fail, how a group is found by its name, and which members are usable."""

import re
from collections.abc import Collection, Iterable
from typing import Protocol

from sacctsync.model.live import Groups
from sacctsync.model.names import is_name, nearest


class SourceError(Exception):
    """No group can be read. The message is one line, and follows "group NAME: "."""


class GroupError(Exception):
    """One group cannot be read in full. The message is one line, and follows "group NAME: "."""


class SourceAnswer(Protocol):
    """Everything that one source returned. Using it asks the source nothing more."""

    @property
    def place(self) -> str: ...

    @property
    def names(self) -> Collection[str]: ...

    @property
    def warnings(self) -> Iterable[str]: ...

    def members(self, group: str) -> Iterable[str]: ...


def matching(names: Iterable[str], patterns: Collection[str]) -> set[str]:
    """The names that one of these regular expressions matches whole."""
    tests = [re.compile(pattern).fullmatch for pattern in patterns]
    return {name for name in names if any(test(name) for test in tests)} if tests else set()


def collect(answer: SourceAnswer, names: Collection[str], patterns: Collection[str]) -> Groups:
    spellings = {name: name if name in answer.names else name.lower() for name in names}
    spellings |= {name: name for name in matching(answer.names, patterns) - set(spellings.values())}
    members, failures, skipped = {}, {}, []
    for name, spelling in sorted(spellings.items()):
        if spelling not in answer.names:
            failures[name] = f"not found in {answer.place}{nearest(name, answer.names)}"
            continue
        try:
            listed = {member.strip() for member in answer.members(spelling)} - {""}
        except GroupError as error:
            failures[name] = str(error)
            continue
        members[name] = frozenset(filter(is_name, listed))
        skipped += [
            f"group {name}: the member {member!r} is skipped, since sacctmgr cannot carry that name"
            for member in sorted(listed - members[name])
        ]
    return Groups(members, failures, tuple(dict.fromkeys([*skipped, *answer.warnings])))
