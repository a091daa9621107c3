"""The file that keeps earlier usage factors, and when accounts began, after Slurm has purged them from its log."""

import json
from math import inf
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from sacctsync.errors import SyncError
from sacctsync.model.usage_history import UsageHistory
from sacctsync.store.files import read_stored, replace_private

_KIND, _FORMAT = "usage history", 1


def history_path(state_dir: Path) -> Path:
    return state_dir / "usage-history.json"


def history_document(history: UsageHistory) -> dict[str, Any]:
    return {"qos": history.qos, "accounts_added": history.accounts_added}


def history_from(stored: object) -> UsageHistory:
    history = TypeAdapter(UsageHistory).validate_python(stored)
    for qos_id, qos in history.qos.items():
        if not qos_id.isdecimal():
            raise ValueError(f"{qos_id!r} is not the id of a QOS")
        times = [change.time for change in qos.changes]
        if not times or times != sorted(times) or not all(0 <= change.factor < inf for change in qos.changes):
            raise ValueError(f"the usage factors of {qos.name} are missing, negative or out of order")
    return history


def load_history(path: Path) -> UsageHistory:
    """Empty if the file is missing or someone else's. Unlike a cache, a damaged one cannot always be rebuilt."""
    try:
        return history_from(read_stored(path, _KIND, _FORMAT))
    except (SyncError, ValueError) as error:
        if isinstance(error.__cause__, FileNotFoundError | NotADirectoryError | PermissionError):
            return UsageHistory()
        cause = str(error).splitlines()[0]
        raise SyncError(f"{path} cannot be used ({cause}); restore it, or delete it to go by Slurm's log") from error


def save_history(path: Path, history: UsageHistory) -> None:
    replace_private(path, json.dumps({"format": _FORMAT, "kind": _KIND, **history_document(history)}))
