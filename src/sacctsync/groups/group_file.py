"""Groups from a file in the format of group(5)."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from sacctsync.config.side_files import is_changing
from sacctsync.groups.reading import GroupError, SourceError
from sacctsync.model.names import is_name

MAX_CHARACTERS = 64 * 2**20

_COMMENT = re.compile(r"(^|\s)#.*")
_GROUP = re.compile(r"(?P<name>[^:]+):[^:]*:\s*+[0-9]*\s*:(?P<members>[^:]*)")


class GroupFile:
    warnings = ()

    def __init__(self, path: Path, known_users: Collection[str]) -> None:
        self.place = str(path)
        self._known_users = {user.lower() for user in known_users}
        self.names: dict[str, list[tuple[int, str]]] = {}  # a group may have several lines
        try:
            with path.open(encoding="utf-8-sig", errors="replace") as stream:
                as_read = os.fstat(stream.fileno())
                text = stream.read(MAX_CHARACTERS + 1)
        except OSError as error:
            raise SourceError(f"cannot read {path}: {error.strerror}") from error
        if len(text) > MAX_CHARACTERS:
            raise SourceError(f"{path} is larger than {MAX_CHARACTERS >> 20} MiB")
        if stat.S_ISREG(as_read.st_mode) and is_changing(path, as_read):  # a pipe is whole once it has ended
            raise SourceError(f"{path} is still being written")
        for number, raw in enumerate(text.split("\n"), start=1):
            if not (line := (_COMMENT.sub("", raw) if "#" in raw else raw).strip()):
                continue
            match = _GROUP.fullmatch(line)
            # A broken line may be a part of any group, so it fails them all.
            if not match or "\0" in line:
                raise SourceError(f"{path}:{number}: expected NAME:PASSWORD:GID:USER,USER in UTF-8 text")
            self.names.setdefault(match["name"].strip(), []).append((number, match["members"]))

    def members(self, group: str) -> Iterator[str]:
        for number, members in self.names[group]:
            for member in members.split(","):
                if self._lacks_a_comma(member):
                    raise GroupError(f"{self.place}:{number}: put commas between the members in {member.strip()!r}")
                yield member

    def _lacks_a_comma(self, member: str) -> bool:
        """Skipping "alice bob" as one bad name would remove both."""
        if is_name(member.strip()):
            return False
        words = re.findall(r"[^\s;]+", member.lower())
        return all(map(is_name, words)) and not self._known_users.isdisjoint(words)
