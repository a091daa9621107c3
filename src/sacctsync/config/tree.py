"""One cluster's accounts, with overrides and the four rules applied."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from sacctsync.config import records
from sacctsync.config.allocation import Allocation
from sacctsync.config.declared import Declarations, Declared, declared
from sacctsync.config.prices import PriceList
from sacctsync.config.resolve_allocation import resolve_allocation, rival_limits
from sacctsync.config.rules import Implied
from sacctsync.config.settings import Rules, Settings
from sacctsync.config.templates import without
from sacctsync.config.timing import Now, closing, with_temporary
from sacctsync.config.users_file import UsersFile
from sacctsync.errors import Place, Problem
from sacctsync.model.fields import On
from sacctsync.model.money import MONEY
from sacctsync.model.names import ROOT, nearest
from sacctsync.model.overlays import NOTHING

OTHER_CLUSTERS = "*"  # stands for any cluster that the files do not name
MAX_TREE_DEPTH = 100
_MEMBER_KEYS = ("groups", "users", "users_file")

# A member's associations: partition ("" for none) to its fields.
Rows = Mapping[str, Declarations]
_PLAIN_ROWS: Rows = {"": {}}


class NamedMember(NamedTuple):
    spelling: str
    place: Place
    rows: Rows


class Account(NamedTuple):
    place: Place | None  # None: no file declares it, but a rule needs it
    fields: Declarations  # with "parent", except for root; and "closed", "from" and "until" where they are given
    groups: tuple[str, ...] = ()
    groups_place: Place | None = None
    users: Mapping[str, NamedMember] = NOTHING
    member_rows: Rows = _PLAIN_ROWS
    owns_members: bool = True
    temporary: Sequence[records.Temporary] = ()
    allocation: Allocation | None = None
    member_allocations: Mapping[str, Allocation | None] = NOTHING  # by user; "" is for the others
    renamed_from: tuple[str, ...] = ()
    prices: PriceList | None = None  # its own, or that of the nearest account above it
    prices_place: Place | None = None
    contact: tuple[str, ...] = ()
    contact_place: Place | None = None
    users_file: UsersFile | None = None

    @property
    def parent(self) -> str | None:
        return self.fields["parent"].value if "parent" in self.fields else None

    def allocation_of(self, user: str) -> Allocation | None:
        return self.member_allocations.get(user, self.member_allocations.get(""))

    @property
    def rows_with_values(self) -> list[tuple[str, Rows]]:
        """Of each member who has some of their own, and under "" those of all others, if they have any."""
        found = [] if self.member_rows is _PLAIN_ROWS else [("", self.member_rows)]
        for user, named in self.users.items():
            if named.rows is not self.member_rows:
                found.append((user, named.rows))
        return found

    def rows_of(self, user: str) -> Rows:
        return self.users[user].rows if user in self.users else self.member_rows


Tree = Mapping[str, Account]  # parents before their children


def resolve(
    accounts: Mapping[str, records.Account],
    places: Mapping[str, Place],
    cluster: str,
    settings: Settings,
    now: Now,
    may_be_generated: Callable[[str], bool],
) -> tuple[Tree, list[Problem]]:
    problems: list[Problem] = []
    tree, implied = {}, Implied(settings.rules)
    for name, record in accounts.items():
        if record.clusters and cluster not in record.clusters:
            continue
        tree[name] = _account(name, record, places[name], cluster, now, problems, implied)
    free = settings.rules.free
    needed = any(account.parent == free for account in tree.values())
    if needed and free not in accounts and free != ROOT and not settings.ignore.account(free):
        tree[free] = Account(None, implied.complete(free, {}))

    possible_parents = {*accounts, ROOT}
    for name, account in tree.items():
        parent = account.parent
        if parent is None or parent == ROOT or parent in tree or settings.ignore.account(parent):
            continue
        if parent in accounts:
            cause = f"exists only on {', '.join(accounts[parent].clusters)}; give {name} the same 'clusters'"
        elif may_be_generated(parent):
            continue
        else:
            cause = f"is not declared{nearest(parent, possible_parents, other_than=name)}"
        problems.append(Problem(_parent_place(account), f"{name}: its parent {parent!r} {cause}"))
    ordered = _parents_first(tree, problems)
    _add_prices(ordered, accounts, cluster, settings)
    return ordered, [*problems, *_money_without_prices(ordered), *_wrong_renames(ordered, accounts, settings)]


def _add_prices(
    tree: dict[str, Account], accounts: Mapping[str, records.Account], cluster: str, settings: Settings
) -> None:
    if not settings.prices:
        return
    for name, account in tree.items():
        layers = (accounts[name].overrides.get(cluster), accounts[name]) if name in accounts else ()
        above = tree.get(account.parent or "", account)
        prices, place, allocation = above.prices, above.prices_place, account.allocation
        if own := next((layer for layer in layers if layer and layer.prices), None):
            prices, place = settings.price_lists[own.prices], own.place("prices")
        allocation, of_members = _in_currency(allocation, settings), account.member_allocations
        if of_members:
            of_members = {user: _in_currency(it, settings) for user, it in of_members.items()}
        if prices or of_members or allocation is not account.allocation:
            tree[name] = account._replace(
                prices=prices, prices_place=place, allocation=allocation, member_allocations=of_members
            )


def _in_currency(allocation: Allocation | None, settings: Settings) -> Allocation | None:
    return replace(allocation, currency=settings.currency) if allocation and MONEY in allocation.tres else allocation


def _wrong_renames(tree: Tree, accounts: Mapping[str, records.Account], settings: Settings) -> Iterator[Problem]:
    successors: dict[str, str] = {}
    for name, account in tree.items():
        for old in account.renamed_from:
            place = accounts[name].place("renamed_from")
            if old in tree or old == ROOT or settings.ignore.account(old):
                yield Problem(place, f"renamed_from: {old} is still declared or is ignored, so it cannot be closed")
            elif successors.setdefault(old, name) != name:
                yield Problem(place, f"renamed_from: {old} is also the earlier name of {successors[old]}")


def _money_without_prices(tree: Tree) -> Iterator[Problem]:
    """It would never run out. An amount from an export holds only its account, as use that is unknown."""
    above_a_list: set[str | None] = set()
    for name, account in reversed([*tree.items()]):
        if account.prices or name in above_a_list:
            above_a_list.add(account.parent)
        if account.prices:
            continue
        # A member's jobs in the accounts below do not count, so the prices of those are no help.
        for allocation in (None if name in above_a_list else account.allocation, *account.member_allocations.values()):
            if allocation and (place := allocation.places.get(MONEY)) and not place.column:
                advice = f"add 'prices' to {name} or an account above it"
                yield Problem(place, f"allocation: money needs a price list; {advice}")


def own_problems(name: str, record: records.Account, rules: Rules, now: Now) -> list[Problem]:
    """What is wrong with one account, whatever the others are."""
    problems: list[Problem] = []
    for cluster in (OTHER_CLUSTERS, *record.overrides):
        _account(name, record, record.place(), cluster, now, problems, Implied(rules))
    return problems


def _account(
    name: str, record: records.Account, place: Place, cluster: str, now: Now, problems: list[Problem], implied: Implied
) -> Account:
    override = record.overrides.get(cluster)
    layers = [record, override] if override else [record]
    effective = _overridden(record, override) if override else record

    fields = _fields(name, record, override, f"override for {cluster}", now, problems)
    hours, allocation = effective.allocation, None
    if hours and hours.closes_outside_its_dates and not ("closed" in fields and fields["closed"].value):
        fields["closed"] = closing([hours], now, problems)["closed"]
    if hours and not hours.is_all_unlimited:
        allocation = resolve_allocation(hours, effective.place("allocation"), layers, now.zone, problems)
    if allocation and ("grptresmins" in fields or effective.temporary):
        problems += rival_limits(allocation, layers, fields)
    if override and override.allocation and override.allocation.pooled:
        cure = "pooled: a pool is for all clusters; move it out of this override"
        problems.append(Problem(override.allocation.place("pooled"), cure))
    completed = implied.complete(name, fields)
    if effective.temporary:  # after the rules, so that a temporary share moves no account
        completed = with_temporary(completed, effective.temporary, On.ASSOCIATION, now, problems)

    member_rows = _rows(effective.members, None, now, problems)
    return Account(
        place,
        completed,
        effective.groups,
        effective.place("groups") if effective.groups else None,
        _named_members(effective, member_rows, now, problems),
        member_rows,
        owns_members=name != ROOT or not effective.model_fields_set.isdisjoint(_MEMBER_KEYS),
        temporary=effective.temporary,
        allocation=allocation,
        member_allocations=_member_allocations(layers, effective.members, effective.users, now, problems),
        renamed_from=record.renamed_from,
        contact=effective.contact,
        contact_place=effective.place("contact") if effective.contact else None,
        users_file=effective.users_file,
    )


def _overridden(record: records.Account, override: records.Override) -> records.Account:
    """The record with the override's keys, and their places, instead of its own."""
    values = {key: getattr(override, key) for key in override.model_fields_set - {"written"}}
    written = without(record.written)
    for key in values.keys() & override.written.keys():
        written.set(key, override.written[key], override.place(key))
    return record.model_copy(update={**values, "written": written})


def _fields(
    name: str, record: records.Account, override: records.Override | None, note: str, now: Now, problems: list[Problem]
) -> dict[str, Declared]:
    """`note` is for those of the override."""
    fields = declared(record, On.ASSOCIATION, problems)
    if override:
        fields |= declared(override, On.ASSOCIATION, problems, note)
    fields |= closing([record, override], now, problems)
    if override and override.parent:
        fields["parent"] = Declared(override.parent, override.place("parent"), note)
    elif record.parent:
        fields["parent"] = Declared(record.parent, record.place("parent"))
    if name == ROOT and "parent" in fields:
        problems.append(Problem(fields.pop("parent").place or record.place(), "root has no parent"))
    return fields


def _named_members(
    record: records.Override, rows: Rows, now: Now, problems: list[Problem]
) -> Mapping[str, NamedMember]:
    """`rows` are for those who have no values of their own."""
    members, written = {}, record.written.get("users")
    for user, own in record.users.items():
        own_rows = _rows(record.members, own, now, problems) if own else rows
        members[user] = NamedMember(written.spelling(user), written.places[user], own_rows)
    if record.users_file:
        names = record.users_file.names
        for user in names:
            members.setdefault(user, NamedMember(names.spelling(user), names.places[user], rows))
    return members or NOTHING


def _member_allocations(
    account: Sequence[records.Override],
    everyone: records.Member | None,
    users: Mapping[str, records.Member | None],
    now: Now,
    problems: list[Problem],
) -> Mapping[str, Allocation | None]:
    """A person's own replaces that of `members`. Their dates, or else the account's, are its defaults."""
    if not everyone and not any(users.values()):
        return NOTHING
    found: dict[str, Allocation | None] = {}
    for user, own in (("", everyone), *users.items()):
        if own is None or own.allocation is None:
            continue
        found[user] = None
        if not own.allocation.is_all_unlimited:
            layers: list[records.Dated] = [*account, *filter(None, [everyone, own])]
            found[user] = resolve_allocation(own.allocation, own.place("allocation"), layers, now.zone, problems)
        if allocation := found[user]:
            problems += rival_limits(allocation, [own], declared(own, On.ASSOCIATION, []))
    return found


def _rows(everyone: records.Member | None, own: records.Member | None, now: Now, problems: list[Problem]) -> Rows:
    if everyone is None and own is None:
        return _PLAIN_ROWS
    shared = declared(everyone, On.ASSOCIATION, problems, "members")
    personal = declared(own, On.ASSOCIATION, problems)
    partitions = (own and own.partitions) or (everyone and everyone.partitions) or {records.ANY_PARTITION: None}

    def timed(fields: Declarations, member: records.Member | None) -> Declarations:
        return with_temporary(fields, member.temporary if member else (), On.ASSOCIATION, now, problems)

    rows = {}
    for partition, limits in partitions.items():
        narrow = declared(limits, On.ASSOCIATION, problems, f"partition {partition}")
        # What is written for one person wins over what is written for all.
        of_all, of_one = (shared, personal | narrow) if own and own.partitions else (shared | narrow, personal)
        fields = timed({**timed(of_all, everyone), **of_one}, own)
        rows["" if partition == records.ANY_PARTITION else partition] = {
            **fields,
            **closing([everyone, own], now, problems),
        }
    return rows


def _parent_place(account: Account) -> Place:
    return account.fields["parent"].place or account.place or Place("")


def _parents_first(tree: Tree, problems: list[Problem]) -> dict[str, Account]:
    """The accounts in depth-first order, by name. Reports those that no path from the top reaches."""
    children: dict[str | None, list[str]] = {}
    for name in sorted(tree, reverse=True):
        parent = tree[name].parent
        children.setdefault(parent if parent in tree else None, []).append(name)
    ordered: dict[str, Account] = {}
    waiting = [(name, 1) for name in children.get(None, [])]
    while waiting:
        name, depth = waiting.pop()
        ordered[name] = tree[name]
        if depth == MAX_TREE_DEPTH + 1:
            problems.append(Problem(_parent_place(tree[name]), f"{name} is more than {MAX_TREE_DEPTH} levels deep"))
        if name in children:
            waiting += [(child, depth + 1) for child in children[name]]

    visited = set(ordered)
    for start in sorted(tree.keys() - visited):
        path, name = [], start
        while name not in visited:
            visited.add(name)
            path.append(name)
            name = str(tree[name].parent)
        if name in path:
            cycle = path[path.index(name) :]
            rules = "".join(
                f" ({n}: {tree[n].fields['parent'].note})" for n in cycle if not tree[n].fields["parent"].place
            )
            problems.append(
                Problem(_parent_place(tree[name]), f"a cycle of parents: {' -> '.join([*cycle, name])}{rules}")
            )
    return ordered


def by_rule(tree: Tree, name: str, inherited: str) -> tuple[Declared, str]:
    """An account's maxwall or maxnodes under the rules, and the account that it comes from."""
    while True:
        account = tree[name]
        own = account.fields.get(inherited, Declared(None, None))
        if own.place or account.parent == ROOT or account.parent not in tree:
            return own, name
        name = str(account.parent)
