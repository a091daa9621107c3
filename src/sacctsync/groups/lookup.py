"""The members of groups, from whichever source the settings name."""

from collections.abc import Collection, Iterable
from typing import Protocol

from sacctsync.config.group_settings import FileSource, GroupSource, NssSource
from sacctsync.groups.failure import GroupError, SourceError
from sacctsync.groups.group_file import GroupFile
from sacctsync.groups.nss import NameService
from sacctsync.model.groups import Groups
from sacctsync.model.names import is_name, nearest


class _Reading(Protocol):
    """What a source said, all read before the first question is put to it."""

    @property
    def place(self) -> str: ...

    @property
    def names(self) -> Collection[str]: ...

    @property
    def warnings(self) -> Iterable[str]: ...

    def members(self, group: str) -> Iterable[str]: ...


def look_up(
    source: GroupSource, names: Collection[str], *, known_users: Collection[str] = (), discover: bool = False
) -> Groups:
    """Each group's whole list of members, or the reason why there is none. Only a misconfiguration raises.

    `known_users` are the names in Slurm and in the files. `discover` adds every other group that can be found.
    """
    if not names and not discover:
        return Groups()
    try:
        reading = _read(source, {*names, *map(str.lower, names)}, known_users, discover)
    except SourceError as error:
        warnings = (f"no groups were discovered: {error}",) if discover else ()
        return Groups(failures=dict.fromkeys(sorted(names), str(error)), warnings=warnings)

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


def _read(source: GroupSource, names: Collection[str], known_users: Collection[str], discover: bool) -> _Reading:
    if isinstance(source, FileSource):
        return GroupFile(source.path, known_users)
    if isinstance(source, NssSource):
        return NameService(source, names, known_users, discover)
    raise SourceError("LDAP cannot be read yet")
