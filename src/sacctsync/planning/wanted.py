"""The state that the files and the groups ask for."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from sacctsync.config.declared import Declarations, declared, values_of
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.config.timing import reason_of
from sacctsync.config.tree import Account, Rows
from sacctsync.errors import Place
from sacctsync.model.fields import On
from sacctsync.model.live import Groups
from sacctsync.model.marks import Purpose
from sacctsync.model.plan import Notice
from sacctsync.model.state import Key, State, Values


class Source(NamedTuple):
    """Why an association is wanted, and where its values come from. Like members share one."""

    why: str
    fields: Declarations
    values: Values
    is_declared: bool = True  # not so for the account that a rule implies


class Closing(NamedTuple):
    reason: str | bool  # False where the files say that it is open
    place: Place | None
    purpose: Purpose = Purpose.CLOSED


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


def make_wanted(site: Site, groups: Groups, clusters: Iterable[str]) -> Wanted:
    settings = site.settings
    members = {group: sorted({user.lower() for user in users}) for group, users in groups.members.items()}
    spellings = {user.lower(): user for users in groups.members.values() for user in users if user != user.lower()}
    required = (settings.require_group,) if settings.require_group else ()
    admitted = frozenset(members.get(required[0], ())) if required else None
    excluded = set(settings.exclude_users)

    sources: dict[Key, Source] = {}
    unreadable, emptied = {}, {}
    warnings = dict.fromkeys(map(Notice, groups.warnings))
    clusters = tuple(clusters)
    for cluster in clusters:
        for name, account in site.tree(cluster).items():
            key = Key(cluster, name)
            why = f"declared at {account.place}" if account.place else "implied: accounts with a share of 1 go under it"
            sources[key] = Source(why, account.fields, values_of(account.fields), bool(account.place))
            needed = (*account.groups, *required) if account.groups or account.users else ()
            if failed := [group for group in needed if group not in members]:
                unreadable[key] = f"group {failed[0]}: {groups.failures.get(failed[0], 'not looked up')}"
            elif empty := [group for group in needed if all(map(settings.ignore.user, members[group]))]:
                emptied[key] = (
                    f"group {empty[0]} exists but has {'only ignored' if members[empty[0]] else 'no'} members"
                )
            for user, rows in _members(account, members).items():
                if not (cause := why_not_admitted(settings, admitted, user)):
                    for partition, source in rows:
                        sources[Key(cluster, name, user, partition)] = source
                elif user in account.users and user not in excluded and not failed:
                    warnings[Notice(f"{user} is {cause}, and is not added to {name}", account.users[user].place)] = None
            spellings |= {user: named.spelling for user, named in account.users.items() if named.spelling != user}

    present = {key.account for key in sources if not key.user}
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
        {name: values_of(fields) for name, fields in site.qos.items()},
    )
    return Wanted(
        clusters, state, sources, spellings, unreadable, emptied, admitted, tuple(warnings), *_closings(site, sources)
    )


def _closings(site: Site, sources: Mapping[Key, Source]) -> tuple[dict[Key, Closing], dict[str, Closing]]:
    suspended = {
        known_as: Closing(reason_of(user.closed), user.place("closed"), Purpose.SUSPENDED)
        for name, user in site.users.items()
        if "closed" in user.model_fields_set
        for known_as in (name, user.renamed_from or name)
    }
    closed = {
        key: Closing(*source.fields["closed"][:2]) for key, source in sources.items() if "closed" in source.fields
    }
    for key in sources if suspended else ():
        if key.user in suspended and not (key in closed and closed[key].reason):
            closed[key] = suspended[key.user]
    return closed, suspended


def user_declarations(site: Site, user: str) -> Declarations:
    """An excluded user is granted nothing, whatever the users file still says."""
    fields = declared(site.users[user], On.USER_RECORD, [])
    if (
        user in site.settings.exclude_users
        and "adminlevel" in fields
        and fields["adminlevel"].value not in {None, "none"}
    ):
        del fields["adminlevel"]
    return fields


def why_not_admitted(settings: Settings, admitted: frozenset[str] | None, user: str) -> str:
    if settings.ignore.user(user):
        return "ignored"
    if user in settings.exclude_users:
        return "in exclude_users"
    return (
        f"not in the required group {settings.require_group}" if admitted is not None and user not in admitted else ""
    )


def _members(account: Account, members: Mapping[str, list[str]]) -> dict[str, list[tuple[str, Source]]]:
    def sourced(why: str, rows: Rows) -> list[tuple[str, Source]]:
        return [(partition, Source(why, fields, values_of(fields))) for partition, fields in rows.items()]

    found: dict[str, list[tuple[str, Source]]] = {}
    for group in reversed(account.groups):  # the first group gives the reason
        found |= dict.fromkeys(members.get(group, ()), sourced(f"in group {group}", account.member_rows))
    plain = sourced("listed under users", account.member_rows)
    for user, named in account.users.items():
        found[user] = plain if named.rows is account.member_rows else sourced("listed under users", named.rows)
    return found


def _declared_defaults(site: Site, clusters: Iterable[str]) -> Iterator[tuple[tuple[str, str], str]]:
    for cluster in clusters:
        for name, user in site.users.items():
            override = user.overrides.get(cluster)
            if account := (override and override.defaultaccount) or user.defaultaccount:
                yield (cluster, name), account
