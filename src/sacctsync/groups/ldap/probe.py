"""Asks one LDAP server, as a process of its own: a question as JSON on standard input, the groups on standard output.

Only this process reads the password and imports python-ldap. One search lists the groups, one the users, and one for
each level of nesting gets the members of the groups needed.
"""

import json
import re
import signal
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from os.path import commonprefix
from typing import Any, NamedTuple

import ldap
from ldap.dn import str2dn
from ldap.filter import escape_filter_chars

from sacctsync.config.group_settings import LdapSource
from sacctsync.errors import SyncError
from sacctsync.groups.ldap.connection import Connection, Entry
from sacctsync.groups.reading import GroupError, SourceError, collect, matching
from sacctsync.model.live import Groups

Dn = tuple[frozenset[tuple[str, str]], ...]  # equal for all spellings of one name

_POSIX_GROUPS = (
    "(|(objectClass=posixGroup)(objectClass=groupOfNames)(objectClass=groupOfUniqueNames)(objectClass=groupOfMembers))"
)
_AD_GROUPS, _AD_USERS = "(objectClass=group)", "(objectClass=user)(!(objectClass=computer))"
_GROUPS_PER_SEARCH = 200
_RANGE = re.compile(r"member;range=([0-9]+)-([0-9]+|\*)")
_UNIQUE_ID = re.compile(r"#'[01]*'B$")  # may follow the name in uniqueMember


class _Listed(NamedTuple):
    logins: list[str]
    entries: dict[Dn, str]  # to the name as written


class Directory:
    def __init__(
        self, source: LdapSource, connection: Connection, names: Collection[str], patterns: Collection[str]
    ) -> None:
        self._source, self._connection = source, connection
        self._group_base, self._user_base = source.group_base or source.base, source.user_base or source.base
        self._is_group = _AD_GROUPS if source.active_directory else _POSIX_GROUPS
        self._name_attribute = source.group_attribute or ("sAMAccountName" if source.active_directory else "cn")
        self.place = f"LDAP under {self._group_base}"
        self.warnings: list[str] = []
        self.names: dict[str, list[Dn]] = {}
        self._groups: dict[Dn, Entry] = {}
        self._listed: dict[Dn, _Listed] = {}
        self._unreadable: dict[Dn, str] = {}
        self._users: dict[Dn, str] = {}
        self._by_primary_group: dict[tuple[str, str], list[str]] = defaultdict(list)

        self._list_groups(names)
        found = [matching(self.names, [pattern]) for pattern in patterns]
        needed = {dn for name in (self.names.keys() & names).union(*found) for dn in self.names[name]}
        for alike in found:
            if len(alike) > _GROUPS_PER_SEARCH:
                self._search_members(_by_wildcard(self._name_attribute, alike), needed)
        self._read_members(needed)
        if source.primary_groups or source.user_filter or any(listed.entries for listed in self._listed.values()):
            self._list_users()
        self._admitted = {login.lower() for login in self._users.values()}

    def members(self, group: str) -> Iterator[str]:
        if len(self.names[group]) > 1:
            both = " and ".join(sorted(repr(self._groups[dn].dn) for dn in self.names[group]))
            raise GroupError(f"the name is shared by {both}: narrow group_base")
        unknown = set()
        for dn in self._with_nested(self.names[group][0]):
            logins, entries = self._listed[dn]
            yield from (login for login in logins if not self._source.user_filter or login.lower() in self._admitted)
            yield from (self._users[entry] for entry in entries if entry in self._users)
            if self._source.primary_groups:
                for number in _group_numbers(self._groups[dn]):
                    yield from self._by_primary_group[number]
            unknown |= {text for e, text in entries.items() if e not in self._users and e not in self._groups}
        if unknown and not self._source.user_filter:  # with a filter, these are the ones it is meant to leave out
            self.warnings.append(
                f"group {group}: members that are no user or group within the search bases are skipped: "
                f"{min(unknown)!r}" + (f" and {len(unknown) - 1} more" if len(unknown) > 1 else "")
            )

    def _with_nested(self, top: Dn) -> set[Dn]:
        seen, waiting = {top}, [top]
        while waiting:
            if (dn := waiting.pop()) in self._unreadable:
                raise GroupError(f"the members of {self._groups[dn].dn!r} {self._unreadable[dn]}")
            inner = self._inner_groups(dn) - seen
            seen |= inner
            waiting += inner
        return seen

    def _inner_groups(self, dn: Dn) -> set[Dn]:
        return self._listed[dn].entries.keys() & self._groups.keys() if self._source.nested else set()

    def _list_groups(self, asked: Collection[str]) -> None:
        attribute = self._name_attribute
        by_name: dict[str, list[Dn]] = defaultdict(list)
        spellings = {}
        for entry in self._connection.search(self._group_base, self._is_group, [attribute, "gidNumber", "objectSid"]):
            self._groups[dn := _dn(entry.dn)] = entry
            for name in entry.texts(attribute):
                by_name[name.lower()].append(dn)
                spellings[name.lower()] = name
        # A directory matches names in any letter case.
        spellings |= {name.lower(): name for name in asked}
        self.names = {name: by_name[name.lower()] for name in (*spellings.values(), *asked) if name.lower() in by_name}

    def _read_members(self, level: set[Dn]) -> None:
        while level:
            unread = level - self._listed.keys() - self._unreadable.keys()
            conditions = sorted({_by_own_name(self._groups[dn].dn) for dn in unread})
            self._unreadable |= dict.fromkeys(unread, "were not returned")
            for start in range(0, len(conditions), _GROUPS_PER_SEARCH):
                self._search_members(f"(|{''.join(conditions[start : start + _GROUPS_PER_SEARCH])})", unread)
            inner = {inner for dn in level & self._listed.keys() for inner in self._inner_groups(dn)}
            level = inner - self._listed.keys() - self._unreadable.keys()

    def _search_members(self, condition: str, needed: set[Dn]) -> None:
        attributes = ["memberUid", "member", "uniqueMember"]
        for entry in self._connection.search(self._group_base, f"(&{self._is_group}{condition})", attributes):
            if (dn := _dn(entry.dn)) in needed:
                self._note_members(dn, entry)

    def _note_members(self, dn: Dn, entry: Entry) -> None:
        try:
            texts = [*self._all_ranges(entry), *(_UNIQUE_ID.sub("", text) for text in entry.texts("uniqueMember"))]
        except GroupError as error:
            self._unreadable[dn] = str(error)
        else:
            # An empty name is how a groupOfNames, which must have a member, is left empty.
            self._listed[dn] = _Listed(entry.texts("memberUid"), {_dn(text): text for text in texts if text})
            self._unreadable.pop(dn, None)

    def _all_ranges(self, entry: Entry) -> list[str]:
        """Active Directory gives a long `member` in pieces: member;range=0-1499, and so on to member;range=3000-*."""
        if not any(map(_RANGE.fullmatch, entry.attributes)):
            return entry.texts("member")
        members: list[str] = []
        pieces = [entry]
        while True:
            ranges = ((piece, _RANGE.fullmatch(name)) for piece in pieces for name in piece.attributes)
            piece, match = next(((p, m) for p, m in ranges if m and int(m[1]) == len(members)), (entry, None))
            if match:
                members += piece.texts(match[0])
                if match[2] == "*":
                    return members
            if not match or len(members) != int(match[2]) + 1:
                raise GroupError(f"were cut short after {len(members)}")
            rest = f"member;range={len(members)}-*"
            pieces = self._connection.search(entry.dn, self._is_group, [rest], subtree=False)

    def _list_users(self) -> None:
        source = self._source
        attribute = source.user_attribute or ("sAMAccountName" if source.active_directory else "uid")
        is_user = _AD_USERS if source.active_directory else ""
        condition = f"(&({attribute}=*){is_user}{source.user_filter or ''})"
        for entry in self._connection.search(self._user_base, condition, [attribute, "gidNumber", "primaryGroupID"]):
            if (dn := _dn(entry.dn)) in self._groups:
                continue
            if not (logins := entry.texts(attribute)):
                raise SourceError(f"it does not let {attribute} of {entry.dn!r} be read")
            # Of several login names, the one that names the entry is the person's own.
            login = next((name for name in logins if (attribute.lower(), name.lower()) in dn[0]), logins[0])
            self._users[dn] = login
            for kind in ("gidNumber", "primaryGroupID"):
                for number in entry.texts(kind):
                    self._by_primary_group[kind, number].append(login)
        if not self._users:  # a server answers like this when the right to read them was withdrawn
            raise SourceError(
                f"it shows no users under {self._user_base}: check user_base, user_filter and the right to read them"
            )


def _group_numbers(group: Entry) -> Iterator[tuple[str, str]]:
    """The values by which a user's entry names this group as its primary one."""
    yield from (("gidNumber", number) for number in group.texts("gidNumber"))
    for sid in group.attributes.get("objectsid", ()):
        yield "primaryGroupID", str(int.from_bytes(sid[-4:], "little"))


def _dn(text: str) -> Dn:
    try:
        parts = str2dn(text)
    except (ldap.DECODING_ERROR, ValueError):
        parts = [[("", text, 0)]]  # matches only itself
    return tuple(frozenset((key.lower(), " ".join(value.lower().split())) for key, value, _ in part) for part in parts)


def _by_own_name(dn: str) -> str:
    """A filter that finds this entry. Not every server can match a whole distinguished name."""
    attribute, value, _ = str2dn(dn)[0][0]
    return f"({attribute}={escape_filter_chars(value)})"


def _by_wildcard(attribute: str, names: Collection[str]) -> str:
    """A filter for all these groups, by the start that their names share, or else by the end."""
    lowered = [name.lower() for name in names]
    start = commonprefix(lowered)  # noqa: RUF071
    end = "" if start else commonprefix([name[::-1] for name in lowered])[::-1]  # noqa: RUF071
    return f"({attribute}={escape_filter_chars(start)}*{escape_filter_chars(end)})"


def probe(settings: dict[str, Any], names: list[str], patterns: list[str]) -> Groups:
    source = LdapSource(**settings)
    with closing(Connection(source)) as connection:
        connection.open()
        return collect(Directory(source, connection, set(names), patterns), names, patterns)


def main() -> None:
    signal.alarm(int(sys.argv[1]))  # ends this process even if its parent is killed before the time limit
    try:
        answer = vars(probe(**json.load(sys.stdin)))
    except SourceError as error:
        sys.exit(str(error))
    except SyncError as error:
        answer = {"error": str(error)}
    sys.stdout.write("\n" + json.dumps(answer, default=sorted))


if __name__ == "__main__":
    main()
