"""Where a secret that the settings name is kept."""

import os
from pathlib import Path

from sacctsync.errors import SyncError


def secret_path(key: str, file: Path | None, credential: str | None) -> Path | None:
    """From the settings KEY_file and KEY_credential."""
    if not credential:
        return file
    if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
        raise SyncError(f"{key}_credential needs $CREDENTIALS_DIRECTORY: give the unit a LoadCredential= line")
    return Path(folder, credential)
