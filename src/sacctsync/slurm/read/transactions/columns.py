"""Turns the SQL assignments of a row, such as grp_jobs=0, into our fields and values."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from sacctsync.model import kinds
from sacctsync.model.edits import Shift
from sacctsync.model.fields import Field
from sacctsync.slurm.read.transactions.rows import Ids

Assignments = list[tuple[str, str]]  # a column, and the SQL that gives its value

# Without its underscores, a column is one of the field's spellings. These are the exceptions.
_FIELD_OF = {
    "def_qos_id": "defaultqos",
    "delta_qos": "qos",
    "max_tres_mins_pj": "maxtresmins",
    "max_tres_pj": "maxtres",
    "max_tres_pn": "maxtrespernode",
    "max_tres_run_mins": "maxtresrunmins",
    "max_wall_pj": "maxwall",
    "min_tres_pj": "mintres",
    "usage_thres": "usagethreshold",
}
_BOOKKEEPING = {"mod_time", "acct", "user", "partition", "id_parent", "lineage", "is_def", "flags"}
_ADMIN_LEVELS = {"0": None, "1": None, "2": "operator", "3": "administrator"}
# Each word's bit, as in slurmdb.h and slurm.h.
_BITS = {
    "partitionminnodes": 0, "partitionmaxnodes": 1, "partitiontimelimit": 2, "enforceusagethreshold": 3,
    "noreserve": 4, "requiresreservation": 5, "denyonlimit": 6, "overpartqos": 7, "nodecay": 8, "usagefactorsafe": 9,
    "relative": 10, "usersarecoords": 16,
    "suspend": 0, "requeue": 1, "cancel": 3, "priority": 13, "within": 14, "gang": 15,
}  # fmt: skip

_ASSIGNMENT = re.compile(r"(\w+)`? ?= ?((?:[^',]++|'[^']*+'|,(?! `?\w+`? ?=))*+)")
_FOR_ONE_ID = re.compile(r"if \(\w+=(\d+), ('[^']*'), \w+\)")


def assignments(info: str) -> Assignments:
    return _ASSIGNMENT.findall(info)


def values(pairs: Assignments, table: Mapping[str, Field], ids: Ids, number: str = "") -> dict[str, Any]:
    """What the row sets on the record with this id. A column that is none of our fields keeps its name and its SQL."""
    found: dict[str, Any] = {}
    for column, written in pairs:
        one = _FOR_ONE_ID.fullmatch(written)  # a TRES list is worked out for each record
        if one and one[1] != number:
            continue
        sql, field = one[2] if one else written, _field(column, table)
        try:
            if field:
                found |= _set(field, column, sql, found.get(field.name), table, ids)
            elif column not in _BOOKKEEPING:
                found["parent" if column == "parent_acct" else column] = None if sql == "NULL" else sql.strip("'")
        except (ValueError, KeyError):
            found[f"{column} (SQL)"] = sql
    return found


def _field(column: str, table: Mapping[str, Field]) -> Field | None:
    word = _FIELD_OF.get(column, column.replace("_", ""))
    return table.get(word) or next((field for field in table.values() if word in field.aliases), None)


def _set(field: Field, column: str, sql: str, earlier: Any, table: Mapping[str, Field], ids: Ids) -> dict[str, Any]:
    if field.name in {"qos", "preempt"}:
        return {field.name: _qos_list(column, sql, earlier, ids)}
    value = None if sql in {"NULL", "''"} else _value(field, sql.strip("'"), ids)
    if isinstance(field.kind, kinds.Tres):
        entries = {other.name: other.entry for other in table.values() if other.entry and other.column == field.column}
        parts = {name: value.pop(entry, None) if value else None for name, entry in entries.items()}
        return {**parts, field.name: value or None}
    return {field.name: None if value in (field.default, ()) else value}


def _value(field: Field, text: str, ids: Ids) -> Any:
    if field.name == "defaultqos":
        return None if text in {"0", "-1"} else qos_name(text, ids)
    if field.name == "adminlevel":
        return _ADMIN_LEVELS[text]
    if isinstance(field.kind, kinds.Choices):
        return _words(text, field.kind.choice.spellings)
    if isinstance(field.kind, kinds.Tres):
        amounts = (entry.split("=") for entry in text.split(",") if entry)
        return dict(sorted((ids.tres[number], int(amount)) for number, amount in amounts))
    return int(text) if isinstance(field.kind, kinds.Time) else field.kind.read(text)


def _words(sql: str, known: Iterable[str]) -> tuple[str, ...]:
    """From a number, from `flags | 256` or from `flags & ~256`."""
    mask = int(re.sub(r"\D", "", sql))
    possible = sorted(word for word in known if word in _BITS)
    words = [word for word in possible if mask >> _BITS[word] & 1]
    if "~" in sql:
        return () if words == possible else Shift(f"-{word}" for word in words)
    return Shift(f"+{word}" for word in words) if "|" in sql else tuple(words)


def _qos_list(column: str, sql: str, earlier: Any, ids: Ids) -> tuple[str, ...] | None:
    """A list takes several assignments: to qos and to delta_qos, and to both again for each name that is shifted."""
    if sql.startswith("'") or sql == "NULL":
        listed = re.findall(r"([+-]?)(\d+)", sql)
        return tuple(sorted(sign + qos_name(number, ids) for sign, number in listed)) or earlier
    if column == "preempt":
        added = set(re.findall(r"\), ',(\d+),'\)", sql))
        shifted = [("+" if number in added else "-", number) for number in re.findall(r"',(\d+),'", sql)]
    else:
        shifted = re.findall(r"\), ',([+-])(\d+),'\), ',,'", sql)
    return Shift(sorted({*(earlier or ()), *(sign + qos_name(number, ids) for sign, number in shifted)}))


def qos_name(number: str, ids: Ids) -> str:
    return ids.qos.get(number, f"#{number}")
