"""The members of groups, from whichever source the settings name."""

from collections.abc import Collection, Iterable

from sacctsync.config.group_settings import FileSource, GroupSource, NssSource
from sacctsync.groups.group_file import GroupFile
from sacctsync.groups.ldap.servers import ask_servers
from sacctsync.groups.nss.service import NameService
from sacctsync.groups.present_members import PresentMembers
from sacctsync.groups.reading import SourceError, collect
from sacctsync.model.live import Groups


def look_up(
    source: GroupSource,
    names: Collection[str],
    *,
    known_users: Collection[str] = (),
    present: Iterable[PresentMembers] = (),
    discover: bool = False,
) -> Groups:
    """Each group's whole list of members, or the reason why there is none. Only a misconfiguration raises.

    `known_users` are the names in Slurm and in the files. Those of `present` whom the name service does not list are
    asked for their own groups. `discover` adds every other group that can be found.
    """
    if not names and not discover:
        return Groups()
    try:
        if isinstance(source, FileSource):
            return collect(GroupFile(source.path, known_users), names, discover)
        if isinstance(source, NssSource):
            return collect(NameService(source, names, known_users, present, discover), names, discover)
        return ask_servers(source, names, discover)
    except SourceError as error:
        warnings = (f"no groups were discovered: {error}",) if discover else ()
        return Groups(failures=dict.fromkeys(sorted(names), str(error)), warnings=warnings)
