"""Where a secret that the settings name is kept."""

import os
from pathlib import Path

from sacctsync.config.service_settings import SecretUrl
from sacctsync.errors import SyncError


def secret_path(key: str, file: Path | None, credential: str | None) -> Path | None:
    """From the settings KEY_file and KEY_credential."""
    if not credential:
        return file
    if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
        raise SyncError(f"{key}_credential needs $CREDENTIALS_DIRECTORY: give the unit a LoadCredential= line")
    return Path(folder, credential)


def read_url(source: SecretUrl) -> str:
    path = secret_path("url", source.url_file, source.url_credential)
    if path is None:
        return source.url or ""
    try:
        url = path.read_text(encoding="utf-8", errors="replace").strip()
        source.check_url(url)
    except OSError as error:
        raise SyncError(f"cannot read the URL from {path}: {error.strerror}") from None
    except ValueError as error:
        raise SyncError(f"{path}: {error}") from None
    return url
