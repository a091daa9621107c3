"""Creates files in the state folder, which the service's user and root both use."""

import contextlib
import os
import tempfile
from pathlib import Path


def create_for_owner(path: Path) -> None:
    """Create the file if it is missing. Root gives it to the folder's owner, or the service could not write it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o664)
        with contextlib.suppress(PermissionError):
            folder = path.parent.stat()
            os.fchown(descriptor, folder.st_uid, folder.st_gid)
        os.close(descriptor)


def replace_text(path: Path, text: str) -> None:
    """Readers see the old text or the new, and may read it whatever our umask is."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as stream:
            os.fchmod(descriptor, 0o644)
            stream.write(text)
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
