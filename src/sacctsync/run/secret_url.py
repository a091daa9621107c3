"""Reads a URL that the settings give directly, in a file or as a systemd credential."""

from sacctsync.config.secrets import secret_path
from sacctsync.config.service_settings import SecretUrl
from sacctsync.errors import SyncError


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
