"""Which commit a site's files come from."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sacctsync import process
from sacctsync.config.settings import Settings

_TIME_LIMIT = 20


class Revision(NamedTuple):
    commit: str | None = None
    dirty: bool = False  # the files differ from that commit's


def revision_of(settings: Settings, users_files: Iterable[Path] = ()) -> Revision:
    """No commit if the first accounts file is in no checkout, or git will not say."""
    if any(path.is_relative_to(settings.fetched) for path in settings.accounts):
        return Revision(fetched_commit(settings))
    accounts = next(iter(settings.accounts), Path()).resolve()
    top = next((folder for folder in (accounts, *accounts.parents) if (folder / ".git").exists()), None)
    if top is None:
        return Revision()
    named: list[Path | str] = [*settings.files, *users_files, settings.place().file]
    paths = [str(path) for name in named if name and (path := Path(name).resolve()).is_relative_to(top)]
    git = ["git", "-C", str(top), "--no-optional-locks", "--literal-pathspecs"]
    try:
        head = process.run([*git, "rev-parse", "--verify", "HEAD"], _TIME_LIMIT)
        edits = process.run([*git, "status", "--porcelain", "-unormal", "--ignored", "--", *paths], _TIME_LIMIT)
    except process.ProcessError:
        return Revision()
    return Revision() if head.code else Revision(head.stdout.strip(), bool(edits.code or edits.stdout))


def fetched_commit(settings: Settings) -> str | None:
    """The fetched files are a link to a folder that is named for their commit."""
    return settings.fetched.readlink().name if settings.fetched.is_symlink() else None
