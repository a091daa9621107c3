"""A `users_file`: one name on each line. It can add members, and say nothing else."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationInfo

from sacctsync.config.base import Reading
from sacctsync.config.document import Map
from sacctsync.config.side_files import UnreadableError, locate, read_text
from sacctsync.errors import Place, Problem
from sacctsync.model.names import checked_name

MAX_BYTES = 4 * 2**20
_MOST_PROBLEMS = 20  # a file of another kind would have one on every line


class UsersFile(NamedTuple):
    path: Path
    names: Map
    is_blank: bool  # not even a comment, as after a save that failed
    problems: list[Problem]
    status: os.stat_result | None  # just before it was read


def named_users_file(raw: object, info: ValidationInfo) -> UsersFile:
    reading: Reading = info.context or Reading()
    path = locate(raw, info.data["written"].places["users_file"], reading.repository)
    if path not in reading.users_files:
        reading.users_files[path] = _read(path)
    found: UsersFile = reading.users_files[path]
    reading.problems += found.problems
    return found


def _read(path: Path) -> UsersFile:
    names, problems = Map(Place(str(path))), list[Problem]()
    status = None
    with suppress(OSError):  # reading it gives the cause
        status = path.stat()
    try:
        text = read_text(path, MAX_BYTES)
    except UnreadableError as error:
        raise ValueError(str(error)) from None
    for number, line in enumerate(text.splitlines(), start=1):
        name, place = line.partition("#")[0].strip(), Place(str(path), number)
        try:
            if name and checked_name(name).lower() not in names:
                names.put(name, None, place, problems)
        except ValueError as error:
            several = any(gap in name for gap in " \t,;:")
            problems.append(Problem(place, f"expected one login name, not {name[:80]!r}" if several else str(error)))
            if len(problems) == _MOST_PROBLEMS:
                break
    return UsersFile(path, names, not text.strip(), problems, status)
