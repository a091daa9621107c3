"""The `groups` setting: where the members of groups come from."""

import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sacctsync.config.base import Count, FilePath, Model, Texts, TimeLimit
from sacctsync.config.document import Map
from sacctsync.model import kinds


def _page_size(entries: int) -> int:
    if not entries:
        raise ValueError("a page holds at least one entry")
    return entries


def _port(number: int) -> int:
    if not 0 < number < 2**16:
        raise ValueError("a port is between 1 and 65535")
    return number


def _servers(uris: tuple[str, ...]) -> tuple[str, ...]:
    # The value is not repeated: someone may have put a password in it.
    if not uris or not all(re.fullmatch(r"(ldaps?://[\w.:\[\]-]+|ldapi://[\w.%-]*)/?", uri, re.ASCII) for uri in uris):
        raise ValueError("expected ldap://HOST[:PORT], ldaps://HOST[:PORT] or ldapi://SOCKET, with nothing after it")
    return uris


def _shaped(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not (text.isprintable() and re.fullmatch(pattern, text)):
            raise ValueError(f"{text!r} is not {example}")
        return text

    return AfterValidator(check)


_Dn = Annotated[str, _shaped(r".+=.+", "a distinguished name such as dc=example,dc=org")]
_BindName = Annotated[str, _shaped(r".+", "a name to bind as")]
_Filter = Annotated[str, _shaped(r"\(.+\)", "a filter in parentheses, such as (objectClass=posixAccount)")]
_Attribute = Annotated[str, _shaped(r"[A-Za-z][A-Za-z0-9-]*", "the name of an attribute, such as uid")]
_Ports = Annotated[tuple[Annotated[Count, AfterValidator(_port)], ...], BeforeValidator(kinds.listed)]
_Credential = Annotated[str, _shaped(r"[^/]+", "the name of a systemd credential; a path goes in password_file")]


class NssSource(Model):
    """The system's name service, whatever is behind it."""

    source: Literal["nss"] = Field("nss", description="Ask the system's name service, as `id` and `getent` do.")
    timeout: TimeLimit = Field(300, description="The time limit for all look-ups of one run together.")
    ldap_ports: _Ports = Field(
        (389, 636, 3268, 3269),
        description="The ports of sssd's directory. No one leaves a group of sssd's unless one of them answers.",
    )


class FileSource(Model):
    """A file in the format of /etc/group."""

    source: Literal["file"] = Field("file", description="Read a file in the format of /etc/group.")
    path: FilePath = Field(description="The file, with lines like `physics:x:5001:alice,bob`.")


class LdapSource(Model):
    """An LDAP directory or Active Directory."""

    source: Literal["ldap"] = Field("ldap", description="Ask an LDAP directory. Needs the extra `ldap`.")
    uri: Annotated[Texts, AfterValidator(_servers)] = Field(description="The server, or replicas to try in order.")
    base: _Dn = Field(description="The subtree that holds the users and the groups.")
    user_base: _Dn | None = Field(None, description="The subtree that holds the users. Default: `base`.")
    group_base: _Dn | None = Field(None, description="The subtree that holds the groups. Default: `base`.")
    bind_dn: _BindName | None = Field(None, description="Whom to bind as. Default: anonymous.")
    password_file: FilePath | None = Field(None, description="A file that holds the password of `bind_dn`.")
    password_credential: _Credential | None = Field(None, description="A systemd credential that holds the password.")
    tls: bool = Field(True, description="Require StartTLS on ldap://. The certificate is always verified.")
    ca_file: FilePath | None = Field(None, description="The certificates to trust, as PEM. Default: as in ldap.conf.")
    active_directory: bool = Field(False, description="Use Active Directory's classes, names and primary groups.")
    user_filter: _Filter | None = Field(None, description="A further condition that a member's entry must meet.")
    user_attribute: _Attribute | None = Field(None, description="The login name. Default: uid, or sAMAccountName.")
    group_attribute: _Attribute | None = Field(None, description="A group's name. Default: cn, or sAMAccountName.")
    nested: bool = Field(True, description="Count the members of groups that are members.")
    primary_groups: bool = Field(True, description="Count users whose primary group it is.")
    page_size: Annotated[Count, AfterValidator(_page_size)] = Field(500, description="Entries to ask for at a time.")
    timeout: TimeLimit = Field(120, description="The time limit for everything that one run asks of one server.")

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        passwords = (self.password_file is not None) + (self.password_credential is not None)
        if self.bind_dn and passwords != 1:
            raise ValueError("bind_dn needs either password_file or password_credential")
        if passwords and not self.bind_dn:
            raise ValueError("a password needs bind_dn")
        return self


_AnySource = NssSource | FileSource | LdapSource
_SOURCE_NAMES = [model.model_fields["source"].default for model in get_args(_AnySource)]


def _known_source(node: object) -> object:
    if not isinstance(node, Map):
        raise ValueError("expected one source as a mapping, such as {source: nss}")
    node["source"] = str(node.get("source")).lower()
    if node["source"] not in _SOURCE_NAMES:
        raise ValueError(f"source must be one of {', '.join(map(repr, _SOURCE_NAMES))}")
    return node


GroupSource = Annotated[_AnySource, Field(discriminator="source"), BeforeValidator(_known_source)]
