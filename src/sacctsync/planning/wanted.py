"""The state that the files and the groups ask for."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sacctsync.config.declared import Declarations, declared, lasting_values, values_of
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.config.timing import reason_of
from sacctsync.config.tree import Account, Rows
from sacctsync.errors import Place
from sacctsync.model.delegation import Delegation
from sacctsync.model.fields import ASSOCIATION_FIELDS, On
from sacctsync.model.live import Groups
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Notice
from sacctsync.model.state import Key, State, Values, once_per_record
from sacctsync.objects.users.plan import user_declarations
from sacctsync.objects.values import as_stored


class Source(NamedTuple):
    """Why an association is wanted, and where its values come from. Like members share one."""

    why: str
    fields: Declarations
    values: Values  # the lasting ones, without those of `temporary` items
    stored: Values  # what Slurm would show of just these
    has_temporary: bool
    is_declared: bool  # not so for the account that a rule implies

    @classmethod
    def of(cls, why: str, fields: Declarations, *, is_declared: bool = True) -> "Source":
        values, has_temporary = lasting_values(fields), any(item.temporary for item in fields.values())
        return cls(why, fields, values, as_stored(values, ASSOCIATION_FIELDS), has_temporary, is_declared)


MemberSources = list[tuple[str, Source]]  # each with its partition


class Closing(NamedTuple):
    reason: str | bool  # False where the files say that it is open
    place: Place | None
    kind: Kind = Kind.CLOSED


@dataclass(frozen=True)
class Wanted:
    clusters: tuple[str, ...]
    state: State
    sources: Mapping[Key, Source]
    spellings: Mapping[str, str]  # of users, where that is not lower case
    # By account: why its member list cannot be trusted.
    unreadable: Mapping[Key, str]
    emptied: Mapping[Key, str]
    admitted: frozenset[str] | None  # the members of require_group, if that is set
    warnings: tuple[Notice, ...]
    closed: Mapping[Key, Closing]  # for each wanted association of which the files say whether it is closed
    suspended: Mapping[str, Closing]  # the same for users
    set_aside: frozenset[str] = frozenset()  # accounts that stay as they are in this run
    renaming: frozenset[str] = frozenset()  # both names of the users who are set aside for a rename
    unrenamed: frozenset[str] = frozenset()  # the old names that Slurm still has
    admission_failure: str = ""  # why the members of require_group are unknown
    delegation: Delegation = field(default_factory=Delegation)  # it takes the live state to tell


def make_wanted(site: Site, groups: Groups, clusters: Iterable[str]) -> Wanted:
    settings = site.settings
    members = {group: sorted({user.lower() for user in users}) for group, users in groups.members.items()}
    spellings = {user.lower(): user for users in groups.members.values() for user in users if user != user.lower()}
    required = (settings.require_group,) if settings.require_group else ()
    admitted = frozenset(members.get(required[0], ())) if required else None
    excluded = set(settings.exclude_users)

    sources: dict[Key, Source] = {}
    unreadable, emptied = {}, {}
    warnings = dict.fromkeys([*map(Notice, groups.warnings), *site.generated.warnings])
    clusters, shared = tuple(clusters), _SharedSources()
    for cluster in clusters:
        for name, account in site.tree(cluster).items():
            key = Key(cluster, name)
            sources[key] = shared.of_account(account.place, name in site.generated.origins, account.fields)
            unfinished = _unfinished_file(account, groups)
            needed = (*account.groups, *required) if account.groups or account.users else ()
            if failed := [group for group in needed if group not in members]:
                unreadable[key] = _why_unread(groups, failed[0])
            elif unfinished:
                unreadable[key] = f"{unfinished} is still being written"
            elif empty := [group for group in needed if all(map(settings.ignore.user, members[group]))]:
                emptied[key] = (
                    f"group {empty[0]} exists but has {'only ignored' if members[empty[0]] else 'no'} members"
                )
            elif account.users_file and account.users_file.is_blank:
                emptied[key] = f"{account.users_file.path} is empty; if that is meant, leave a comment in it"
            for user, rows in _members(account, members, shared, unfinished).items():
                if not (cause := why_not_admitted(settings, admitted, user)):
                    for partition, source in rows:
                        sources[Key(cluster, name, user, partition)] = source
                elif user in account.users and user not in excluded and not failed:
                    warnings[Notice(f"{user} is {cause}, and is not added to {name}", account.users[user].place)] = None
            spellings |= {user: named.spelling for user, named in account.users.items() if named.spelling != user}

    present = set[str]().union(*map(site.tree, clusters))
    records = {name: record for name, record in site.accounts.items() if name in present}
    state = State(
        {key: source.values for key, source in sources.items()},
        dict(_declared_defaults(site, clusters)),
        {name: values_of(declared(record, On.ACCOUNT_RECORD, [])) for name, record in records.items()},
        {name: values_of(user_declarations(site, name)) for name in site.users},
        {
            name: frozenset(record.coordinators) - excluded
            for name, record in records.items()
            if "coordinators" in record.model_fields_set
        },
        {name: lasting_values(fields) for name, fields in site.qos.items()},
    )
    closings = _closings(site, sources)
    wanted = Wanted(clusters, state, sources, spellings, unreadable, emptied, admitted, tuple(warnings), *closings)
    if required and required[0] not in members:
        return replace(wanted, admission_failure=_why_unread(groups, required[0]))
    return wanted


def _unfinished_file(account: Account, groups: Groups) -> str:
    if account.users_file and str(account.users_file.path) in groups.unfinished:
        return str(account.users_file.path)
    return ""


def _why_unread(groups: Groups, group: str) -> str:
    return f"group {group}: {groups.failures.get(group, 'not looked up')}"


def _closings(site: Site, sources: Mapping[Key, Source]) -> tuple[dict[Key, Closing], dict[str, Closing]]:
    suspended = {
        known_as: Closing(reason_of(user.closed), user.place("closed"), Kind.SUSPENDED)
        for name, user in site.users.items()
        if "closed" in user.model_fields_set
        for known_as in (name, user.renamed_from or name)
    }
    closed = {
        key: Closing(*source.fields["closed"][:2]) for key, source in sources.items() if "closed" in source.fields
    }
    if suspended:
        for key in sources:
            if key.user in suspended and not (key in closed and closed[key].reason):
                closed[key] = suspended[key.user]
    return closed, suspended


def why_not_admitted(settings: Settings, admitted: frozenset[str] | None, user: str) -> str:
    if settings.ignore.user(user):
        return "ignored"
    if user in settings.exclude_users:
        return "in exclude_users"
    return (
        f"not in the required group {settings.require_group}" if admitted is not None and user not in admitted else ""
    )


class _SharedSources:
    """Like accounts and like members get the same object, so that later stages work on it once."""

    def __init__(self) -> None:
        self.of_account = once_per_record(_source_of_account)
        self._of_members: dict[tuple[str, int], MemberSources] = {}  # the site's trees keep those ids in use

    def of_members(self, why: str, rows: Rows) -> MemberSources:
        if (why, id(rows)) not in self._of_members:
            self._of_members[why, id(rows)] = [(name, Source.of(why, fields)) for name, fields in rows.items()]
        return self._of_members[why, id(rows)]


def _source_of_account(place: Place | None, is_generated: bool, fields: Declarations) -> Source:
    if place is None:
        return Source.of("implied: accounts with a share of 1 go under it", fields, is_declared=False)
    return Source.of(f"{'generated by' if is_generated else 'declared at'} {place}", fields)


def _members(
    account: Account, members: Mapping[str, list[str]], shared: _SharedSources, unfinished: str
) -> dict[str, MemberSources]:
    """Without those of a file that is `unfinished`, since its last name may be cut."""
    found: dict[str, MemberSources] = {}
    for group in reversed(account.groups):  # the first group gives the reason
        found |= dict.fromkeys(members.get(group, ()), shared.of_members(f"in group {group}", account.member_rows))
    users_file = account.users_file and str(account.users_file.path)
    for user, (_, place, rows) in account.users.items():
        if place.file == unfinished:
            continue
        why = "listed under users"
        if rows is account.member_rows and (place.column or place.file == users_file):
            why = f"listed in {place.file}"
        found[user] = shared.of_members(why, rows)
    return found


def _declared_defaults(site: Site, clusters: Iterable[str]) -> Iterator[tuple[tuple[str, str], str]]:
    for cluster in clusters:
        for name, user in site.users.items():
            override = user.overrides.get(cluster)
            if account := (override and override.defaultaccount) or user.defaultaccount:
                yield (cluster, name), account
