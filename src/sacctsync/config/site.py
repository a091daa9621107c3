"""Loads all the files of a site, and reports everything that is wrong with them at once."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from sacctsync.config import records
from sacctsync.config.base import M, Model, Reading, check
from sacctsync.config.dates import parse_zone
from sacctsync.config.declared import Declarations, declared, qos_problems
from sacctsync.config.document import MAX_DEPTH, Map, read_document
from sacctsync.config.generating.entries import generator_problems, read_entries
from sacctsync.config.generating.expansion import Entries, Generated, generate
from sacctsync.config.generating.generator import ROW, USER_IN
from sacctsync.config.settings import Settings
from sacctsync.config.side_files import UnreadableError
from sacctsync.config.timing import Due, Now, Subject, dated_parts, due_dates, with_temporary
from sacctsync.config.tree import OTHER_CLUSTERS, Tree, resolve
from sacctsync.errors import FileError, Place, Problem
from sacctsync.model import kinds
from sacctsync.model.fields import On
from sacctsync.model.live import Groups
from sacctsync.model.names import ROOT, checked_name, is_name, nearest, one_slip_from

ACCOUNTS_FILE = "accounts.yaml"
MAX_CLUSTERS = 100  # each has a tree of its own


@dataclass(frozen=True)
class Site:
    settings: Settings
    accounts: Mapping[str, records.Account]
    users: Mapping[str, records.User]
    qos_records: Mapping[str, records.Qos]
    places: Mapping[str, Mapping[str, Place]]  # "accounts", "users" or "qos", then the name
    skipped: frozenset[str]  # top keys of the accounts files that were not read as accounts
    now: Now  # the time of which its trees and QOS speak
    entries: Entries
    generated: Generated  # these are among `accounts`
    _trees: dict[str, Tree] = field(default_factory=dict, repr=False, compare=False)

    def with_groups(self, groups: Groups) -> "Site":
        """With the accounts that are generated from these groups. Asking again for the same groups costs nothing."""
        needs_them = groups.exports or any(generator.kind != ROW for generator in self.entries.generators)
        if not needs_them or self.generated.groups is groups:
            return self
        if not self._latest or self._latest[0].generated.groups is not groups:
            site = self.generating(groups)
            _refuse_wrong_trees(site, site.generated.problems)
            self._latest[:] = [site]
        return self._latest[0]

    @cached_property
    def _latest(self) -> list["Site"]:
        return []

    def generating(self, groups: Groups | None) -> "Site":
        made = generate(self.entries, groups, self.settings, self.now)
        accounts = {**self.entries.plain, **made.accounts}
        places = {**self.entries.places, **{name: origin.generator.place for name, origin in made.origins.items()}}
        return replace(self, accounts=accounts, places={**self.places, "accounts": places}, generated=made, _trees={})

    def may_be_generated(self, account: str) -> bool:
        """Whether the account may exist although it is not among `accounts`, as after its group has gone."""
        unsure = (g for g in self.entries.generators if g.kind != ROW or g in self.generated.failures)
        return any(generator.could_make(account) for generator in unsure)

    def refuse_damaged_exports(self) -> None:
        """For `validate`. An export that is missing or has no rows may well be elsewhere, so it is only a warning."""
        errors = [g.export for g in self.entries.generators if isinstance(g.export, UnreadableError)]
        if problems := [Problem(error.place, error.cause) for error in errors if not error.is_absent]:
            raise FileError(problems)

    @property
    def users_files(self) -> list[Path]:
        return list(self.entries.reading.users_files)

    def at(self, time: datetime, zone_name: str = "") -> "Site":
        """What the files say at that time. The zone counts where the settings name none."""
        has_dates = self.due or self.has_allocations
        zone = self.settings.timezone or (parse_zone(zone_name) if zone_name and has_dates else self.now.zone)
        early, late = sorted([time, self.now.time])
        is_same = zone == self.now.zone and not any(early < due.time <= late for due in self.due)
        return replace(self, now=Now(time, zone), _trees=self._trees if is_same else {})

    @cached_property
    def dated(self) -> list[tuple[Subject, Model]]:
        """Whatever has `from`, `until` or `temporary`, with what it is about."""
        qos = [(Subject(qos=name), record) for name, record in self.qos_records.items() if record.temporary]
        return [*(part for name, record in self.accounts.items() for part in dated_parts(name, record)), *qos]

    @cached_property
    def has_allocations(self) -> bool:
        return any(
            layer.allocation for record in self.accounts.values() for layer in (record, *record.overrides.values())
        )

    @cached_property
    def due(self) -> list[Due]:
        return due_dates(self.dated, self.now.zone)

    @cached_property
    def qos(self) -> Mapping[str, Declarations]:
        return self.read_qos([])

    def read_qos(self, problems: list[Problem]) -> Mapping[str, Declarations]:
        return {
            name: with_temporary(declared(record, On.QOS, problems), record.temporary, On.QOS, self.now, problems)
            for name, record in self.qos_records.items()
        }

    @cached_property
    def named_clusters(self) -> dict[str, Place]:
        """Every cluster that an override or a `clusters` key names, with the first place that does."""
        found: dict[str, Place] = {}
        for account in self.accounts.values():
            for cluster in account.clusters:
                found.setdefault(cluster, account.place("clusters"))
        for record, cluster in self._overrides():
            found.setdefault(cluster, record.place(cluster))
        return found

    def _overrides(self) -> Iterator[tuple[Model, str]]:
        overridable: list[Model] = [*self.accounts.values(), *self.users.values()]
        return ((record, cluster) for record in overridable for cluster in record.model_extra or {})

    def refuse_mistyped_keys(self, known_clusters: Collection[str]) -> None:
        """Only Slurm can tell whether a key such as `eos` is a cluster, or a typo for `qos`."""
        problems = [
            Problem(record.place(key), record.unknown_key(key))
            for record, key in self._overrides()
            if key not in known_clusters and one_slip_from(key) & (record.keys() | record.aliases.keys())
        ]
        if problems:
            raise FileError(problems)

    @property
    def offline_clusters(self) -> tuple[str, ...]:
        """The clusters to work with where Slurm cannot be asked."""
        return self.settings.clusters or (OTHER_CLUSTERS, *sorted(self.named_clusters))

    def tree(self, cluster: str) -> Tree:
        if cluster not in self._trees:
            tree, problems = resolve(
                self.accounts, self.places["accounts"], cluster, self.settings, self.now, self.may_be_generated
            )
            if problems:
                raise FileError(problems)
            self._trees[cluster] = tree
        return self._trees[cluster]

    def group_names(self, clusters: Iterable[str]) -> set[str]:
        names = {group for cluster in clusters for account in self.tree(cluster).values() for group in account.groups}
        for generator in self.entries.generators:
            samples = (generator.sample, *generator.sample.overrides.values())
            names.update(*(sample.groups for sample in samples), [generator.source] * (generator.kind == USER_IN))
        return names | ({self.settings.require_group} if self.settings.require_group else set())


def read_settings(path: Path | None, problems: list[Problem]) -> Settings:
    """The settings. What is wrong with them is left out, and added to `problems`."""
    settings = Settings()
    if path:
        node = read_document(path, problems)
        if node is None:
            raise FileError(problems)
        settings = check(Settings, node, node.place, Reading(folder=path.parent, problems=problems))
    accounts = settings.accounts or ((path.parent if path else Path()) / ACCOUNTS_FILE,)
    return settings.model_copy(update={"accounts": accounts})


def load_site(settings: Settings, earlier_problems: Iterable[Problem] = ()) -> Site:
    reading = Reading(ignore_keys=frozenset(key.lower() for key in settings.ignore_keys))
    reading.repository = settings.fetched if settings.git else None
    problems = reading.problems
    problems += earlier_problems
    before = len(problems)
    nodes = {"accounts": _read_records(settings.accounts or [Path(ACCOUNTS_FILE)], reading, required="account")}
    templates = _read_records([settings.templates], reading)
    all_read = len(problems) == before
    nodes["users"] = _read_records([settings.users], reading)
    nodes["qos"] = _read_records(
        [settings.qos], reading, required="QOS" if settings.qos and "qos" in settings.prune else ""
    )
    reading.listed_clusters = frozenset(settings.clusters).union(*map(_listed_clusters, (nodes["accounts"], templates)))
    reading.clusters = frozenset(settings.clusters).union(
        key
        for node in (*nodes["accounts"].values(), *templates.values())
        if isinstance(node, Map)
        for key, value in node.items()
        if isinstance(value, Map)
    )
    entries = read_entries(nodes["accounts"], templates, reading)
    site = Site(
        settings,
        entries.plain,
        _check_all(records.User, nodes["users"], reading),
        _check_all(records.Qos, nodes["qos"], reading),
        {kind: node.places for kind, node in nodes.items()},
        entries.skipped,
        Now(datetime.now(UTC), settings.timezone),
        entries,
        Generated(),
    )
    site = site.generating(None) if entries.generators else site
    problems += [
        *site.generated.problems,
        *generator_problems(entries, settings, site.now),
        *_conflicts(site),
        *qos_problems(site.read_qos(problems)),
        *(_undeclared_defaults(site) if all_read else ()),
    ]
    _refuse_wrong_trees(site, problems)
    return site


def _refuse_wrong_trees(site: Site, earlier_problems: Iterable[Problem]) -> None:
    problems = list(earlier_problems)
    if len(site.settings.clusters or site.named_clusters) > MAX_CLUSTERS:
        raise FileError([*problems, _too_many_clusters(site)])
    for cluster in site.offline_clusters:
        try:
            site.tree(cluster)
        except FileError as error:
            problems += error.problems
    if problems:
        raise FileError(problems)


def _listed_clusters(accounts: Map) -> set[str]:
    found: set[str] = set()
    for node in accounts.values():
        if isinstance(node, Map) and node.get("clusters"):
            with suppress(ValueError):  # the account's own check reports it
                found.update(map(str.lower, kinds.listed(node["clusters"])))
    return found


def _too_many_clusters(site: Site) -> Problem:
    if site.settings.clusters:
        return Problem(site.settings.place("clusters"), f"clusters: more than {MAX_CLUSTERS} cannot be served")
    cluster, place = list(site.named_clusters.items())[MAX_CLUSTERS]
    return Problem(place, f"{cluster!r} is read as a cluster, and the files name more than {MAX_CLUSTERS} of them")


def _check_all(model: type[M], nodes: Map, reading: Reading) -> dict[str, M]:
    checked = {}
    for name, node in nodes.items():
        if reading.skips(name):
            continue
        try:
            checked_name(nodes.spellings[name])
        except ValueError as error:
            reading.problems.append(Problem(nodes.places[name], str(error)))
        checked[name] = check(model, node, nodes.places[name], reading)
    return checked


def _conflicts(site: Site) -> Iterable[Problem]:
    """What is wrong between one file and another."""
    settings, ignore = site.settings, site.settings.ignore
    for kind, names, ignored in (
        ("accounts", site.accounts, ignore.account),
        ("users", site.users, ignore.user),
        ("qos", site.qos, ignore.one_qos),
    ):
        for name in filter(ignored, names):
            if is_name(name):
                cause = "root is never changed" if name == ROOT else f"ignore.{kind} matches it"
                yield Problem(site.places[kind][name], f"{name} is declared, but {cause}")
    former: dict[str, str] = {}
    for name, user in site.users.items():
        if (old := user.renamed_from) and (
            old in site.users or ignore.user(old) or former.setdefault(old, name) != name
        ):
            cause = "is ignored" if ignore.user(old) else f"is claimed by {former.get(old, 'an entry of its own')} too"
            yield Problem(user.place("renamed_from"), f"renamed_from: {old} {cause}")
    if "qos" in settings.prune and not settings.qos:
        yield Problem(settings.place("prune"), "prune has qos, but no 'qos' file is set: it would remove every QOS")


def _undeclared_defaults(site: Site) -> Iterable[Problem]:
    known, ignore = {*site.accounts, ROOT, site.settings.rules.free}, site.settings.ignore

    def could_be_generated(account: str) -> bool:
        return any(generator.could_make(account) for generator in site.entries.generators)

    for user in site.users.values():
        for layer in (user, *user.overrides.values()):
            account = layer.defaultaccount
            if not (account in known or not account or ignore.account(account) or could_be_generated(account)):
                message = f"defaultaccount: {account!r} is not declared{nearest(account, known)}"
                yield Problem(layer.place("defaultaccount"), message)


def _read_records(paths: Iterable[Path | None], reading: Reading, *, required: str = "") -> Map:
    """The records in these files, and in every YAML file in and below these folders.

    `required` names what each file must declare, since the records of a file emptied by mistake would be removed.
    """
    merged, files = Map(Place("")), dict[Path, None]()
    for path in filter(None, paths):
        found = list(_yaml_files(path, reading.problems, set())) if path.is_dir() else [path]
        if required and not found:
            reading.problems.append(Problem(Place(str(path)), f"it declares no {required}"))
        files |= dict.fromkeys(found)
    for file in files:
        if (node := read_document(file, reading.problems)) is None:
            continue
        if required and all(map(reading.skips, node)):
            reading.problems.append(Problem(Place(str(file), 1), f"it declares no {required}"))
        for key, value in node.items():
            if not (reading.skips(key) and key in merged):
                merged.put(node.spellings[key], value, node.places[key], reading.problems)
    return merged


def _yaml_files(folder: Path, problems: list[Problem], seen: set[Path], above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Each folder is read once, however many links lead to it. Not rglob, which passes over what it cannot read."""
    real = folder.resolve()
    if any(outer.is_relative_to(real) for outer in above):
        problems.append(Problem(Place(str(folder)), "this link leads back to a folder that holds it"))
        return
    if len(above) > MAX_DEPTH:
        problems.append(Problem(Place(str(folder)), f"folders are nested more than {MAX_DEPTH} levels deep"))
        return
    if real in seen:
        return
    seen.add(real)
    try:
        for entry in sorted(folder.iterdir()):
            if entry.name.startswith("."):
                continue
            if entry.is_dir():
                yield from _yaml_files(entry, problems, seen, (*above, real))
            elif entry.suffix.lower() in {".yaml", ".yml"} or not entry.exists():  # reading a broken link reports it
                yield entry
    except OSError as error:
        problems.append(Problem(Place(str(folder)), f"cannot read it: {error.strerror}"))
