"""Creates files in the state folder, which the service's user and root both use."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from sacctsync.errors import SyncError


def create_for_owner(path: Path) -> None:
    """Create the file if it is missing. Root gives it to the folder's owner, or the service could not write it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o664)
        give_to_owner(descriptor, path.parent)
        os.close(descriptor)


def give_to_owner(descriptor: int, folder: Path) -> None:
    with contextlib.suppress(PermissionError):
        status = folder.stat()
        os.fchown(descriptor, status.st_uid, status.st_gid)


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
