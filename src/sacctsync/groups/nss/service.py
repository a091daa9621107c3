"""Groups from the system's name service."""

from collections.abc import Collection, Iterable
from pathlib import Path

from sacctsync.config.group_settings import NssSource
from sacctsync.groups.present_members import PresentMembers
from sacctsync.groups.reading import GroupError, ask_child

_PROBE = Path(__file__).with_name("probe.py")


class NameService:
    place = "the name service"
    warnings = ()

    def __init__(
        self,
        source: NssSource,
        names: Collection[str],
        known_users: Collection[str],
        present: Iterable[PresentMembers],
        discover: bool,
    ) -> None:
        question = {
            "names": sorted(names),
            "known_users": sorted(known_users),
            "present": [(groups, sorted(users)) for groups, users in present],
            "discover": discover,
        }
        probe = ["-I", "-S", str(_PROBE)]
        self.names: dict[str, list[str] | None] = ask_child(self.place, probe, question, source.timeout)

    def members(self, group: str) -> list[str]:
        members = self.names[group]
        if members is None:
            raise GroupError("the name service stopped answering for it while its members were looked up")
        return members
