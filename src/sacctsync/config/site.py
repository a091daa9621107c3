"""What a site's files declare, once they are loaded."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from sacctsync.config import records
from sacctsync.config.base import Model
from sacctsync.config.dates import parse_zone
from sacctsync.config.declared import Declarations, declared
from sacctsync.config.generating.expansion import Entries, Generated, generate
from sacctsync.config.generating.generator import ROW, USER_IN, Generator
from sacctsync.config.settings import Settings
from sacctsync.config.side_files import UnreadableError
from sacctsync.config.timing import Due, Now, Subject, dated_parts, due_dates, with_temporary
from sacctsync.config.tree import OTHER_CLUSTERS, Tree, resolve
from sacctsync.errors import FileError, Place, Problem
from sacctsync.model.fields import On
from sacctsync.model.live import Export, Groups
from sacctsync.model.names import one_slip_from

MAX_CLUSTERS = 100  # each has a tree of its own
_MOST_BAD_CELLS = 100  # a wrong column has one in every row


@dataclass(frozen=True)
class Site:
    settings: Settings
    accounts: Mapping[str, records.Account]
    users: Mapping[str, records.User]
    qos_records: Mapping[str, records.Qos]
    places: Mapping[str, Mapping[str, Place]]  # by the word of a file, such as "accounts", and then by the name
    skipped: frozenset[str]  # top keys of the accounts files that were not read as accounts
    now: Now  # the time of which its trees and QOS speak
    entries: Entries
    generated: Generated  # these are among `accounts`
    others: Mapping[str, Mapping[str, Any]]  # the entries of any other kind's file, by its word
    users_doubt: str = ""  # why the users file may have lost its entries, so that nothing of theirs is undone
    _trees: dict[str, Tree] = field(default_factory=dict, repr=False, compare=False)

    def entries_in(self, word: str) -> Mapping[str, Any]:
        return {"accounts": self.accounts, "users": self.users, "qos": self.qos_records, **self.others}[word]

    def with_groups(self, groups: Groups) -> "Site":
        """With the accounts that are generated from these groups. Asking again for the same groups costs nothing."""
        if self.generated.groups is groups or not any(_depends_on(groups, g) for g in self.entries.generators):
            return self
        if not self._latest or self._latest[0].generated.groups is not groups:
            site = self.generating(groups)
            refuse_wrong_trees(site, site.generated.problems)
            self._latest[:] = [site]
        return self._latest[0]

    @cached_property
    def _latest(self) -> list["Site"]:
        return []

    def generating(self, groups: Groups | None) -> "Site":
        site = self._with_generated(generate(self.entries, groups, self.settings, self.now, check_each=False))
        try:
            refuse_wrong_trees(site, ())
        except FileError:  # one odd row or group must not stop the site, so find it
            return self._with_generated(generate(self.entries, groups, self.settings, self.now, check_each=True))
        return site

    def _with_generated(self, made: Generated) -> "Site":
        accounts = {**self.entries.plain, **made.accounts}
        places = {**self.entries.places, **{name: origin.generator.place for name, origin in made.origins.items()}}
        return replace(self, accounts=accounts, places={**self.places, "accounts": places}, generated=made, _trees={})

    def without(self, names: Set[str]) -> "Site":
        origins = {name: origin for name, origin in self.generated.origins.items() if name not in names}
        accounts = {name: record for name, record in self.accounts.items() if name not in names}
        trees: dict[str, Tree] = {
            cluster: {name: it for name, it in tree.items() if name not in names}
            for cluster, tree in self._trees.items()
        }
        return replace(self, accounts=accounts, generated=replace(self.generated, origins=origins), _trees=trees)

    def successors(self, cluster: str) -> dict[str, str]:
        """The earlier names of accounts, each to the present one."""
        return {old: name for name, account in self.tree(cluster).items() for old in account.renamed_from}

    def may_be_generated(self, account: str) -> bool:
        return self.generated.may_lack(account, self.entries.generators)

    def refuse_damaged_exports(self) -> None:
        """For `validate`. An export that is missing or has no rows may well be elsewhere, so it is only a warning."""
        problems = list(islice(self.generated.bad_cells, _MOST_BAD_CELLS))
        for error in (generator.export for generator in self.entries.generators):
            if isinstance(error, FileError):
                problems += error.problems
            elif isinstance(error, UnreadableError) and not error.is_absent:
                problems.append(Problem(error.place, error.cause))
        if problems:
            raise FileError(problems)

    @property
    def users_files(self) -> list[Path]:
        return list(self.entries.reading.users_files)

    def at(self, time: datetime, zone_name: str = "") -> "Site":
        """What the files say at that time. The zone counts where the settings name none."""
        has_dates = self.due or self.has_allocations
        zone = self.settings.timezone or (parse_zone(zone_name) if zone_name and has_dates else self.now.zone)
        if Now(time, zone) == self.now:
            return self
        early, late = sorted([time, self.now.time])
        is_same = zone == self.now.zone and not any(early < due.time <= late for due in self.due)
        site = replace(self, now=Now(time, zone), _trees=self._trees if is_same else {})
        if self.generated.turns and not is_same:  # other rows of an export may be in force then
            return site.generating(self.generated.groups)
        return site

    @cached_property
    def dated(self) -> list[tuple[Subject, Model]]:
        """Whatever has `from`, `until` or `temporary`, with what it is about."""
        qos = [(Subject(qos=name), record) for name, record in self.qos_records.items() if record.temporary]
        return [*(part for name, record in self.accounts.items() for part in dated_parts(name, record)), *qos]

    @cached_property
    def has_allocations(self) -> bool:
        layers = (layer for record in self.accounts.values() for layer in (record, *record.overrides.values()))
        return any(
            part and part.allocation for layer in layers for part in (layer, layer.members, *layer.users.values())
        )

    @cached_property
    def due(self) -> list[Due]:
        return sorted([*due_dates(self.dated, self.now.zone), *self.generated.turns])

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
        if cluster not in self._trees and cluster not in self.named_clusters:
            cluster = OTHER_CLUSTERS  # they all have the same one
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


def _depends_on(groups: Groups, generator: Generator) -> bool:
    """Most exports give the same accounts whatever Slurm and the groups are, and are expanded only once."""
    if generator.kind != ROW or str(generator) in groups.exports:
        return True
    return isinstance(generator.export, Export) and generator.export.sums_line > 0


def refuse_wrong_trees(site: Site, earlier_problems: Iterable[Problem]) -> None:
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


def _too_many_clusters(site: Site) -> Problem:
    if site.settings.clusters:
        return Problem(site.settings.place("clusters"), f"clusters: more than {MAX_CLUSTERS} cannot be served")
    cluster, place = list(site.named_clusters.items())[MAX_CLUSTERS]
    return Problem(place, f"{cluster!r} is read as a cluster, and the files name more than {MAX_CLUSTERS} of them")
