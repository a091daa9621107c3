"""What all sources share: how they fail, how a group is found by its name, and which members are usable."""

import json
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Protocol

from sacctsync import process
from sacctsync.model.live import Groups
from sacctsync.model.names import is_name, nearest


class SourceError(Exception):
    """No group can be read. The message is one line, and follows "group NAME: "."""


class GroupError(Exception):
    """One group cannot be read in full. The message is one line, and follows "group NAME: "."""


class Reading(Protocol):
    """What a source said, all read before the first question is put to it."""

    @property
    def place(self) -> str: ...

    @property
    def names(self) -> Collection[str]: ...

    @property
    def warnings(self) -> Iterable[str]: ...

    def members(self, group: str) -> Iterable[str]: ...


def collect(reading: Reading, names: Collection[str], discover: bool) -> Groups:
    spellings = {name: name if name in reading.names else name.lower() for name in names}
    if discover:
        spellings |= {name: name for name in set(reading.names) - set(spellings.values())}
    members, failures, skipped = {}, {}, []
    for name, spelling in sorted(spellings.items()):
        if spelling not in reading.names:
            failures[name] = f"not found in {reading.place}{nearest(name, reading.names)}"
            continue
        try:
            listed = {member.strip() for member in reading.members(spelling)} - {""}
        except GroupError as error:
            failures[name] = str(error)
            continue
        members[name] = frozenset(filter(is_name, listed))
        skipped += [
            f"group {name}: the member {member!r} is skipped, since sacctmgr cannot carry that name"
            for member in sorted(listed - members[name])
        ]
    return Groups(members, failures, tuple(dict.fromkeys([*skipped, *reading.warnings])))


def ask_child(whom: str, arguments: Sequence[str], question: Mapping[str, Any], timeout: int) -> Any:
    """Run Python with these arguments and the seconds it may live. Question and answer are JSON."""
    try:
        output = process.run([sys.executable, *arguments, str(timeout + 5)], timeout, json.dumps(question))
    except process.ProcessError as error:
        raise SourceError(f"asking {whom} failed: {error}") from error
    if output.code:
        cause = output.stderr.strip().rpartition("\n")[2] or f"exit code {output.code}"
        raise SourceError(f"asking {whom} failed: {cause}")
    return json.loads(output.stdout.rpartition("\n")[2])  # the last line, since a library may print too
