"""Makes the generators' accounts. A row or a group that gives no valid account holds only that account."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sacctsync.config import records
from sacctsync.config.base import Reading, check
from sacctsync.config.document import Map, Seq
from sacctsync.config.generating.cells import cell_problems, differences
from sacctsync.config.generating.generator import GROUP, ROW, Generator
from sacctsync.config.generating.pattern import pattern_of
from sacctsync.config.generating.renewals import Term, alike, in_force, renewed, turns, uses_beside_grants
from sacctsync.config.generating.sources import Item, SourceFailedError, items_of
from sacctsync.config.settings import Settings
from sacctsync.config.templates import merged
from sacctsync.config.timing import Due, Now, Subject
from sacctsync.config.tree import own_problems
from sacctsync.errors import Place, Problem
from sacctsync.model.live import Groups
from sacctsync.model.names import NAME_PATTERN, ROOT, checked_name
from sacctsync.model.plan import Notice

MAX_ACCOUNTS = 200_000
_NOT_LISTED = (
    "the name service does not list the groups {}, so a new one would go unnoticed; "
    "read the groups from LDAP or a group file, or set enumerate = true in sssd"
)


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


class Stray(NamedTuple):
    """A row whose account cannot be told."""

    cause: str
    users: frozenset[str] | None  # whom it may make a member; None for anyone


@dataclass
class Generated:
    groups: Groups | None = None  # what it was made from; None before the groups are looked up
    accounts: dict[str, records.Account] = field(default_factory=dict)
    origins: dict[str, Origin] = field(default_factory=dict)
    failures: dict[Generator, str] = field(default_factory=dict)  # it is unknown which accounts these should make
    # The source gives no account at all, or has a stray row. So an account that it does not give may not have gone.
    barren: dict[Generator, str] = field(default_factory=dict)
    # What is held, and why: an account, or else a row by its line or a generator by its name.
    left_out: dict[str, str] = field(default_factory=dict)
    strays: dict[Generator, list[Stray]] = field(default_factory=dict)
    bad_cells: dict[Problem, None] = field(default_factory=dict)  # in their order, for `validate`
    warnings: list[Notice] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)  # these stop the site
    turns: list[Due] = field(default_factory=list)  # at which the same rows make other accounts

    def maker_of(self, account: str) -> Generator | None:
        return self.origins[account].generator if account in self.origins else None

    def is_from_a_group(self, account: str) -> bool:
        return account in self.origins and self.origins[account].generator.kind != ROW

    def doubt_about_leaver(self, account: str, user: str) -> str:
        """Why someone whom no row gives this account may belong to it all the same."""
        maker = self.maker_of(account)
        if maker is None or not maker.takes_members_from_rows:
            return ""
        return next((row.cause for row in self.strays.get(maker, ()) if row.users is None or user in row.users), "")

    def may_lack(self, account: str, generators: Sequence[Generator]) -> bool:
        """Whether the account may exist although it was not made, as after its group has gone."""
        unsure = (g for g in generators if g.kind != ROW or g in self.failures or g in self.strays)
        return account in self.left_out or any(generator.could_make(account) for generator in unsure)


def generate(entries: Entries, groups: Groups | None, settings: Settings, now: Now, *, check_each: bool) -> Generated:
    """`check_each` also leaves out the accounts whose keys contradict each other, which takes as long as a tree."""
    expansion = _Expansion(entries, Generated(groups), settings, now, check_each)
    active = [generator for generator in entries.generators if groups is not None or generator.kind == ROW]
    for generator in active:
        expansion.add(generator)
    expansion.leave_out_those_without_parent()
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
    def __init__(self, entries: Entries, result: Generated, settings: Settings, now: Now, check_each: bool) -> None:
        self.entries, self.result, self.settings, self.now = entries, result, settings, now
        self._check_each = check_each
        self._groups = result.groups or Groups()
        self._reading = replace(entries.reading, problems=[])
        self._givers: dict[str, Origin] = {}  # the first to give each name, whether or not it made a valid account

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
        if generator.kind == GROUP and pattern_of(generator.source).regex.pattern in self._groups.unlisted:
            result.left_out[str(generator)] = _NOT_LISTED.format(generator.source)
        if generator in result.strays:
            result.barren[generator] = f"the account of a row cannot be told: {result.strays[generator][0].cause}"
        elif not named:
            result.barren[generator] = f"it makes no account at all: {_gives_none(generator)}"
        for name in list(named):
            items = named.pop(name)  # so that their memory serves again
            if self._is_free(name, generator, items[0]):
                self._make(name, generator, items)

    def _by_name(self, generator: Generator) -> dict[str, list[Item]]:
        named: dict[str, list[Item]] = {}
        for item in items_of(generator, self._groups, self.settings):
            if item.may_be_sums and not self._is_real_row(generator, item, named):
                self._pass_over(item, "it looks like a row of sums")
            elif not item.fault and not any(cell.text for cell in item.row.values()):
                self._pass_over(item, "it has nothing in the columns that are used")
            elif name := self._told_name(generator, item):
                named.setdefault(name, []).append(item)
        return named

    def _is_real_row(self, generator: Generator, item: Item, named: Mapping[str, list[Item]]) -> bool:
        """For a last row that starts with a word such as Total."""
        try:
            name = _name(generator, item)
        except ValueError:
            return False
        if name in named or name in (self._groups.accounts or ()):
            return True
        columns = {use.placeholder for use in generator.uses if use.names_members} - set(generator.name.names)
        cells = [item.row[column].text for column in columns]
        has_members = any(text and not text.isdigit() for text in cells)  # a number there counts the members
        return has_members and self._record(name, generator, [item]) is not None

    def _pass_over(self, item: Item, why: str) -> None:
        place = next(iter(item.row.values())).place
        self.result.warnings.append(Notice(f"this row is passed over: {why}", place and place._replace(column=0)))

    def _told_name(self, generator: Generator, item: Item) -> str:
        """The name of the item's account. If it has none, the item is dealt with here."""
        if item.fault and generator.kind == ROW and not set(generator.name.names) <= set(item.sure):
            self._stray(generator, item, item.fault)
            return ""
        try:
            name = _name(generator, item)
        except ValueError as error:
            self._stray(generator, item, Problem(_place_of_name(generator, item), str(error)))
            return ""
        if name != ROOT:
            return name
        place = _place_of_name(generator, item)
        if generator.kind == ROW:
            self._hold(item.label, [Problem(place, "root is never generated")])
        else:
            self.result.warnings.append(Notice(f"{item.label} is skipped: root is never generated", place))
        return ""

    def _stray(self, generator: Generator, item: Item, problem: Problem) -> None:
        if generator.kind != ROW:
            self.result.warnings.append(Notice(f"{item.label} is skipped: {problem.message}", problem.place))
            return
        words = frozenset(re.findall(NAME_PATTERN, " ".join(cell.text for cell in item.row.values()).lower()))
        self.result.strays.setdefault(generator, []).append(
            Stray(str(problem), None if item.may_name_anyone else words)
        )
        self._leave_out(item.label, generator, item.label, [problem])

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
        first = self._givers.setdefault(name, Origin(generator, item.label))
        if first.generator is generator:
            return True
        words = f"{item.label} gives {name}, and so does {first.label} through {first.generator.place}"
        problem = Problem(generator.place, words)
        if ROW in {generator.kind, first.generator.kind}:
            self._hold(name, [problem])
        else:
            self.result.problems.append(problem)
        return False

    def _make(self, name: str, generator: Generator, items: Sequence[Item]) -> None:
        if record := self._record(name, generator, items):
            self.result.accounts[name] = record
            self.result.origins[name] = self._givers[name]
        elif generator.kind != ROW and items[0].fault:  # what could not be read is held, even if it would be new
            self.result.left_out[name] = f"{items[0].label} is skipped: {items[0].fault.message}"
        else:
            self._leave_out(name, generator, items[0].label, self._reading.problems)

    def _record(self, name: str, generator: Generator, items: Sequence[Item]) -> records.Account | None:
        """None if something is wrong, which is then in the reading's problems."""
        problems, groups = self._reading.problems, alike(generator, items)
        problems.clear()
        for group in groups:
            problems += cell_problems(name, generator, group)
        if problems:
            return None
        terms = []
        for group in groups:
            node = self._node(name, generator, group)
            terms.append(Term(group, node, check(records.Account, node, generator.place, self._reading)))
        record = terms[0].record
        if len(terms) > 1 and not problems:
            record = self._renewed(name, generator, terms)
        if self._check_each and not problems:
            problems += own_problems(name, record, self.settings.rules, self.now)
        return None if problems else record

    def _node(self, name: str, generator: Generator, items: Sequence[Item]) -> Map:
        layers = generator.layers_for([item.row for item in items])
        if generator.kind != ROW:
            layers.insert(0, _default_members(generator, items))
        layers += self.entries.overrides.get(name, ())
        return merged(layers)

    def _renewed(self, name: str, generator: Generator, terms: Sequence[Term]) -> records.Account:
        zone, firsts = self.now.zone, dict[float, Item]()
        for term in terms:
            first = firsts.setdefault(term.start(zone), term.items[0])
            self._reading.problems += differences(name, uses_beside_grants(generator, term), first, term.items[0])
        present = in_force(terms, self.now)
        node = self._node(name, generator, [item for term in present for item in term.items])
        self.result.turns += [
            Due(time, Subject(name), "has other rows in force", generator.place) for time in set(turns(terms, zone))
        ]
        return check(records.Account, renewed(node, present[0], terms, zone), generator.place, self._reading)

    def _leave_out(self, name: str, generator: Generator, label: str, problems: Sequence[Problem]) -> None:
        if generator.kind == ROW:
            self._hold(
                name, [p if p.place.column else Problem(p.place, f"{p.message} (for {label})") for p in problems]
            )
            return
        self._withdraw(name)
        words, in_slurm = f"{label} is skipped: {problems[0].message}", self._groups.accounts
        if in_slurm is None or name in in_slurm:
            self.result.left_out[name] = words
        else:  # anyone may make an odd group, and nothing is lost
            self.result.warnings.append(Notice(words, problems[0].place))

    def _hold(self, name: str, problems: Sequence[Problem]) -> None:
        self._withdraw(name)
        self.result.left_out[name] = str(problems[0])
        self.result.bad_cells |= dict.fromkeys(problems)

    def _withdraw(self, name: str) -> None:
        self.result.accounts.pop(name, None)
        self.result.origins.pop(name, None)

    def leave_out_those_without_parent(self) -> None:
        """Keeps the accounts whose parents lead up to a declared account, or to one that may be in Slurm."""
        result = self.result
        known, doubtful = {ROOT, self.settings.rules.free, *self.entries.plain}, set(result.accounts)

        def is_known(parent: str, child: str) -> bool:
            if parent in known or self.settings.ignore.account(parent):
                return True
            is_from_row = result.origins[child].generator.kind == ROW
            return is_from_row and parent not in doubtful and result.may_lack(parent, self.entries.generators)

        def lacking(name: str) -> list[tuple[str, Place]]:
            return [
                (parent, place) for parent, place in parents_of(result.accounts[name]) if not is_known(parent, name)
            ]

        # Most are right under a known account, which is quick to tell.
        doubtful -= {name for name, it in result.accounts.items() if it.parent in known and not it.overrides}
        known |= result.accounts.keys() - doubtful
        while settled := {name for name in doubtful if not lacking(name)}:
            known |= settled
            doubtful -= settled
        for name, (parent, place) in [(name, lacking(name)[0]) for name in sorted(doubtful)]:
            cause = "does not lead up to root" if parent in doubtful else "is not declared"
            generator, label = result.origins[name]
            self._leave_out(name, generator, label, [Problem(place, f"{name}: its parent {parent!r} {cause}")])


def _gives_none(generator: Generator) -> str:
    if generator.kind == GROUP:
        return f"no group that matches {generator.source} gives one"
    if generator.where:
        return f"no row of {generator.source} that where chooses gives one"
    if generator.kind == ROW:
        return f"{generator.source} gives none"
    return f"group {generator.source} gives none"


def _name(generator: Generator, item: Item) -> str:
    name = generator.name.fill(lambda placeholder: item.row[placeholder].text)
    if name is None:
        raise ValueError(f"this cell is empty, but the account's name {generator.name.text!r} needs it")
    return sys.intern(checked_name(name).lower())


def _place_of_name(generator: Generator, item: Item) -> Place:
    cells = [item.row[placeholder] for placeholder in generator.name.names]
    return next((cell for cell in cells if not cell.text), cells[0]).place or generator.place


def _default_members(generator: Generator, items: Sequence[Item]) -> Map:
    names, layer = Seq(), Map(generator.place)
    names += {item.member.lower(): item.member for item in items}.values()
    names.places += [generator.place] * len(names)
    layer.set("groups" if generator.kind == GROUP else "users", names, generator.place)
    return layer
