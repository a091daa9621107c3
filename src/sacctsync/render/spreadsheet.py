"""CSV whose text stays text in a spreadsheet."""

import csv
import io
from collections.abc import Iterable


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in rows)
    return text.getvalue()


def _inert(cell: object) -> object:
    """A spreadsheet runs a cell that starts with = + - or @, even after white space."""
    return f"'{cell}" if isinstance(cell, str) and cell and not cell[0].isalnum() and cell[0] != "_" else cell
