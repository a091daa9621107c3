"""Groups from the first LDAP server that gives a whole answer."""

import importlib.util
from collections.abc import Collection

from sacctsync.config.group_settings import LdapSource
from sacctsync.errors import SyncError
from sacctsync.groups.reading import SourceError, ask_child
from sacctsync.model.live import Groups


def ask_servers(source: LdapSource, names: Collection[str], discover: bool) -> Groups:
    if not importlib.util.find_spec("ldap"):
        raise SyncError("groups from LDAP need python-ldap: install sacctsync with its ldap extra")
    settings = {key: str(value) for key, value in source if value is not None}
    causes: list[str] = []
    for uri in source.uri:
        question = {"settings": {**settings, "uri": uri}, "names": sorted(names), "discover": discover}
        try:
            answer = ask_child(uri, ["-P", "-m", "sacctsync.groups.ldap.probe"], question, source.timeout)
        except SourceError as error:
            causes.append(str(error))
            continue
        if "error" in answer:
            raise SyncError(answer["error"])
        members = {name: frozenset(users) for name, users in answer["members"].items()}
        fallbacks = (f"{uri} was used, since {cause}" for cause in causes)
        return Groups(members, answer["failures"], (*fallbacks, *answer["warnings"]))
    raise SourceError("; ".join(causes))
