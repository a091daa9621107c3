"""The lock that keeps two runs from writing at once."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.process import who
from sacctsync.store.files import create_for_owner


class LockError(SyncError):
    """The run never started."""


@contextlib.contextmanager
def locked(state_dir: Path, timeout: float, command: str = "apply") -> Iterator[None]:
    """Hold the lock, after waiting up to `timeout` seconds for it. The kernel frees it if we are killed."""
    path = state_dir / "lock"
    try:
        create_for_owner(path)
        # Another user's lock file can still be locked, though not signed.
        descriptor = os.open(path, (os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY) | os.O_NOFOLLOW)
    except OSError as error:
        raise LockError(f"cannot open the lock {path}: {error.strerror}; state_dir sets its folder") from error
    try:
        _acquire(descriptor, path, timeout)
        with contextlib.suppress(OSError):  # only a courtesy to those who wait
            os.ftruncate(descriptor, 0)
            since = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S} UTC"
            os.write(descriptor, f"sacctsync {command} (pid {os.getpid()}, run by {who()}, since {since})".encode())
        yield
    finally:
        os.close(descriptor)


def _acquire(descriptor: int, path: Path, timeout: float) -> None:
    deadline, told = time.monotonic() + timeout, False
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = os.pread(descriptor, 500, 0).decode(errors="replace") or "another run"
        if time.monotonic() > deadline:
            raise LockError(f"{holder} still holds the lock {path} after {timeout:g} s")
        if not told:
            logger().info("waiting for the lock", holder=holder)
            told = True
        time.sleep(0.1)
