"""Reads from slurmdbd's transaction log when usage factors changed and when accounts were added.

Slurm purges that log, so what it holds now is added to what earlier readings found.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sacctsync.errors import SlurmError
from sacctsync.model.edits import LogRow
from sacctsync.model.usage_history import DEFAULT_FACTOR, FactorChange, QosHistory, UsageHistory
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database
from sacctsync.slurm.read.transactions.columns import assignments
from sacctsync.slurm.read.transactions.log import forgotten_qos, quoted
from sacctsync.slurm.read.transactions.rows import read_actions
from sacctsync.syntax import tables

_QOS_ACTIONS = ("Add QOS", "Modify QOS", "Remove QOS")


def read_history(slurm: Slurm, known: UsageHistory, now: int, *, with_accounts: bool) -> UsageHistory:
    # The log comes first. A change between the two calls is then seen as one that was made just now.
    rows = read_actions(slurm, (*_QOS_ACTIONS, "Add Accounts") if with_accounts else _QOS_ACTIONS)
    names = dict(tables.rows(database.show(slurm, "qos", "id,name", "withdeleted").lower(), 2))
    todays_factors = _todays_factors(slurm)
    names |= forgotten_qos(rows, names)
    logged = _logged_changes(rows, names)

    qos = dict(known.qos)
    for qos_id, name in names.items():
        earlier = known.qos.get(qos_id)
        changes = _joined(earlier.changes if earlier and earlier.name == name else (), logged.get(qos_id, ()))
        factor = todays_factors.get(qos_id)
        if factor is not None and (not changes or changes[-1].factor != factor):
            # The row that set it was purged before any run saw it.
            changes.append(FactorChange(max([now, *(change.time for change in changes)]), factor, "seen"))
        if changes:
            qos[qos_id] = QosHistory(name, tuple(changes))

    added = {row.where.lower(): int(row.time.timestamp()) for row in rows if row.action == "Add Accounts"}
    return UsageHistory(qos, {**known.accounts_added, **added})


def _todays_factors(slurm: Slurm) -> dict[str, float]:
    """By id. Without the deleted QOS, whose factor Slurm resets."""
    rows = tables.rows(database.show(slurm, "qos", "id,usagefactor"), 2)
    return {qos_id: _factor(text) for qos_id, text in rows}


def _logged_changes(rows: Sequence[LogRow], names: Mapping[str, str]) -> dict[str, list[FactorChange]]:
    """By id. The log adds and modifies a QOS by name, but removes it by id, and a name can come back with a new id."""
    by_name: dict[str, list[FactorChange]] = defaultdict(list)  # since each name was last added
    by_id: dict[str, list[FactorChange]] = defaultdict(list)
    for row in rows:
        time, factor = int(row.time.timestamp()), dict(assignments(row.info)).get("usage_factor")
        if row.action == "Add QOS":
            by_name[row.where.lower()] = [FactorChange(time, _factor(factor), "added", row.number)]
        elif row.action == "Modify QOS" and factor:
            for name in quoted(row.where):
                by_name[name].append(FactorChange(time, _factor(factor), "modified", row.number))
        elif row.action == "Remove QOS":
            for qos_id in re.findall(r"\d+", row.where):
                by_id[qos_id] += by_name.pop(names.get(qos_id, ""), [])
    for qos_id in sorted(names, key=int, reverse=True):  # of two with one name, the newer has it now
        by_id[qos_id] += by_name.pop(names[qos_id], [])
    return by_id


def _joined(earlier: Sequence[FactorChange], logged: Sequence[FactorChange]) -> list[FactorChange]:
    still_logged = {change.row for change in logged}
    kept = [change for change in earlier if change.row not in still_logged]
    changes: list[FactorChange] = []
    for change in sorted([*kept, *logged], key=lambda change: change.time):
        if not changes or change.factor != changes[-1].factor:
            changes.append(change)
    return changes


def _factor(text: str | None) -> float:
    if not text or text == "NULL":
        return DEFAULT_FACTOR
    try:
        return float(text)
    except ValueError:
        raise SlurmError(f"sacctmgr printed a usage factor that cannot be read: {text[:100]!r}") from None
