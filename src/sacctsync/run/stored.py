"""Opens the JSON files that sacctsync wrote earlier."""

import json
from pathlib import Path
from typing import Any

from sacctsync.errors import SyncError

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
