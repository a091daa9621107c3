"""The little that reporting carries from one run to the next, also across restarts and one-shot runs."""

import json
from pathlib import Path
from typing import NamedTuple

from sacctsync.errors import SyncError
from sacctsync.store.files import read_stored, replace_text

FORMAT = 1


class Tally(NamedTuple):
    last_success: float = 0
    announced: str = "ok"  # the health that the webhook last heard of


def read_tally(path: Path) -> Tally:
    """A missing or damaged file costs at most one repeated message."""
    try:
        document = read_stored(path, "tally", FORMAT)
        return Tally(float(document["last_success"]), str(document["announced"]))
    except (SyncError, LookupError, TypeError, ValueError):
        return Tally()


def write_tally(path: Path, tally: Tally) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_text(path, json.dumps({"format": FORMAT, "kind": "tally", **tally._asdict()}))
