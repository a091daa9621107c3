"""Fetches the files from git.

Each fetch starts from an empty repository and keeps only the files. So nothing grows, and neither a forced push nor
a killed fetch leaves anything to repair.
"""

import base64
import os
import re
import shutil
import time
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sacctsync import process
from sacctsync.config.revision import fetched_commit
from sacctsync.config.service_settings import Git, read_url
from sacctsync.config.settings import Settings
from sacctsync.errors import SyncError
from sacctsync.process import user_name
from sacctsync.run.lock import Waiter
from sacctsync.store.files import make_private, try_lock

_LINK, _SUBMODULE = "120000", "160000"  # git's modes


def fetch(settings: Settings, source: Git) -> None:
    """Bring `settings.fetched` to the newest commit, in one step."""
    folder = settings.fetched.parent.absolute()
    try:
        settings.state_dir.mkdir(parents=True, exist_ok=True)
        if (owner := settings.state_dir.stat().st_uid) != os.geteuid():
            raise SyncError(f"only {user_name(owner)}, who owns {settings.state_dir}, may fetch into it")
        folder.mkdir(mode=0o700, exist_ok=True)
        make_private(settings.state_dir)
        waiter = Waiter(f"the lock on {folder}", source.timeout)
        with (folder / "lock").open("ab") as lock:
            while not try_lock(lock):
                waiter.wait_for("another fetch")
            _update(settings, source, folder)
    except (SyncError, OSError) as error:
        raise SyncError(f"cannot fetch {source.ref} from the repository: {error}") from None


def _update(settings: Settings, source: Git, folder: Path) -> None:
    current = fetched_commit(settings) if settings.fetched.exists() else None
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink() and entry.name != current:
            shutil.rmtree(entry)
    if source.ref == current:
        return
    scratch = folder / "new"
    (scratch / "files").mkdir(parents=True)
    git = _Git(source, scratch / "repository", Path(settings.place().file).parent)
    git("init", "--quiet", "--bare", "--template=")
    listed = (line.split() for line in git("ls-remote", "origin", source.ref, f"{source.ref}^{{}}").splitlines())
    # An annotated tag is listed twice, the second time with its commit.
    if set({name.removesuffix("^{}"): commit for commit, name in listed}.values()) != {current}:
        git("fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "origin", source.ref)
        commit = git("rev-parse", "--verify", "FETCH_HEAD^{commit}").strip()
        if commit != current:
            listing = git("ls-tree", "-r", "-z", commit)
            _refuse_links(listing, settings)
            git(f"--work-tree={scratch / 'files'}", "read-tree", "--reset", "-u", commit)
            for link in _with_modes(listing, _LINK):  # git wrote its target as text, which a users_file could be
                (scratch / "files" / link).unlink(missing_ok=True)
            (scratch / "files").rename(folder / commit)
            (scratch / "link").symlink_to(commit)
            (scratch / "link").replace(settings.fetched)
    shutil.rmtree(scratch)


def _refuse_links(listing: str, settings: Settings) -> None:
    """Links and submodules are not followed. The accounts behind one would look as if they were removed."""
    ours = [path.relative_to(settings.fetched) for path in settings.files if path.is_relative_to(settings.fetched)]
    for link in _with_modes(listing, _LINK, _SUBMODULE):
        if any(link.is_relative_to(path) or path.is_relative_to(link) for path in ours):
            raise SyncError(f"{link} is a symbolic link or a submodule, and those are not followed")


def _with_modes(listing: str, *modes: str) -> list[Path]:
    return [Path(line.partition("\t")[2]) for line in listing.split("\0") if line.startswith(modes)]


class _Git:
    """Calls that share one time limit. The URL travels in the environment, where other users cannot see it."""

    def __init__(self, source: Git, repository: Path, settings_folder: Path) -> None:
        self._repository, self._timeout = repository, source.timeout
        self._deadline = time.monotonic() + source.timeout
        url = read_url(source)
        config = {"core.symlinks": "false", "core.hooksPath": os.devnull, "gc.auto": "0", "maintenance.auto": "false"}
        parts = urlsplit(url)
        if parts.scheme in {"http", "https"} and "@" in parts.netloc:
            # Git would pass the whole URL to a helper, as an argument.
            login, _, host = parts.netloc.rpartition("@")
            url = parts._replace(netloc=host).geturl()
            token = base64.b64encode(unquote(login if ":" in login else f"{login}:").encode()).decode()
            config |= {"http.extraHeader": f"Authorization: Basic {token}", "http.followRedirects": "false"}
        elif not re.match(r"[^/]+:", url):
            url = str((settings_folder / url).absolute())
        config["remote.origin.url"] = url
        self._env = {"GIT_TERMINAL_PROMPT": "0", "GIT_CONFIG_COUNT": str(len(config))}
        for number, (key, value) in enumerate(config.items()):
            self._env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}

    def __call__(self, *words: str) -> str:
        argv = ["git", f"--git-dir={self._repository}", *words]
        try:
            output = process.run(argv, max(0.01, self._deadline - time.monotonic()), env=self._env)
        except process.ProcessError:
            if time.monotonic() < self._deadline:
                raise
            raise SyncError(f"git did not finish in {self._timeout} s (git.timeout)") from None
        if output.code:
            raise SyncError(re.sub(r"(?<=://)[^/\s]*@|\?[^\s']+", "", output.complaint))
        return output.stdout
