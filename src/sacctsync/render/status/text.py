"""A status for people. Only a terminal gets bars and colour."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import click

from sacctsync.model.names import some
from sacctsync.render.plan.entries import printable
from sacctsync.render.status.tables import UNKNOWN, Fraction, Table, heading, tables
from sacctsync.status.findings import Finding
from sacctsync.status.report import NEARLY, Status

_BAR = 12
_LISTED_SINGLY = 3
_COLOURS = {"error": "red", "warning": "yellow", "info": "cyan"}


def status_text(status: Status, *, terminal: bool = False) -> str:
    lines = [f"Status at {status.time.isoformat(' ', 'seconds')}"]
    for cluster in status.clusters:
        lines += ["", printable(heading(cluster))]
        for table in tables(cluster):
            lines += ["", *_table(table, terminal)]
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
    for finding in findings:
        fact = (finding.code, finding.cluster, finding.account, finding.partition, finding.message.partition(": ")[2])
        alike.setdefault(fact if finding.message.startswith(f"user {finding.user}") else id(finding), []).append(
            finding
        )
    for group in alike.values():
        first = group[0]
        if len(group) <= _LISTED_SINGLY:
            yield from group
        else:
            users = some("user", [finding.user for finding in group])
            yield replace(first, message=first.message.replace(f"user {first.user}", users, 1))


def _table(table: Table, terminal: bool) -> Iterator[str]:
    if table.rows is None:
        yield f"{table.title}: {UNKNOWN}"
        return
    yield click.style(table.title, bold=True) if terminal else table.title
    rows = [[name.lstrip(">") for name in table.headings], *table.rows]
    texts = [[_bar(c) if terminal and isinstance(c, Fraction) else printable(str(c)) for c in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    for row, words in zip(rows, texts, strict=True):
        cells = []
        for cell, text, width, name in zip(row, words, widths, table.headings, strict=True):
            padded = text.rjust(width) if name.startswith(">") else text.ljust(width)
            cells.append(click.style(padded, fg=_colour(cell)) if terminal and isinstance(cell, Fraction) else padded)
        yield ("  " + "  ".join(cells)).rstrip()


def _bar(fraction: Fraction) -> str:
    filled = min(_BAR, int(fraction.value * _BAR))
    return f"{fraction} {'█' * filled}{'░' * (_BAR - filled)}"


def _colour(fraction: Fraction) -> str:
    return "red" if fraction.value >= 1 else "yellow" if fraction.value >= NEARLY else "green"
