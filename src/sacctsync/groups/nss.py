"""Groups from the system's name service."""

import json
import sys
from collections.abc import Collection
from pathlib import Path

from sacctsync import process
from sacctsync.config.group_settings import NssSource
from sacctsync.groups.failure import GroupError, SourceError

_PROBE = Path(__file__).with_name("nss_probe.py")


class NameService:
    place = "the name service"

    def __init__(self, source: NssSource, names: Collection[str], known_users: Collection[str], discover: bool) -> None:
        question = json.dumps({"names": sorted(names), "known_users": sorted(known_users), "discover": discover})
        try:
            output = process.run([sys.executable, "-I", "-S", str(_PROBE)], source.timeout, question)
        except process.ProcessError as error:
            raise SourceError(f"the name service cannot be asked: {error}") from error
        if output.code:
            cause = output.stderr.strip().rpartition("\n")[2] or f"exit code {output.code}"
            raise SourceError(f"the name service cannot be asked: {cause}")
        # The last line, since a name service's module may print too.
        self.names: dict[str, list[str] | None] = json.loads(output.stdout.rpartition("\n")[2])
        self.warnings: list[str] = []

    def members(self, group: str) -> list[str]:
        members = self.names[group]
        if members is None:
            raise GroupError("the name service stopped answering for it while its members were looked up")
        return members
