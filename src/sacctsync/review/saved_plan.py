"""The file of `plan --out`: the plan's JSON, with the groups and the declarations that it was made from."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, ValidationError, field_validator, model_validator

from sacctsync.allocations.balance import declared_allocations, pool_of
from sacctsync.config.allocation import Allocation
from sacctsync.config.declared import declared, values_of
from sacctsync.config.grant import Grant
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.config.timing import dated_parts
from sacctsync.config.tree import Rows
from sacctsync.errors import SyncError
from sacctsync.model.change import Action, Names, Subject, subject_named
from sacctsync.model.codec import IN_COMMENT
from sacctsync.model.fields import On
from sacctsync.model.live import Groups
from sacctsync.model.money import MONEY
from sacctsync.model.overlays import FOR_ALLOCATIONS
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key
from sacctsync.objects.table import KINDS
from sacctsync.planning.diff.values import without_overlays
from sacctsync.render.plan.json import FORMAT, change_document, plan_document
from sacctsync.review.allocations import allocation_name
from sacctsync.review.generators import generator_declarations
from sacctsync.store.files import read_stored

SETTINGS = "settings"
# Keys of the `groups` setting that say how to reach the source, not who is in a group.
_ACCESS_KEYS = {"bind_dn", "password_file", "password_credential", "tls", "ca_file", "page_size", "timeout"}


class _Pair(BaseModel):
    to: int | float | str | list[str] | dict[str, int] | None


class SavedChange(BaseModel):
    action: Action
    kind: str
    cluster: str | None
    account: str | None
    user: str | None
    partition: str | None
    qos: str | None
    name: str | None = None
    fields: dict[str, _Pair]
    besides_allocations: dict[str, _Pair] | None = None  # its fields without the limits that allocations set

    @property
    def subject(self) -> Subject:
        return subject_named(self.kind, Names(*(getattr(self, name) or "" for name in Names._fields)))

    @property
    def targets(self) -> dict[str, Any]:
        return {name: pair.to for name, pair in self.fields.items()}

    def without_allocations(self) -> "SavedChange":
        if self.besides_allocations is None:
            return self
        return self.model_copy(update={"fields": self.besides_allocations})

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, kind: str) -> str:
        subject_named(kind, Names())
        return kind

    @model_validator(mode="after")
    def _decode_marks(self) -> "SavedChange":
        """Plans of 0.1.0 and 0.2.0 have the comment as Slurm gets it, with marks."""
        targets = self.targets
        if self.kind not in {"account", "user"} or not isinstance(targets.get("comment"), str):
            return self
        layered = IN_COMMENT.decode(targets)
        if not layered.overlays:
            return self

        def pairs(values: Mapping[str, Any]) -> dict[str, _Pair]:
            # A value under a stop that stays is no target, but the mark has it.
            names = {*targets, *layered.own}
            kept = [name for name in names if self.action != "add" or values.get(name) is not None]
            return {name: _Pair(to=values.get(name)) for name in kept}

        self.fields = pairs(layered.resolved())
        self.besides_allocations = pairs(layered.without(FOR_ALLOCATIONS).resolved())
        return self


class SavedPlan(BaseModel):
    changes: list[SavedChange]
    deferred: list[SavedChange]
    held: list[SavedChange]
    groups: dict[str, frozenset[str]]  # the ones that could be read, with members in lower case
    declarations: dict[str, str]  # as from `digests`
    time: AwareDatetime | None = None  # of which the files spoke; 0.1.0 did not save it


def save_plan(path: Path, plan: Plan, site: Site, groups: Groups) -> None:
    members = {name: sorted({user.lower() for user in users}) for name, users in sorted(groups.members.items())}
    made_from = {"groups": members, "declarations": digests(site, plan.clusters), "time": site.now.time.isoformat()}
    document: dict[str, Any] = {**plan_document(plan), **made_from}
    for change, saved in zip(plan.changes, document["changes"], strict=True):
        if (rest := without_overlays(change, FOR_ALLOCATIONS)).fields != change.fields:
            saved["besides_allocations"] = change_document(rest)["fields"]
    try:
        if path.is_file():
            with path.open("rb") as stream:
                if (start := stream.read(100)) and b'"kind": "plan"' not in start:
                    raise SyncError(f"{path} exists and is not a plan, so --out does not replace it")
        path.write_text(json.dumps(document) + "\n", encoding="ascii")
    except OSError as error:
        raise SyncError(f"cannot write the plan {path}: {error.strerror}") from error


def read_saved_plan(path: Path) -> SavedPlan:
    document = read_stored(path, "plan", FORMAT)
    if "declarations" not in document:
        raise SyncError(f"{path} is a plan's JSON output, not a saved plan; write one with plan --out FILE")
    try:
        return SavedPlan.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise SyncError(f"{path} is a damaged plan ({where}: {first['msg']}); plan again") from error


def digests(site: Site, clusters: tuple[str, ...]) -> dict[str, str]:
    """A digest of each part of the files that says what happens to someone who joins or leaves a group.

    What goes into them is part of the file's format.
    """
    return {
        name: hashlib.sha256(json.dumps(part, sort_keys=True).encode()).hexdigest()[:32]
        for name, part in _declarations(site, clusters)
    }


def _declarations(site: Site, clusters: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    yield SETTINGS, _deciding(site.settings)
    yield from generator_declarations(site)
    yield from _object_declarations(site, clusters)
    yield from _allocation_declarations(site, clusters)
    for cluster in clusters:
        for name, account in site.tree(cluster).items():
            named = {user: _plain(member.rows) for user, member in account.users.items()}
            yield f"members {cluster} {name}", [sorted(account.groups), _plain(account.member_rows), named]
        for name, user in site.users.items():
            override = user.overrides.get(cluster)
            if default := (override and override.defaultaccount) or user.defaultaccount:
                yield f"default {cluster} {name}", default
    for name, user in site.users.items():
        yield f"user {name}", values_of(declared(user, On.USER_RECORD, []))
        if user.renamed_from:
            yield f"user {user.renamed_from}", name
    for name, qos in site.qos_records.items():
        if qos.temporary:
            yield f"dates of qos {name}", qos.written
    for name, record in site.accounts.items():
        if any(dated_parts(name, record)):
            yield f"dates {name}", record.written
        if "delegated" in record.model_fields_set:
            yield f"delegated {name}", record.delegated
        if "coordinators" in record.model_fields_set:
            yield f"coordinators {name}", sorted(record.coordinators)


def _object_declarations(site: Site, clusters: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    for kind in KINDS:
        if said := kind.for_review(site, clusters):
            yield kind.record.part, said


def _allocation_declarations(site: Site, clusters: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    prices = _prices(site, clusters) if site.settings.prices else ""
    if prices:
        yield "prices", prices

    def terms_of(it: Allocation, key: Key) -> list[Any]:
        terms = [_grant_terms(grant, site) for grant in it.grants]
        # One grant has the form that it had before there could be more, so that earlier digests still match.
        parts = [*terms[0], it.stops] if len(terms) == 1 else [terms, [grant.lasts for grant in it.grants], it.stops]
        if it.pooled:
            parts.append(pool_of(site, key, clusters))
        if MONEY in it.tres:
            parts.append(prices)
        if it.fallback_qos or it.reduced_values:
            parts.append([it.fallback_qos, values_of(it.reduced_values)])
        return parts

    for key in dict(declared_allocations(site, clusters)):
        account = site.tree(key.cluster)[key.account]
        parts = terms_of(account.allocation, key) if account.allocation else []
        if account.member_allocations:
            parts.append({user: it and terms_of(it, key) for user, it in account.member_allocations.items()})
        if account.renamed_from:
            parts.append(account.renamed_from)
        yield allocation_name(key), parts


def _grant_terms(grant: Grant, site: Site) -> list[Any]:
    extras = sorted([extra.time.date().isoformat(), sorted(extra.amounts.items())] for extra in grant.extras)
    dates = [str(grant.dates.first), str(grant.dates.last), str(site.settings.timezone)]
    return [grant.amounts, grant.dates.months, dates, float(grant.carry_over), extras]


def _prices(site: Site, clusters: tuple[str, ...]) -> str:
    """Of all accounts, since those below one with money can have lists of their own."""
    lists = {
        f"{cluster} {name}": it.prices.name
        for cluster in clusters
        for name, it in site.tree(cluster).items()
        if it.prices and not site.generated.is_from_a_group(name)
    }
    steps = {name: it.steps for name, it in site.settings.price_lists.items()}
    # An account that is made from a group comes and goes with that, so its entries stand for it.
    entries = [[generator.layers for generator in site.entries.generators], site.entries.overrides]
    text = json.dumps([steps, lists, entries], sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()


def _plain(rows: Rows) -> dict[str, Any]:
    return {partition: values_of(fields) for partition, fields in rows.items()}


def _deciding(settings: Settings) -> dict[str, Any]:
    guards = settings.guards
    # Only where it is set, so that the digests in plans from before the setting still match.
    date_order = {"date_order": settings.date_order} if settings.date_order else {}
    return {
        **date_order,
        "groups": _group_source(settings),
        "prune": sorted(settings.prune),
        "ignore": [sorted(settings.ignore.accounts), sorted(settings.ignore.users)],
        "exclude_users": sorted(settings.exclude_users),
        "require_group": settings.require_group,
        "guards": [
            guards.max_removals,
            float(guards.max_removal_percent),
            float(guards.max_account_percent),
            guards.grace,
            guards.max_deferral,
        ],
    }


def _group_source(settings: Settings) -> dict[str, Any]:
    """As the settings file words it, so that neither --groups nor the folder of the checkout counts."""
    written = (settings.written or {}).get("groups")
    source = {"source": "nss", **(written if isinstance(written, Mapping) else {})}
    if (path := Path(source.get("path", ""))).is_absolute():
        source["path"] = path.name
    return {key: value for key, value in source.items() if key not in _ACCESS_KEYS and value is not None}
