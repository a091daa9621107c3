"""Creates files in the state folder, which the service's user and root both use, and others may not read."""

import contextlib
import fcntl
import json
import os
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from sacctsync.errors import SyncError

# Releases up to 0.2.0 left these open to all.
_ONCE_PUBLIC = ("history.db", "history.db-journal", "mail.json", "mail.lock", "git")


def private_mode(folder: Path) -> int:
    """A group that may write to the folder shares it on purpose, as several administrators do."""
    writers = folder.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return 0o660 if writers == stat.S_IWGRP else 0o600


def make_private(state_dir: Path) -> None:
    """Closes to others what is there, as far as it is ours to change."""
    for name in _ONCE_PUBLIC:
        with contextlib.suppress(OSError), contextlib.ExitStack() as cleanup:
            # Root must not follow a link that the folder's owner has put there.
            descriptor = os.open(state_dir / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            cleanup.callback(os.close, descriptor)
            mode = private_mode(state_dir)
            if stat.S_ISDIR(os.fstat(descriptor).st_mode):
                mode |= (mode & 0o444) >> 2  # who may read a folder may enter it
            os.fchmod(descriptor, mode)


def create_for_owner(path: Path) -> None:
    """Create a private file if it is missing."""
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        give_to_owner(descriptor, path.parent)
        os.fchmod(descriptor, private_mode(path.parent))
        os.close(descriptor)


def give_to_owner(descriptor: int, folder: Path) -> None:
    """Or else the service could not use what root has written. Other users can give away only the group."""
    status = folder.stat()
    with contextlib.suppress(PermissionError):
        os.fchown(descriptor, -1, status.st_gid)
    with contextlib.suppress(PermissionError):
        os.fchown(descriptor, status.st_uid, -1)


def try_lock(stream: BinaryIO) -> bool:
    """Lock the file until it is closed, unless someone else has."""
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def replace_private(path: Path, text: str) -> None:
    """For a file in the state folder."""
    path.parent.mkdir(0o755, parents=True, exist_ok=True)
    with replacing(path, private_mode(path.parent)) as stream:
        give_to_owner(stream.fileno(), path.parent)
        stream.write(text.encode())


def replace_text(path: Path, text: str) -> None:
    """Anyone may read it, whatever our umask is."""
    with replacing(path, 0o644) as stream:
        stream.write(text.encode())


@contextlib.contextmanager
def replacing(path: Path, mode: int) -> Iterator[BinaryIO]:
    """Readers see the old contents or the new."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as stream:
            os.fchmod(descriptor, mode)
            yield stream
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)


MAX_BYTES = 512 * 2**20


def read_stored(path: Path, kind: str, newest_format: int) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SyncError(f"{path} is larger than {MAX_BYTES >> 20} MiB")
        document = json.loads(data)
    except OSError as error:
        raise SyncError(f"cannot read the {kind} {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise SyncError(f"{path} is not a {kind}: it is not whole JSON ({error})") from error
    if not isinstance(document, dict) or document.get("kind") != kind or not isinstance(document.get("format"), int):
        raise SyncError(f"{path} is not a {kind} that sacctsync wrote")
    if document["format"] > newest_format:
        raise SyncError(
            f"{path} has format {document['format']}, from a newer sacctsync; this one reads {newest_format}"
        )
    return document
