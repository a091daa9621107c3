"""Whether sssd's answers come from its directory.

While the directory is down, sssd answers from its cache, and that may hold a group with only those who have logged in.
Its answers do not show this, and only root may ask it whether it is online. So we ask for a group that no cache can
hold, and watch for the directory's reply in the kernel's count of the bytes that each connection has received.
"""

import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterable
from pathlib import Path

from sacctsync import process

_SOCKET = Path("/var/lib/sss/pipes/nss")
_TIMEOUT = 30


class DirectoryWatch:
    """Make one before the groups are looked up, and ask it afterwards."""

    def __init__(self, groups: Iterable[str], ports: Collection[int]) -> None:
        self._ports = ports
        self._is_watching = bool(ports) and _SOCKET.exists()
        self._doubts_before = self._doubts_by_domain(groups)

    def doubts(self, groups: Collection[str]) -> dict[str, str]:
        """Those of the groups that sssd may have given only in part, each with the reason."""
        by_domain = self._doubts_before | self._doubts_by_domain(groups)
        doubted = (group for group in groups if _domain(group) in by_domain)
        return {group: by_domain[_domain(group)] for group in doubted if _comes_from_sssd(group)}

    def _doubts_by_domain(self, groups: Iterable[str]) -> dict[str, str]:
        if not self._is_watching:
            return {}
        return {domain: doubt for domain in set(map(_domain, groups)) if (doubt := self._doubt(domain))}

    def _doubt(self, domain: str) -> str:
        try:
            before = _bytes_received(self._ports)
            _has_group("sss", f"sacctsync-{secrets.token_hex(4)}{domain}")
            after = _bytes_received(self._ports)
        except process.ProcessError as error:
            return f"sssd's cache may be incomplete, and whether sssd is online is unknown: {error}"
        if any(count > before.get(connection, 0) for connection, count in after.items()):
            return ""
        return (
            "sssd seems to be offline, and its cache may be incomplete: no directory answered on port "
            f"{', '.join(map(str, self._ports))}; if it has another port, set groups.ldap_ports"
        )


def _domain(group: str) -> str:
    """Such as "@example.org", or "". With use_fully_qualified_names, sssd passes on no name without it."""
    _, at, domain = group.partition("@")
    return at + domain


def _comes_from_sssd(group: str) -> bool:
    try:
        return _has_group("sss", group) and not _has_group("files", group)
    except process.ProcessError:
        return True


def _has_group(service: str, group: str) -> bool:
    return process.run(["getent", "--service", service, "--", "group", group], _TIMEOUT).code == 0


def _bytes_received(ports: Collection[int]) -> dict[str, int]:
    """For each of this host's connections to one of these ports."""
    program = shutil.which("ss", path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin") or "ss"
    to_a_port = " or ".join(f"dport = :{port}" for port in ports)
    output = process.run([program, "--tcp", "--numeric", "--info", "state", "established", to_a_port], _TIMEOUT)
    if output.code:
        raise process.ProcessError(f"ss failed: {output.complaint}")
    counts = re.findall(r"(\S+:\d+ +\S+:\d+).*\n.*\bbytes_received:(\d+)", output.stdout)
    return {" ".join(ends.split()): int(count) for ends, count in counts}
