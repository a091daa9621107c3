"""Which Slurm a run talks to."""

from typing import NamedTuple

Version = tuple[int, ...]


def format_version(version: Version) -> str:
    return ".".join(f"{part:02}" if index == 1 else str(part) for index, part in enumerate(version))


class Release(NamedTuple):
    """Sites upgrade slurmdbd first, so the two can differ."""

    slurmdbd: Version  # it does the work, so behaviour follows it
    sacctmgr: Version

    @property
    def older(self) -> Version:
        """A field or a word can be used only if both know it."""
        return min(self)
