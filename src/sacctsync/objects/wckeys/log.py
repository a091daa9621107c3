"""Edits of WCKeys in slurmdbd's log, which names them by id."""

import re
from collections.abc import Iterator, Sequence

from sacctsync.model.change import Action
from sacctsync.model.edits import Edit, LogRow
from sacctsync.objects.kind import Show
from sacctsync.objects.wckeys.record import DEFAULT, Wckey
from sacctsync.objects.wckeys.sacctmgr import is_real, rows_with_key

_ACTIONS: dict[str, Action] = {"Add WCKeys": "add", "Remove WCKeys": "remove"}  # a change has only a number


def edits(log: Sequence[LogRow], show: Show) -> Iterator[Edit]:
    rows = [row for row in log if row.where.startswith("id_wckey=")]
    if not rows:
        return
    listed = rows_with_key(show("wckey", "id,cluster,user,wckey", "withdeleted"), 4)
    keys = {(cluster, number): Wckey(cluster, user, name) for number, cluster, user, name in listed}
    for row in rows:
        action, columns = _ACTIONS.get(row.action, "modify"), dict(re.findall(r"(\w+)='([^']*)'", row.info.lower()))
        values = {DEFAULT.name: "yes"} if row.info.endswith("is_def=1") else {}
        for number in re.findall(r"\d+", row.where):
            if action == "add":  # what is deleted soon afterwards has its name only here
                keys[row.cluster, number] = Wckey(row.cluster, columns.get("user", ""), columns.get("wckey_name", ""))
            key = keys.get((row.cluster, number))
            if key and is_real(key.name):
                yield Edit(row.number, row.time, row.actor, action, key, values)
