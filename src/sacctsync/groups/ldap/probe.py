"""Asks one LDAP server, as a process of its own: a question as JSON on standard input, the groups on standard output.

Only this process reads the password.
"""

import json
import signal
import sys
from contextlib import closing
from typing import Any

from sacctsync.config.group_settings import LdapSource
from sacctsync.errors import SyncError
from sacctsync.groups.ldap.connection import Connection
from sacctsync.groups.ldap.directory import Directory
from sacctsync.groups.reading import SourceError, collect
from sacctsync.model.live import Groups


def probe(settings: dict[str, Any], names: list[str], discover: bool) -> Groups:
    source = LdapSource(**settings)
    with closing(Connection(source)) as connection:
        connection.open()
        return collect(Directory(source, connection, set(names), discover), names, discover)


def main() -> None:
    signal.alarm(int(sys.argv[1]))  # in case whoever would kill this process is killed first
    try:
        answer = vars(probe(**json.load(sys.stdin)))
    except SourceError as error:
        sys.exit(str(error))
    except SyncError as error:
        answer = {"error": str(error)}
    sys.stdout.write("\n" + json.dumps(answer, default=sorted))


if __name__ == "__main__":
    main()
