"""Makes the generators' accounts. A wrong row is an error, but a group that gives no valid account is only skipped."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sacctsync.config import records
from sacctsync.config.base import Reading, check
from sacctsync.config.document import Map, Seq
from sacctsync.config.generating.generator import GROUP, ROW, Generator
from sacctsync.config.generating.sources import Item, SourceFailedError, Unfinished, items_of, unfinished_end
from sacctsync.config.settings import Settings
from sacctsync.config.templates import merged
from sacctsync.config.timing import Now
from sacctsync.config.tree import own_problems
from sacctsync.errors import Place, Problem
from sacctsync.model.live import Groups
from sacctsync.model.names import ROOT, checked_name
from sacctsync.model.plan import Notice

MAX_ACCOUNTS = 200_000
_MOST_PROBLEMS = 100  # a wrong column has one in every row
_INDEPENDENT = {"", "parent", "description", "organization", "groups", "users", "users_file"}  # clash with no other key


@dataclass(frozen=True)
class Entries:
    """What the accounts files hold."""

    plain: Mapping[str, records.Account]
    places: Mapping[str, Place]
    generators: Sequence[Generator]
    overrides: Mapping[str, Sequence[Map]]  # the layers of each entry with `generated: true`
    skipped: frozenset[str]  # top keys that were not read as accounts
    reading: Reading


class Origin(NamedTuple):
    generator: Generator
    label: str  # of its group, member or row


@dataclass
class Generated:
    groups: Groups | None = None  # what it was made from; None before the groups are looked up
    accounts: dict[str, records.Account] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    failures: dict[Generator, str] = field(default_factory=dict)  # it is unknown which accounts these should make
    barren: dict[Generator, str] = field(default_factory=dict)  # their source was read, and gives no account at all
    unfinished: dict[Generator, Unfinished] = field(default_factory=dict)  # their export is used, but may be cut
    left_out: dict[str, str] = field(default_factory=dict)  # accounts whose group is there, but is skipped
    warnings: list[Notice] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def maker_of(self, account: str) -> Generator | None:
        return self.origins[account].generator if account in self.origins else None


def generate(entries: Entries, groups: Groups | None, settings: Settings, now: Now) -> Generated:
    expansion = _Expansion(entries, Generated(groups), settings, now)
    active = [generator for generator in entries.generators if groups is not None or generator.kind == ROW]
    for generator in active:
        expansion.add(generator)
    expansion.skip_those_without_parent()
    result = expansion.result
    waiting = [g for g in entries.generators if g not in active or g in result.failures or g in result.barren]
    for name in entries.overrides.keys() - result.accounts.keys() - result.left_out.keys():
        if not any(generator.could_make(name) for generator in waiting):
            words = f"{name} is not generated at present, so this entry has no effect"
            result.warnings.append(Notice(words, entries.places[name]))
    return result


def parents_of(record: records.Account) -> Iterator[tuple[str, Place]]:
    return ((layer.parent, layer.place("parent")) for layer in (record, *record.overrides.values()) if layer.parent)


class _Expansion:
    def __init__(self, entries: Entries, result: Generated, settings: Settings, now: Now) -> None:
        self.entries, self.result, self.settings, self.now = entries, result, settings, now
        self._reading = replace(entries.reading, problems=[])
        self._told: set[tuple[Place, str]] = set()

    def add(self, generator: Generator) -> None:
        result = self.result
        try:
            named = self._by_name(generator)
        except SourceFailedError as error:
            result.failures[generator] = str(error)
            return
        if len(result.accounts) + len(named) > MAX_ACCOUNTS:
            result.problems.append(Problem(generator.place, f"more than {MAX_ACCOUNTS:,} accounts are generated"))
            return
        if not named:
            source = f"no group that matches {generator.source} gives one" if generator.kind == GROUP else ""
            source = source or f"{'' if generator.kind == ROW else 'group '}{generator.source} gives none"
            result.barren[generator] = f"it makes no account at all: {source}"
        if generator.kind == ROW and (end := unfinished_end(generator, result.groups or Groups())):
            result.unfinished[generator] = end
        for name, items in named.items():
            if len(result.problems) < _MOST_PROBLEMS and self._is_free(name, generator, items[0]):
                self._make(name, generator, items)

    def _by_name(self, generator: Generator) -> dict[str, list[Item]]:
        named: dict[str, list[Item]] = {}
        for item in items_of(generator, self.result.groups or Groups(), self.settings):
            try:
                named.setdefault(_name(generator, item), []).append(item)
            except ValueError as error:
                cells = [item.row[name] for name in generator.name.names]
                cell = next((cell for cell in cells if not cell.text), cells[0])
                self._refuse(generator, item, [Problem(cell.place or generator.place, str(error))])
        return named

    def _is_free(self, name: str, generator: Generator, item: Item) -> bool:
        """A new group or row never takes over an account that is declared in another way."""
        if name in self.entries.skipped or self.settings.ignore.account(name):
            return False
        if name in self.entries.plain or name == self.settings.rules.free:
            cure = "this entry wins whole; to change only some keys, add 'generated: true'"
            words = (
                f"{item.label} gives {name} too, but {cure if name in self.entries.plain else 'a rule owns that name'}"
            )
            self.result.warnings.append(Notice(words, self.entries.places.get(name, generator.place)))
            return False
        if first := self.result.origins.get(name):
            words = f"{item.label} gives {name}, and so does {first.label} through {first.generator.place}"
            self.result.problems.append(Problem(generator.place, words))
        return not first

    def _make(self, name: str, generator: Generator, items: Sequence[Item]) -> None:
        problems = self._reading.problems
        problems.clear()
        problems += _unusable(name, generator, items)
        if not problems:
            layers = [*_default_members(generator, items), *generator.layers_for([item.row for item in items])]
            node = merged([*layers, *self.entries.overrides.get(name, ())])
            record = check(records.Account, node, generator.place, self._reading)
            if _needs_a_check_of_its_own(generator, items[0]):
                problems += own_problems(name, record, self.now)
        if problems:
            self._refuse(generator, items[0], problems, name)
        else:
            self.result.accounts[name] = record
            self.result.origins[name] = Origin(generator, items[0].label)

    def _refuse(self, generator: Generator, item: Item, problems: Sequence[Problem], name: str = "") -> None:
        if generator.kind != ROW:
            self._skip(name, item.label, problems[0])
            return
        for place, message in problems if len(self.result.problems) < _MOST_PROBLEMS else ():
            if place.column:
                self.result.problems.append(Problem(place, message))
            elif (place, message) not in self._told:  # a fault of the entry itself comes with every row
                self._told.add((place, message))
                self.result.problems.append(Problem(place, f"{message} (for {item.label})"))

    def _skip(self, name: str, label: str, problem: Problem) -> None:
        words = f"{label} is skipped: {problem.message}"
        self.result.warnings.append(Notice(words, problem.place))
        if name:
            self.result.left_out[name] = words

    def skip_those_without_parent(self) -> None:
        """Of the accounts from groups, keeps those whose parents lead up to a declared account."""
        result, ignored = self.result, self.settings.ignore.account
        doubtful = {name for name, origin in result.origins.items() if origin.generator.kind != ROW}
        known = {ROOT, self.settings.rules.free, *self.entries.plain, *(result.accounts.keys() - doubtful)}

        def lacking(name: str) -> list[tuple[str, Place]]:
            return [pair for pair in parents_of(result.accounts[name]) if pair[0] not in known and not ignored(pair[0])]

        while settled := {name for name in doubtful if not lacking(name)}:
            known |= settled
            doubtful -= settled
        for name in sorted(doubtful):
            parent, place = lacking(name)[0]
            self._skip(name, result.origins.pop(name).label, Problem(place, f"its parent {parent!r} is not declared"))
            del result.accounts[name]


def _name(generator: Generator, item: Item) -> str:
    name = generator.name.fill(lambda placeholder: item.row[placeholder].text)
    if name is None:
        raise ValueError(f"this cell is empty, but the account's name {generator.name.text!r} needs it")
    if checked_name(name).lower() == ROOT:
        raise ValueError("root is never generated")
    return name.lower()


def _needs_a_check_of_its_own(generator: Generator, item: Item) -> bool:
    """The check of the whole tree would stop the site for one odd group, and would not name an empty cell's row."""
    doubtful = [use for use in generator.uses if use.key not in _INDEPENDENT]
    return any(generator.kind != ROW or not item.row[use.placeholder].text for use in doubtful)


def _unusable(name: str, generator: Generator, items: Sequence[Item]) -> Iterator[Problem]:
    first, *others = items
    yield from (Problem(generator.place, item.failure) for item in items if item.failure)
    for use in generator.uses:
        cell = first.row[use.placeholder]
        if use.key == "users_file" and ("/" in cell.text or ".." in cell.text):
            yield Problem(cell.place or use.place, f"users_file: {cell.text!r} would lead to another folder")
        for other in others if use.key and not use.names_members else ():
            if (differing := other.row[use.placeholder]).text.lower() != cell.text.lower():
                values = f"{use.placeholder} is {differing.text!r} in {other.label}, but {cell.text!r} in {first.label}"
                yield Problem(differing.place or use.place, f"{name} is given twice, and {values}")
                break


def _default_members(generator: Generator, items: Sequence[Item]) -> Iterator[Map]:
    if generator.kind != ROW:
        names, layer = Seq(), Map(generator.place)
        names += {item.member.lower(): item.member for item in items}.values()
        names.places += [generator.place] * len(names)
        layer.set("groups" if generator.kind == GROUP else "users", names, generator.place)
        yield layer
