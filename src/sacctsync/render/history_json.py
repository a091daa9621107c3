"""The history for programs."""

from collections.abc import Iterable
from typing import Any

from sacctsync.model.history import PastRun
from sacctsync.render.plan_json import change_document

FORMAT = 1


def history_document(runs: Iterable[PastRun]) -> dict[str, Any]:
    return {"format": FORMAT, "kind": "history", "runs": [_run_document(run) for run in runs]}


def _run_document(run: PastRun) -> dict[str, Any]:
    changes = [change_document(change) | {"outcome": outcome} for change, outcome in run.changes]
    return run._asdict() | {"changes": changes}
