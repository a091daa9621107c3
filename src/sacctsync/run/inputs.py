"""Finds the settings and the files from what the command line says."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sacctsync.config.group_settings import FileSource
from sacctsync.config.settings import FILE_KEYS, Settings
from sacctsync.errors import FileError, Place, Problem, SyncError
from sacctsync.loading.settings import read_settings
from sacctsync.log import logger

if TYPE_CHECKING:
    from sacctsync.config.site import Site

SETTINGS_FILE = Path("sacctsync.yaml")

_NO_SITE = (
    "cannot read it: this folder has none. Go to your site's folder, or name its sacctsync.yaml with -c. "
    "To start a site, run `sacctsync import --out DIR`"
)


@dataclass(frozen=True)
class Inputs:
    """What the command line says about a site."""

    file: Path | None = None
    config: Path | None = None
    clusters: tuple[str, ...] = ()
    groups: Path | None = None
    timeout: float | None = None
    prune: bool = False
    state: Path | None = None
    no_settings: bool = False
    no_files: bool = False  # not even those in their usual places
    writes: bool = False  # the command may change Slurm

    def __post_init__(self) -> None:
        if self.config and self.no_settings:
            raise SyncError("give -c or --no-settings, not both")
        if not self.file or self.config or self.no_settings:
            return
        nearby = (self.file.parent / SETTINGS_FILE, SETTINGS_FILE)
        if unused := next(filter(os.path.exists, nearby), None):
            words = (
                f"with -f alone, the settings in {unused} are not used; "
                f"add -c {unused} to use them, or --no-settings to run without them"
            )
            if self.writes:  # they may say what must never be changed
                raise SyncError(f"{words}. Nothing was written.")
            logger().warning(words)

    def settings(self) -> Settings:
        problems: list[Problem] = []
        settings = self._settings(problems)
        if problems:
            raise FileError(problems)
        return settings

    def site(self, meanwhile: Callable[[Settings], None] = lambda _: None) -> "Site":
        """`meanwhile` gets valid settings as early as can be, to start what need not wait for the other files."""
        problems: list[Problem] = []
        settings = self._settings(problems)
        if not self.file and settings.written is None and not os.path.lexists(settings.accounts[0]):
            raise FileError([Problem(Place(str(settings.accounts[0])), _NO_SITE)])
        if not problems:
            meanwhile(settings)
        from sacctsync.loading.site import load_site

        if not problems and settings.written == {}:  # wrong keys are left out, which can leave none
            if self.writes:
                refuse_if_empty(settings)
            logger().warning(f"{settings.place().file} is empty, so every setting has its default")
        return load_site(settings, problems)

    def optional_site(self) -> "Site | None":
        """The site, for commands that also work where there are no files at all."""
        if self.no_files:
            return None
        settings = self.settings()
        named = self.file or any((settings.written or {}).get(key) for key in ("accounts", *FILE_KEYS, "git"))
        return self.site() if named or any(path.exists() for path in settings.accounts) else None

    def without_unreadable_files(self) -> "Inputs":
        """A user who names no file may stand in a folder whose files are not for them."""
        if self.config or self.file:
            return self
        if _is_forbidden(SETTINGS_FILE):
            return replace(self, no_settings=True, no_files=True)
        return replace(self, no_files=any(map(_is_forbidden, self.settings().accounts)))

    def _settings(self, problems: list[Problem]) -> Settings:
        path = self.config
        if not (path or self.file or self.no_settings) and SETTINGS_FILE.exists():
            path = SETTINGS_FILE
        settings = read_settings(path, problems)
        overrides: dict[str, Any] = {
            "accounts": self.file and (self.file,),
            "clusters": tuple(dict.fromkeys(cluster.lower() for cluster in self.clusters)),
            "groups": self.groups and FileSource.model_construct(source="file", path=self.groups),
            "prune": self.prune and settings.prune | {"users", "accounts"},
            "slurm": self.timeout and settings.slurm.model_copy(update={"timeout": self.timeout}),
        }
        return settings.model_copy(update={key: value for key, value in overrides.items() if value})


def _is_forbidden(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def refuse_if_empty(settings: Settings) -> None:
    """A failed save leaves such a file, and the lost settings may have said what must never be changed."""
    if settings.written == {}:
        message = "it is empty; restore it, or write one key, such as prune: [], to run on the defaults"
        raise FileError([Problem(Place(settings.place().file), message)])
