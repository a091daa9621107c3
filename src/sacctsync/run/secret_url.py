"""Reads a URL that the settings give directly, in a file or as a systemd credential."""

import os
from pathlib import Path

from sacctsync.config.service_settings import SecretUrl
from sacctsync.errors import SyncError


def read_url(source: SecretUrl) -> str:
    path = source.url_file
    if source.url_credential:
        if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
            raise SyncError("url_credential needs $CREDENTIALS_DIRECTORY: give the unit a LoadCredential= line")
        path = Path(folder, source.url_credential)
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
