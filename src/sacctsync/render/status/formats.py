"""A status as text, as Markdown and as JSON. Only text on a terminal gets bars and colour."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import fields
from datetime import date
from math import inf
from typing import Any

import click

from sacctsync.render.columns import aligned
from sacctsync.render.plan.entries import printable
from sacctsync.render.status.tables import UNKNOWN, Fraction, Table, heading, site_tables, tables
from sacctsync.status.findings import Finding
from sacctsync.status.report import NEARLY, Status

_BAR = 12
_LISTED_SINGLY = 3
_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#@$]")


def status_text(status: Status, *, terminal: bool = False) -> str:
    lines = [f"Status at {status.time.isoformat(' ', 'seconds')}"]
    for cluster in status.clusters:
        lines += ["", printable(heading(cluster))]
        for table in tables(cluster):
            lines += ["", *text_table(table, terminal)]
    for table in site_tables(status):
        lines += ["", *text_table(table, terminal)]
    lines += ["", f"Findings: {len(status.findings)}" if status.findings else "No findings."]
    for finding in _folded(status.findings):
        severity = f"{finding.severity:7}"
        severity = click.style(severity, fg=_COLOURS[finding.severity]) if terminal else severity
        cluster_name = f"{finding.cluster}: " if finding.cluster and len(status.clusters) > 1 else ""
        lines.append(f"  {severity} [{finding.code}] {printable(cluster_name + finding.message)}")
    return "\n".join(lines)


def _folded(findings: Iterable[Finding]) -> Iterator[Finding]:
    """Several users of whom the same is true get one line."""
    alike: dict[object, list[Finding]] = {}
    for position, finding in enumerate(findings):
        shared = (finding.code, finding.cluster, finding.account, finding.partition, finding.fact)
        alike.setdefault(shared if finding.user and finding.fact else position, []).append(finding)
    for group in alike.values():
        yield from group if len(group) <= _LISTED_SINGLY else [group[0].for_users([finding.user for finding in group])]


def text_table(table: Table, terminal: bool) -> Iterator[str]:
    if table.rows is None:
        yield f"{table.title}: {UNKNOWN}"
        return
    yield click.style(table.title, bold=True) if terminal else table.title
    rows = [[_bar(c) if terminal and isinstance(c, Fraction) else printable(str(c)) for c in row] for row in table.rows]
    sides = "".join(">" if name.startswith(">") else "<" for name in table.headings)
    for line in aligned([[name.lstrip(">") for name in table.headings], *rows], sides):
        yield f"  {line}"


def _bar(fraction: Fraction) -> str:
    filled = min(_BAR, int(fraction.value * _BAR))
    colour = "red" if fraction.value >= 1 else "yellow" if fraction.value >= NEARLY else "green"
    return click.style(f"{fraction} {'█' * filled}{'░' * (_BAR - filled)}", fg=colour)


def status_markdown(status: Status) -> str:
    lines = [f"# Status at {status.time.isoformat(' ', 'seconds')}"]
    for cluster in status.clusters:
        lines += ["", f"## {_escaped(heading(cluster))}"]
        for table in tables(cluster):
            lines += ["", f"### {table.title}", "", *_markdown_table(table)]
    for table in site_tables(status):
        lines += ["", f"## {table.title}", "", *_markdown_table(table)]
    rows = [(finding.severity, finding.code, finding.cluster, finding.message) for finding in status.findings]
    findings = (
        _markdown_table(Table("", ("Severity", "Code", "Cluster", "Finding"), rows)) if rows else ["No findings."]
    )
    return "\n".join([*lines, "", "## Findings", "", *findings])


def _markdown_table(table: Table) -> Iterator[str]:
    if table.rows is None:
        yield f"{UNKNOWN.capitalize()}."
        return
    yield _markdown_row(name.lstrip(">") for name in table.headings)
    yield _markdown_row("--:" if name.startswith(">") else "---" for name in table.headings)
    for row in table.rows:
        yield _markdown_row(_escaped(str(cell)) for cell in row)


def _markdown_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escaped(text: str) -> str:
    """Escapes Markdown's markup, and keeps the indent."""
    words = _MARKUP.sub(r"\\\g<0>", printable(text))
    bare = words.lstrip(" ")
    return "&nbsp;" * (len(words) - len(bare)) + bare


def status_json(status: Status) -> str:
    return json.dumps({"format": 1, **_plain(status)}, default=_plain, indent=2)


def _plain(thing: Any) -> Any:
    if isinstance(thing, date):
        return thing.isoformat()
    shown = {field.name: getattr(thing, field.name) for field in fields(thing) if field.metadata.get("json", True)}
    return {name: None if value == inf else value for name, value in shown.items()}  # JSON has no infinity
