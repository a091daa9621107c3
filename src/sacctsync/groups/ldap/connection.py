"""A connection to one LDAP server, whose searches give a whole result or fail. Importing this needs python-ldap."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import ldap
from ldap.controls import SimplePagedResultsControl
from ldap.ldapobject import SimpleLDAPObject

from sacctsync.config.group_settings import LdapSource
from sacctsync.config.service_settings import secret_path
from sacctsync.errors import SyncError
from sacctsync.groups.reading import SourceError

# Active Directory refers every search of a whole domain to these partitions, which hold no users or groups.
_SERVICE_PARTITION = re.compile(r"ldaps?://[^/]*/(DC=(Domain|Forest)DnsZones|CN=Configuration),", re.IGNORECASE)
_SECONDS_PER_ADDRESS = 15  # a host name may stand for several servers


class Entry(NamedTuple):
    dn: str
    attributes: dict[str, list[bytes]]  # by name in lower case

    def texts(self, attribute: str) -> list[str]:
        return [value.decode(errors="replace") for value in self.attributes.get(attribute.lower(), ())]


class Connection:
    def __init__(self, source: LdapSource) -> None:
        self._source, self._uri = source, source.uri[0]
        with self._trying("connect"):
            self._link = SimpleLDAPObject(self._uri)

    def open(self) -> None:
        source, password = self._source, _password(self._source)
        self._link.set_option(ldap.OPT_REFERRALS, 0)
        self._link.set_option(ldap.OPT_NETWORK_TIMEOUT, _SECONDS_PER_ADDRESS)
        start_tls = source.tls and self._uri.startswith("ldap://")
        encrypted = start_tls or self._uri.startswith("ldaps://")
        if encrypted:
            self._demand_a_trusted_certificate()
        with self._trying("connect and verify its certificate" if encrypted else "connect"):
            if start_tls:
                self._link.start_tls_s()
            self._link.simple_bind_s(source.bind_dn or "", password)

    def close(self) -> None:
        with suppress(ldap.LDAPError):
            self._link.unbind_ext()

    def search(self, base: str, condition: str, attributes: Sequence[str], subtree: bool = True) -> list[Entry]:
        scope = ldap.SCOPE_SUBTREE if subtree else ldap.SCOPE_BASE
        page = SimplePagedResultsControl(criticality=False, size=self._source.page_size, cookie=b"")
        entries = []
        with self._trying(f"search {base}"):
            while True:
                request = self._link.search_ext(base, scope, condition, list(attributes), serverctrls=[page])
                _, rows, _, controls = self._link.result3(request)
                for dn, content in rows:
                    if dn is not None:
                        entries.append(Entry(dn, {name.lower(): values for name, values in content.items()}))
                    elif not all(_SERVICE_PARTITION.match(unquote(url)) for url in content):
                        raise SourceError(
                            f"it refers a part of {base} to {content[0]!r}, and referrals are not followed: "
                            "narrow user_base and group_base"
                        )
                page.cookie = next((c.cookie for c in controls if c.controlType == page.controlType), b"")
                if not page.cookie:
                    return entries

    def _demand_a_trusted_certificate(self) -> None:
        self._link.set_option(ldap.OPT_X_TLS_REQUIRE_CERT, ldap.OPT_X_TLS_DEMAND)
        if ca_file := self._source.ca_file:
            _read(ca_file, "ca_file")
            self._link.set_option(ldap.OPT_X_TLS_CACERTFILE, str(ca_file))
        else:  # a connection with TLS options of its own inherits nothing from ldap.conf
            for option in (ldap.OPT_X_TLS_CACERTFILE, ldap.OPT_X_TLS_CACERTDIR):
                if path := ldap.get_option(option):
                    self._link.set_option(option, path)
        try:
            self._link.set_option(ldap.OPT_X_TLS_NEWCTX, 0)
        except ValueError:
            raise SyncError(f"cannot load the certificates to trust from {ca_file or 'ldap.conf'}") from None

    @contextmanager
    def _trying(self, action: str) -> Iterator[None]:
        try:
            yield
        except ldap.LDAPError as error:
            details = error.args[0] if error.args and isinstance(error.args[0], dict) else {"desc": str(error)}
            words = " ".join(": ".join(str(details[key]) for key in ("desc", "info") if details.get(key)).split())
            if isinstance(error, ldap.INVALID_CREDENTIALS):
                action = f"bind as {self._source.bind_dn}"
            elif isinstance(error, ldap.SIZELIMIT_EXCEEDED | ldap.ADMINLIMIT_EXCEEDED):
                words += "; the result was cut short, so lift the server's limit on paged searches, or lower page_size"
            raise SourceError(f"cannot {action}: {words}") from None


def _password(source: LdapSource) -> bytes:
    path = secret_path("password", source.password_file, source.password_credential)
    if path is None:
        return b""
    if not (password := _read(path, "the LDAP password").rstrip(b"\r\n")):
        # A server may take an empty password for an anonymous bind, and then show fewer members.
        raise SyncError(f"the LDAP password in {path} is empty")
    return password


def _read(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SyncError(f"cannot read {what} from {path}: {error.strerror}") from None
