"""The members of groups, from whichever source the settings name."""

import importlib.util
import json
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sacctsync import process
from sacctsync.config.group_settings import FileSource, GroupSource, LdapSource, NssSource
from sacctsync.errors import SyncError
from sacctsync.groups.group_file import GroupFile
from sacctsync.groups.present_members import PresentMembers
from sacctsync.groups.reading import GroupError, SourceError, collect, matching
from sacctsync.groups.sssd import DirectoryWatch
from sacctsync.model.live import Groups

_NSS_PROBE = Path(__file__).with_name("nss.py")
_ANY = "(?s).*"


def look_up(
    source: GroupSource,
    names: Collection[str],
    *,
    known_users: Collection[str] = (),
    present: Iterable[PresentMembers] = (),
    patterns: Collection[str] = (),
    likely: Collection[str] = (),
    discover: bool = False,
) -> Groups:
    """Each group's whole list of members, or the reason why there is none. Only a misconfiguration raises.

    `known_users` are the names in Slurm and in the files. Those of `present` whom the name service does not list are
    asked for their own groups. `patterns` are regular expressions that add the groups they match. A name service that
    lists no groups is asked for the `likely` ones by name. `discover` adds every other group that can be found.
    """
    searched = [_ANY] if discover else sorted(patterns)
    if not names and not searched:
        return Groups()
    try:
        if isinstance(source, FileSource):
            return collect(GroupFile(source.path, known_users), names, searched)
        if isinstance(source, NssSource):
            service = NameService(source, {*names, *likely}, known_users, present, patterns, discover)
            return replace(collect(service, names, searched), unlisted=service.unlisted)
        return _ask_ldap(source, names, searched)
    except SourceError as error:
        warnings = (f"no groups were discovered: {error}",) if discover else ()
        failures = dict.fromkeys(sorted(names), str(error))
        return Groups(failures=failures, warnings=warnings, search_failure=str(error) if searched else "")


class NameService:
    place = "the name service"
    warnings = ()

    def __init__(
        self,
        source: NssSource,
        names: Collection[str],
        known_users: Collection[str],
        present: Iterable[PresentMembers],
        patterns: Collection[str],
        discover: bool,
    ) -> None:
        question = {
            "names": sorted(names),
            "known_users": sorted(known_users),
            "present": [(groups, sorted(users)) for groups, users in present],
            "patterns": sorted(patterns),
            "discover": discover,
        }
        probe = ["-I", "-S", str(_NSS_PROBE)]
        watch = DirectoryWatch(names, source.ldap_ports)
        answer = _ask_process(self.place, probe, question, source.timeout)
        self.names: dict[str, list[str] | None] = answer["groups"]
        self._doubts = watch.doubts(answer["left"])
        # Whole groups can be missing from sssd's cache too, and their accounts would be closed.
        has_lost_groups = matching(names, patterns) - self.names.keys()
        if has_lost_groups and (doubts := watch.doubts(matching(self.names, patterns))):
            raise SourceError(min(doubts.values()))
        # A service that lists no match cannot be told from one that lists nothing.
        self.unlisted = tuple(
            pattern
            for pattern in sorted(patterns)
            if matching(answer["unlisted"], [pattern]) or not matching(self.names, [pattern])
        )

    def members(self, group: str) -> list[str]:
        members = self.names[group]
        if members is None:
            raise GroupError("the name service stopped answering for it while its members were looked up")
        if group in self._doubts:
            raise GroupError(self._doubts[group])
        return members


def _ask_ldap(source: LdapSource, names: Collection[str], patterns: Sequence[str]) -> Groups:
    """The groups from the first LDAP server that gives a whole answer."""
    if not importlib.util.find_spec("ldap"):
        raise SyncError("groups from LDAP need python-ldap: install sacctsync with its ldap extra")
    settings = {key: str(value) for key, value in source if value is not None}
    causes: list[str] = []
    for uri in source.uri:
        question = {"settings": {**settings, "uri": uri}, "names": sorted(names), "patterns": patterns}
        try:
            answer = _ask_process(uri, ["-P", "-m", "sacctsync.groups.ldap.probe"], question, source.timeout)
        except SourceError as error:
            causes.append(str(error))
            continue
        if "error" in answer:
            raise SyncError(answer["error"])
        members = {name: frozenset(users) for name, users in answer["members"].items()}
        fallbacks = (f"{uri} was used, since {cause}" for cause in causes)
        return Groups(members, answer["failures"], (*fallbacks, *answer["warnings"]))
    raise SourceError("; ".join(causes))


def _ask_process(whom: str, arguments: Sequence[str], question: Mapping[str, Any], timeout: int) -> Any:
    """Runs a probe in its own Python process, which can be killed if it hangs. Question and answer are JSON."""
    try:
        output = process.run([sys.executable, *arguments, str(timeout + 5)], timeout, json.dumps(question))
    except process.ProcessError as error:
        raise SourceError(f"asking {whom} failed: {error}") from error
    if output.code:
        cause = output.stderr.strip().rpartition("\n")[2] or f"exit code {output.code}"
        raise SourceError(f"asking {whom} failed: {cause}")
    return json.loads(output.stdout.rpartition("\n")[2])  # the last line, since a library may print too
