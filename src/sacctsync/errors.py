"""Failures that are told to the user in words, without a traceback."""

from collections.abc import Iterable
from typing import NamedTuple


class SyncError(Exception):
    """A failure whose message is all that the user needs."""


class SlurmError(SyncError):
    """A Slurm command is missing, hangs, fails or prints something unreadable."""


class UnreviewedError(SyncError):
    """The files ask for more than a saved plan. That is the check at work, and no ill health."""


class Place(NamedTuple):
    file: str
    line: int = 0
    column: int = 0  # of a table, counted in cells

    def __str__(self) -> str:
        if self.column:
            return f"{self.file}:{self.line}:{self.column}"
        return f"{self.file}:{self.line}" if self.line else self.file


class Problem(NamedTuple):
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class FileError(SyncError):
    """Everything that is wrong with the user's files."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(set(problems))
        super().__init__("\n".join(map(str, self.problems)))
