"""Network traffic as text, JSON and CSV."""

import json
from typing import Any

from sacctsync.network.counting import Traffic
from sacctsync.render.columns import aligned
from sacctsync.render.spreadsheet import csv_text

_NOTE = "The counters are the node's, not the job's: they include whatever else used the node while a job ran."
_KEYS = ("cluster", "account", "jobs", "profiled_jobs", "packets_in", "packets_out", "mib_in", "mib_out")
_HEADINGS = ("Cluster", "Account", "Jobs", "Profiled", "Packets in", "Packets out", "MiB in", "MiB out")


def traffic_notes(traffic: Traffic) -> list[str]:
    return [_NOTE, *sorted(traffic.corrections)]


def _rows(traffic: Traffic) -> list[tuple[Any, ...]]:
    """The busiest first. Without a profile an account's traffic is unknown, not zero."""
    rows = []
    for names, use in sorted(traffic.accounts.items(), key=lambda item: (-sum(item[1].amounts[2:]), item[0])):
        amounts = (*map(round, use.amounts[:2]), *(round(float(mib), 6) for mib in use.amounts[2:]))
        rows.append((*names, use.jobs, use.profiled_jobs, *(amounts if use.profiled_jobs else [None] * 4)))
    return rows


def traffic_text(traffic: Traffic) -> str:
    since = traffic.since.isoformat(" ", "seconds")
    table = [_HEADINGS, *(tuple(map(_shown, row)) for row in _rows(traffic))]
    lines = [f"Network traffic since {since}", "", *aligned(table, "<<>>>>>>"), "", *traffic_notes(traffic)]
    if not traffic.accounts:
        lines = [f"No job has ended since {since}."]
    elif not any(use.profiled_jobs for use in traffic.accounts.values()):
        lines.append("No network profile was read. A job gets one with --profile=network.")
    if traffic.running_jobs:
        lines.append(f"Running jobs, not counted yet: {traffic.running_jobs}.")
    return "\n".join(lines) + "\n"


def _shown(cell: object) -> str:
    if isinstance(cell, str):
        return cell if cell.isprintable() else repr(cell)
    return "-" if cell is None else f"{cell:,.2f}" if isinstance(cell, float) else f"{cell:,}"


def traffic_json(traffic: Traffic) -> str:
    document = {
        "format": 1,
        "since": traffic.since.isoformat(timespec="seconds"),
        "notes": traffic_notes(traffic),
        "accounts": [dict(zip(_KEYS, row, strict=True)) for row in _rows(traffic)],
        "running_jobs": traffic.running_jobs,
        "unreadable": traffic.unreadable,
        "warnings": traffic.warnings,
    }
    return json.dumps(document, indent=2) + "\n"


def traffic_csv(traffic: Traffic) -> str:
    return csv_text([_KEYS, *_rows(traffic)])
