"""Edits of licences in slurmdbd's log, which names them by id."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from sacctsync.model.change import Action
from sacctsync.model.edits import Edit, LogRow
from sacctsync.objects.kind import Show
from sacctsync.objects.licenses.record import PERCENTAGES
from sacctsync.objects.licenses.sacctmgr import read_by_id

# 26.05 has only a number for a removal.
_ACTIONS: dict[str, Action] = {
    "Add Resources": "add",
    "Modify Resources": "modify",
    "Remove Resources": "remove",
    "MsgType=1483": "remove",
}
_OF_A_CLUSTER = re.compile(r"res_id='(\d+)' && cluster='([^']*)'|^(\d+)@(.+)")
_TEXTS = {"description": "description", "manager": "servertype"}


def edits(log: Sequence[LogRow], show: Show) -> Iterator[Edit]:
    rows = [row for row in log if row.action in _ACTIONS or row.where.startswith("(res_id=")]
    if not rows:
        return
    known = read_by_id(show, "withdeleted")
    for row in rows:
        numbers = {column: int(n) for column, n in re.findall(r"(\w+)=(\d+)", re.sub("'[^']*'", "", row.info))}
        parts = [tuple(filter(None, match)) for match in _OF_A_CLUSTER.findall(row.where)]
        for number, cluster in parts:
            if number in known:
                record, stored = known[number]
                values = _allowed(
                    cluster, numbers.get("allowed", numbers.get("percent_allowed")), PERCENTAGES in stored
                )
                yield Edit(row.number, row.time, row.actor, "modify", record, values)
        if not parts and "res_id" not in row.where:
            for number in sorted(known.keys() & re.findall(r"\d+", row.where)):
                action, values = _ACTIONS[row.action], _values(row.info, numbers)
                if values or action != "modify":
                    yield Edit(row.number, row.time, row.actor, action, known[number][0], values)


def _allowed(cluster: str, amount: int | None, is_percentage: bool) -> dict[str, Any]:
    if amount is None:
        return {"taken from": cluster}
    if is_percentage:
        return {"percentallowed": f"{cluster}={amount}"}
    return {"allowed": {cluster: amount}}


def _values(info: str, numbers: dict[str, int]) -> dict[str, Any]:
    """Not `lastconsumed`, which a script may set every minute."""
    texts = re.findall(r"(\w+)='([^']*)'", info)
    values: dict[str, Any] = {_TEXTS[column]: text or None for column, text in texts if column in _TEXTS}
    if "count" in numbers:
        values["count"] = numbers["count"]
    return values
