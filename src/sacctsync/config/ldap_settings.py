"""The `groups` setting for LDAP."""

from typing import Literal

from sacctsync.config.base import Model


class LdapSource(Model):
    source: Literal["ldap"]
