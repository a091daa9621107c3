"""A status for a wiki page or a ticket."""

import re
from collections.abc import Iterable, Iterator

from sacctsync.render.plan.entries import printable
from sacctsync.render.status.tables import UNKNOWN, Table, heading, tables
from sacctsync.status.report import Status

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&#@$]")


def status_markdown(status: Status) -> str:
    lines = [f"# Status at {status.time.isoformat(' ', 'seconds')}"]
    for cluster in status.clusters:
        lines += ["", f"## {_text(heading(cluster))}"]
        for table in tables(cluster):
            lines += ["", f"### {table.title}", "", *_table(table)]
    rows = [(finding.severity, finding.code, finding.cluster, finding.message) for finding in status.findings]
    findings = _table(Table("", ("Severity", "Code", "Cluster", "Finding"), rows)) if rows else ["No findings."]
    return "\n".join([*lines, "", "## Findings", "", *findings])


def _table(table: Table) -> Iterator[str]:
    if table.rows is None:
        yield f"{UNKNOWN.capitalize()}."
        return
    yield _line(name.lstrip(">") for name in table.headings)
    yield _line("--:" if name.startswith(">") else "---" for name in table.headings)
    for row in table.rows:
        yield _line(_text(str(cell)) for cell in row)


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    """Text that stays text, and keeps its indent."""
    words = _MARKUP.sub(r"\\\g<0>", printable(text))
    bare = words.lstrip(" ")
    return "&nbsp;" * (len(words) - len(bare)) + bare
