"""The model of sacctsync.yaml."""

import fnmatch
import glob
import os
import re
from collections.abc import Callable, Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from sacctsync.config.base import (
    Count,
    FilePath,
    FilePaths,
    LongSpan,
    Model,
    Name,
    Names,
    Texts,
    TimeLimit,
    described,
    from_text,
)
from sacctsync.config.dates import Order, parse_zone
from sacctsync.config.group_settings import GroupSource, NssSource
from sacctsync.config.mail_settings import Mail
from sacctsync.config.prices import Currency, PriceLines, PriceList
from sacctsync.config.service_settings import Git, History, Metrics, Schedule, Webhook
from sacctsync.model import kinds
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.names import ROOT, is_addressable
from sacctsync.model.plan import Prune

FILE_KEYS = ("templates", "qos", "users", "licenses")  # beside `accounts`
_PRUNE = kinds.Choices(" ".join(Prune), clear="")


def _percent(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)? ?%?", text) or (percent := float(text.rstrip("%"))) > 100:
        raise ValueError(f"{text!r} is not a percentage from 0 to 100")
    return percent


def _as_field(name: str) -> PlainValidator:
    return PlainValidator(ASSOCIATION_FIELDS[name].kind.parse)


Percent = Annotated[float, from_text(_percent), described(kinds.Factor.schema)]


def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    match = re.compile("|".join(fnmatch.translate(pattern.lower()) for pattern in patterns) or "(?!)").match
    # A name that no command can select safely is left alone too.
    return cache(lambda name: match(name) is not None or not is_addressable(name))


class Ignore(Model):
    """Names that are never changed. Shell patterns such as ext-* work."""

    accounts: Texts = ()
    users: Texts = ()
    qos: Texts = ()
    licenses: Texts = ()

    def with_users(self, names: Iterable[str]) -> "Ignore":
        patterns = {key: getattr(self, key) for key in self.keys()}
        patterns["users"] += tuple(map(glob.escape, names))
        return Ignore.model_construct(**patterns)

    @cached_property
    def account(self) -> Callable[[str], bool]:
        return _matcher(self.accounts)

    @cached_property
    def user(self) -> Callable[[str], bool]:
        return _matcher((*self.users, ROOT))

    @cached_property
    def one_qos(self) -> Callable[[str], bool]:
        return _matcher(self.qos)

    def matcher(self, word: str) -> Callable[[str], bool]:
        """For one of its keys."""
        if word == "users":
            return self.user
        return _matcher(getattr(self, word))


class Rules(Model):
    """What an account gets where it says nothing."""

    free: Name = Field(default="free", description="The parent of accounts whose share is 1")
    share: Annotated[Any, _as_field("share"), described(kinds.Kind.schema)] = Field(
        default=1, description="The default share"
    )
    maxwall: Annotated[Any, _as_field("maxwall"), described(kinds.Kind.schema)] = Field(
        default_factory=lambda: 3 * 1440, description="The default maxwall directly under root"
    )
    parent: bool = Field(default=True, description="false puts every account without a parent under root")

    def parent_of(self, account: str, share: int | str) -> str:
        return self.free if self.parent and share == 1 and account != self.free else ROOT


class Guards(Model):
    """When a removal waits."""

    max_removals: Count = Field(default=100, description="More new removals in one run are held")
    max_removal_percent: Percent = Field(default=30, description="So is more than this part of a cluster")
    max_account_percent: Percent = Field(default=50, description="So is more than this part of an account's members")
    grace: LongSpan = Field(default=0, description="How long a leaver is blocked before removal")
    max_deferral: LongSpan = Field(default=14 * 86400, description="How long after that a removal may stay deferred")
    generated_grace: LongSpan = Field(
        default=14 * 86400, description="How long a generated account stays after its group or row has gone"
    )


class SlurmSettings(Model):
    """How Slurm's commands are run."""

    bin_dir: FilePath | None = Field(default=None, description="Where they are; by default on PATH")
    timeout: TimeLimit = Field(default=300, description="The time limit of each call")


def _default_state_dir() -> Path:
    if given := os.environ.get("STATE_DIRECTORY"):
        return Path(given.partition(":")[0])
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "sacctsync"


class Settings(Model):
    """The settings of a site. Paths are relative to this file."""

    accounts: FilePaths = Field(default=(), description="A file, a folder, or a list of them; default accounts.yaml")
    templates: FilePath | None = Field(default=None, description="A file of templates for accounts, or a folder")
    qos: FilePath | None = Field(default=None, description="A file of QOS, or a folder of them")
    users: FilePath | None = Field(default=None, description="A file of users, or a folder of them")
    licenses: FilePath | None = Field(default=None, description="A file of licenses, or a folder of them")
    clusters: Names = Field(default=(), description="The clusters to serve; by default the local one")
    groups: GroupSource = Field(
        default_factory=lambda: NssSource.model_construct(source="nss"), description="Where members come from"
    )
    prune: Annotated[
        frozenset[str],
        PlainValidator(lambda raw: frozenset(map(_PRUNE.item, kinds.listed(raw)))),
        described(_PRUNE.schema),
    ] = Field(default_factory=frozenset, description=f"What to remove: any of {', '.join(Prune)}")
    ignore: Ignore = Field(default_factory=Ignore)
    ignore_keys: Texts = Field(default=(), description="Keys in the other files that are skipped")
    exclude_users: Names = Field(default=(), description="People who leave, whatever their groups say")
    require_group: str | None = Field(default=None, description="Only members of this group are admitted")
    timezone: Annotated[Any, from_text(parse_zone), described({"type": ["string"]})] = Field(
        default=None, description="Whose day a date in the files is, such as Europe/Berlin; by default the host's"
    )
    date_order: Order | None = Field(default=None, description="How a date such as 01/07/2031 is read")
    currency: Currency = Field(default="", description="Of prices and money, such as EUR")
    prices: dict[Name, PriceLines] = Field(default={}, description="Price lists by name, which accounts can name")
    rules: Rules = Field(default_factory=Rules)
    guards: Guards = Field(default_factory=Guards)
    shared_records: bool = Field(default=True, description="false leaves what all clusters share to another process")
    max_drained_tres: str | None = Field(default=None, description="What status expects as each node's MaxDrainedTres")
    state_dir: FilePath = Field(
        default_factory=_default_state_dir, description="Holds the history and what else runs remember"
    )
    slurm: SlurmSettings = Field(default_factory=SlurmSettings)
    schedule: Schedule = Field(default_factory=Schedule)
    metrics: Metrics = Field(default_factory=Metrics)
    git: Git | None = Field(default=None, description="A repository that holds accounts, qos and users")
    webhook: Webhook | None = Field(default=None, description="A chat channel to tell of changes and failures")
    mail: Mail | None = Field(default=None, description="An SMTP server, for messages to each account's contact")
    history: History = Field(default_factory=History)

    @cached_property
    def price_lists(self) -> dict[str, PriceList]:
        return {name: PriceList.of(name, lines) for name, lines in self.prices.items()}

    @property
    def listed_clusters(self) -> list[str]:
        """Those of the file, whichever of them --cluster picks."""
        return [name.lower() for name in kinds.listed((self.written or {}).get("clusters") or [])]

    @property
    def fetched(self) -> Path:
        """Where the files of the commit that was fetched last are."""
        return self.state_dir / "git" / "files"

    @model_validator(mode="after")
    def _files_from_git(self) -> Self:
        """So that plan, apply and status read what the daemon reads."""
        if self.git is None:
            return self
        top, written = self.fetched / self.git.path, self.written
        paths: dict[str, Any] = {key: top / written[key] for key in FILE_KEYS if getattr(self, key)}
        accounts = written["accounts"] if self.accounts else "accounts.yaml"
        paths["accounts"] = tuple(top / name for name in ([accounts] if isinstance(accounts, str) else accounts))
        return self.model_copy(update=paths)

    @property
    def files(self) -> list[Path]:
        """The YAML files and folders that the settings name."""
        return [*self.accounts, *filter(None, (getattr(self, key) for key in FILE_KEYS))]
