"""The lock that keeps two runs on one host from writing at once, whoever runs them and whatever their state_dir.

One shared lock file would not do: whoever may open it can hold it, and whoever comes first owns it. So each run locks a
file of its own, its claim, and then looks for the claims of others. Of two runs, at least the later sees the other's.
A claim counts only if its owner may write to Slurm.
"""

import contextlib
import fcntl
import hashlib
import os
import random
import socket
import stat
import struct
import tempfile
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.process import who

_PREFIX = "sacctsync-lock-"
_FLOCK = struct.Struct("hhqqi")  # type, whence, start, length, pid


class LockError(SyncError):
    """The run never started."""


@contextlib.contextmanager
def host_locked(holder: str, timeout: float, may_write: Callable[[int], bool]) -> Iterator[int]:
    """Hold the lock, after waiting up to `timeout` seconds for it. `may_write` judges a uid.

    If we are killed, the kernel frees it once every process that inherited the yielded descriptor has ended.
    """
    may_write = cache(may_write)
    waiter = Waiter("the lock", timeout)
    while True:
        with _claim(holder) as (descriptor, path):
            rival = _rival(path, may_write)
            if not rival:
                yield descriptor
                return
        waiter.wait_for(rival)


class Waiter:
    """Pauses between attempts to get something, and gives up after `timeout` seconds."""

    def __init__(self, what: str, timeout: float, pause: float = 0.1) -> None:
        self._what, self._timeout, self._pause = what, timeout, pause
        self._deadline = time.monotonic() + timeout
        self._has_told = False

    def wait_for(self, holder: str) -> None:
        if time.monotonic() > self._deadline:
            raise LockError(f"{holder} still holds {self._what} after {self._timeout:g} s")
        if not self._has_told:
            logger().info(f"waiting for {self._what}", holder=holder)
            self._has_told = True
        time.sleep(self._pause * random.uniform(1, 2))  # two runs that gave way to each other must not meet again


def signature(command: str) -> str:
    """How this run is named to those who wait for it."""
    since = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"sacctsync {command} (pid {os.getpid()}, run by {who()} on {socket.gethostname()}, since {since})"


def host_id() -> str:
    """The same for runs that share the lock. Containers can share a name and a kernel, and still not the folder."""
    boot, folder = Path("/proc/sys/kernel/random/boot_id").read_text(), _folder().stat()
    return hashlib.sha256(f"{socket.gethostname()} {boot} {folder.st_dev} {folder.st_ino}".encode()).hexdigest()[:12]


def _folder() -> Path:
    # Of the folders that anyone may write to, this is the one that a hardened unit shares with its host.
    return Path(os.environ.get("SACCTSYNC_LOCK_DIR") or "/dev/shm")


@contextlib.contextmanager
def _claim(holder: str) -> Iterator[tuple[int, Path]]:
    with contextlib.ExitStack() as cleanup:
        try:
            descriptor, name = tempfile.mkstemp(prefix=_PREFIX, dir=_folder())
            cleanup.callback(os.close, descriptor)
            cleanup.callback(Path(name).unlink, missing_ok=True)
            # A write lock, which those who can only read the file cannot take over.
            fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _FLOCK.pack(fcntl.F_WRLCK, 0, 0, 0, 0))
            with contextlib.suppress(OSError):  # only a courtesy to those who wait
                os.write(descriptor, holder.encode(errors="replace"))
            os.fchmod(descriptor, 0o644)  # from here on it counts
        except OSError as error:
            raise LockError(f"cannot create a lock in {_folder()}: {error.strerror}") from error
        yield descriptor, Path(name)


def _rival(own: Path, may_write: Callable[[int], bool]) -> str:
    """Who else has a claim that counts, or "". Those of killed runs are cleared away."""
    for path in own.parent.glob(f"{_PREFIX}*"):
        if path == own:
            continue
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:  # withdrawn, not yet made, or no claim at all
            continue
        try:
            status = os.fstat(descriptor)
            if status.st_mode != stat.S_IFREG | 0o644:
                continue
            if not _is_held(descriptor):
                with contextlib.suppress(OSError):
                    path.unlink()
            elif may_write(status.st_uid):
                return os.read(descriptor, 500).decode(errors="replace") or "another run"
        finally:
            os.close(descriptor)
    return ""


def _is_held(descriptor: int) -> bool:
    answer = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _FLOCK.pack(fcntl.F_RDLCK, 0, 0, 0, 0))
    return bool(_FLOCK.unpack(answer)[0] == fcntl.F_WRLCK)
