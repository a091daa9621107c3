"""The little that reporting carries from one run to the next, also across restarts and one-shot runs."""

import json
from pathlib import Path
from typing import NamedTuple

from sacctsync.errors import SyncError
from sacctsync.run.state_files import replace_text
from sacctsync.run.stored import read_stored

FILE = "tally.json"
FORMAT = 1


class Tally(NamedTuple):
    last_success: float = 0
    announced: str = "ok"  # the health that the webhook last heard of


def read_tally(state_dir: Path) -> Tally:
    """A missing or damaged file costs at most one repeated message."""
    try:
        document = read_stored(state_dir / FILE, "tally", FORMAT)
        return Tally(float(document["last_success"]), str(document["announced"]))
    except (SyncError, LookupError, TypeError, ValueError):
        return Tally()


def write_tally(state_dir: Path, tally: Tally) -> None:
    state_dir.mkdir(parents=True, exist_ok=True)
    replace_text(state_dir / FILE, json.dumps({"format": FORMAT, "kind": "tally", **tally._asdict()}))
