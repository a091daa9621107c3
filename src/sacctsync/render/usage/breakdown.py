"""`usage --by` as text, CSV and JSON."""

from collections.abc import Mapping, Sequence
from typing import Any

from sacctsync.allocations.breakdown import Breakdown, Names
from sacctsync.render.plan.entries import printable
from sacctsync.render.spreadsheet import csv_text
from sacctsync.render.status.formats import text_table
from sacctsync.render.status.tables import Row, Table
from sacctsync.render.usage import words

_HEADINGS = {"qos": "QOS", "wckey": "WCKey"}
_NOT_SPLIT = "not split"


def title(found: Breakdown) -> str:
    return f"{'Unweighted use' if found.is_raw else 'Use'}, {words.span(found.period, found.zone)}"


def headings(found: Breakdown) -> list[str]:
    return [_HEADINGS.get(key, key.capitalize()) for key in found.keys]


def cells(names: Names, none: str = "-") -> list[str]:
    return [_NOT_SPLIT if name is None else printable(name) or none for name in names]


def breakdown_text(found: Breakdown, *, terminal: bool) -> str:
    def figures(minutes: Mapping[str, float | None]) -> list[str]:
        return [words.hours(tres, minutes[tres]) for tres in found.tres]

    rows: list[Row] = [(*cells(names), *figures(minutes)) for names, minutes in found.rows.items()]
    rows.append(("Total", *[""] * (len(found.keys) - 1), *figures(found.total)))
    table = Table(title(found), [*headings(found), *(f">{tres}" for tres in found.tres)], rows)
    return "\n".join(text_table(table, terminal))


def breakdown_csv(found: Breakdown) -> str:
    """In hours. It has no row for the total, which a sum of a column would count again."""
    rows = (
        (*cells(names, none=""), *(round(words.in_hours(tres, minutes[tres]), 6) for tres in found.tres))
        for names, minutes in found.rows.items()
    )
    return csv_text([(*found.keys, *found.tres), *rows])


def breakdown_document(found: Breakdown, warnings: Sequence[str]) -> dict[str, Any]:
    def by_tres(minutes: Mapping[str, float | None]) -> dict[str, Any]:
        return {tres: {"used": used and round(used, 6)} for tres, used in minutes.items()}

    return {
        "format": 1,
        "kind": "usage_by",
        "time": found.time.astimezone(found.zone).isoformat(),
        "from": found.period.start.isoformat(),
        "until": found.period.end and found.period.end.isoformat(),
        "raw": found.is_raw,
        "rows": [
            dict(zip(found.keys, names, strict=True), tres=by_tres(minutes)) for names, minutes in found.rows.items()
        ],
        "total": by_tres(found.total),
        "warnings": warnings,
        "errors": found.errors,
    }
