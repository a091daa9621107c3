"""Finds and reads the files that an account names: lists of members, and exports."""

import os
import time
from pathlib import Path

from sacctsync.errors import Place

QUIET_SECONDS = 2.0  # a file counts as written once it has not changed for this long


class UnreadableError(Exception):
    """A file cannot be read whole."""

    def __init__(self, place: Place, cause: str, *, is_absent: bool = False) -> None:
        super().__init__(f"{place}: {cause}")
        self.place, self.cause, self.is_absent = place, cause, is_absent


def locate(written: object, named_at: Place, repository: Path | None) -> Path:
    """Relative to the file that names it. Whoever can push to the repository must not get to read this host's files."""
    if not isinstance(written, str) or "\0" in written or "://" in written:
        raise ValueError("expected the path of one file")
    naming = Path(named_at.file)
    path = naming.parent / written
    if repository and naming.is_relative_to(repository) and not path.resolve().is_relative_to(repository.resolve()):
        raise ValueError(f"{written!r} is outside the repository; only a local accounts file can name a local file")
    return path


def read_text(path: Path, most_bytes: int) -> str:
    """Raises ValueError for a file that is too large."""
    try:
        with path.open("rb") as stream:
            data = stream.read(most_bytes + 1)
    except OSError as error:
        raise UnreadableError(Place(str(path)), f"cannot read it: {error.strerror}", is_absent=True) from None
    if len(data) > most_bytes:
        raise ValueError(f"{path} is larger than {most_bytes >> 20} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise _not_utf8(path, error.object, error.start) from None
    if "\0" in text:
        raise _not_utf8(path, data, data.index(0))
    return text


def _not_utf8(path: Path, data: bytes, position: int) -> UnreadableError:
    return UnreadableError(Place(str(path), data.count(b"\n", 0, position) + 1), "this is not UTF-8 text; save it so")


def is_changing(path: Path, as_read: os.stat_result | None) -> bool:
    if as_read is None:
        return True
    age = max(0, time.time() - as_read.st_mtime)  # a file server's clock may be ahead
    time.sleep(max(0, QUIET_SECONDS - age))
    try:
        now = path.stat()
    except OSError:
        return True
    if not os.path.samestat(now, as_read):  # a new file was renamed over it, and ours was whole
        return False
    return (now.st_size, now.st_mtime_ns) != (as_read.st_size, as_read.st_mtime_ns)
