"""Questions that are put through a process of their own.

Neither the name service nor libldap can be interrupted, and both can hang whatever limits they are given, libldap
in a TLS handshake for one. A process can be killed. It also reads the system's configuration afresh for a daemon.
"""

import json
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from sacctsync import process
from sacctsync.groups.reading import SourceError


def ask_child(whom: str, arguments: Sequence[str], question: Mapping[str, Any], timeout: int) -> Any:
    """Run Python with these arguments and the seconds it may live. Question and answer are JSON."""
    try:
        output = process.run([sys.executable, *arguments, str(timeout + 5)], timeout, json.dumps(question))
    except process.ProcessError as error:
        raise SourceError(f"asking {whom} failed: {error}") from error
    if output.code:
        cause = output.stderr.strip().rpartition("\n")[2] or f"exit code {output.code}"
        raise SourceError(f"asking {whom} failed: {cause}")
    return json.loads(output.stdout.rpartition("\n")[2])  # the last line, since a library may print too
