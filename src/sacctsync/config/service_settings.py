"""The settings for running unattended: schedule, metrics, git, webhook and history."""

import ipaddress
import os
import re
from pathlib import Path, PurePosixPath
from typing import Annotated, NamedTuple, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from sacctsync.config.base import FilePath, LongSpan, Model, Seconds, TimeLimit, described, from_text, up_to
from sacctsync.config.cron import Cron, parse_cron
from sacctsync.errors import SyncError

_DAY = 86400


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_address(text: str) -> Address | None:
    if text.lower() in {"off", "false", "no"}:
        return None
    match = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w-]{1,63}(?:\.[\w-]{1,63})*)):(\d{1,5})", text, re.ASCII)
    if not match or not 0 < int(match[3]) < 65536:
        raise ValueError(f'{text!r} is not an address: write it like 127.0.0.1:9817 or "[::1]:9817", or off')
    if match[1] or re.fullmatch(r"[\d.]+", match[2]):
        ipaddress.ip_address(match[1] or match[2])
    return Address(match[1] or match[2], int(match[3]))


def credential_name(file_key: str) -> AfterValidator:
    def check(name: str) -> str:
        if "/" in name or not name.isprintable():
            raise ValueError(f"expected the name of a systemd credential; a path goes in {file_key}")
        return name

    return AfterValidator(check)


def _ref(text: str) -> str:
    if not re.fullmatch(r"\w[\w./+@-]*", text) or ".." in text:
        raise ValueError(f"{text!r} is not the name of a branch, a tag or a commit")
    return text


def _inside(text: str) -> str:
    path = PurePosixPath(text)
    if path.is_absolute() or ".." in path.parts or not text.isprintable():
        raise ValueError(f"{text!r} is not a folder inside the repository")
    return text


class Schedule(Model):
    """When the daemon runs, besides once at its start."""

    every: Annotated[Seconds, up_to(366)] = Field(default=900, description="The time between runs")
    cron: Annotated[Cron | None, from_text(parse_cron), described({"type": ["string"]})] = Field(
        default=None, description="In place of every: five fields as in crontab(5), in the host's time zone"
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.cron and "every" in self.model_fields_set:
            raise ValueError("set either every or cron")
        return self


class Metrics(Model):
    """Where Prometheus finds the metrics."""

    listen: Annotated[Address | None, from_text(parse_address), described({"type": ["string", "boolean"]})] = Field(
        default_factory=lambda: Address("127.0.0.1", 9817),
        description="The daemon's HOST:PORT, or off; default 127.0.0.1:9817",
    )
    textfile: FilePath | None = Field(
        default=None, description="A .prom file for node_exporter's textfile collector, written after each run"
    )


class SecretUrl(Model):
    """A URL that may hold a secret. No message ever repeats it."""

    url: str | None = Field(default=None, repr=False, description="The URL")
    url_file: FilePath | None = Field(default=None, description="In place of url: a file that holds it")
    url_credential: Annotated[str, credential_name("url_file")] | None = Field(
        default=None, description="In place of url: a systemd credential that holds it"
    )

    @classmethod
    def check_url(cls, url: str) -> None:
        if not url or not url.isprintable():
            raise ValueError("expected one URL, on one line")
        try:
            urlsplit(url).port  # noqa: B018
        except ValueError:
            raise ValueError("the URL's host or port is malformed; write / ? # in a password as %2F %3F %23") from None

    @model_validator(mode="after")
    def _one_url(self) -> Self:
        if sum(source is not None for source in (self.url, self.url_file, self.url_credential)) != 1:
            raise ValueError("set exactly one of url, url_file and url_credential")
        if self.url is not None:
            self.check_url(self.url)
        return self


class Git(SecretUrl):
    """A repository that the daemon fetches before each run. accounts, qos and users then name files in it."""

    ref: Annotated[str, AfterValidator(_ref)] = Field(
        default="HEAD", description="A branch, a tag or a full commit id; by default the repository's main branch"
    )
    path: Annotated[str, AfterValidator(_inside)] = Field(default=".", description="The folder that holds the files")
    timeout: TimeLimit = Field(default=60, description="The time limit of a fetch")


class Webhook(SecretUrl):
    """An incoming webhook of Slack or Mattermost, told of changes and of each change of state."""

    timeout: TimeLimit = Field(default=10, description="The time limit of a message")

    @classmethod
    def check_url(cls, url: str) -> None:
        super().check_url(url)
        if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", url) or not url.isascii():
            raise ValueError("expected a URL like https://HOST/PATH")


class History(Model):
    """The record of what runs have changed."""

    keep: LongSpan = Field(default=730 * _DAY, description="Older runs are dropped; 0 keeps them all")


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
