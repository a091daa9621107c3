"""The history for people."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from click import style

from sacctsync.render.plan.entries import Entry, entries, printable
from sacctsync.render.plan.json import change_document
from sacctsync.store.history import PastRun

_COLOURS = {"+": "green", "~": "yellow", "-": "red"}


def history_text(runs: Sequence[PastRun], *, unfolded: bool = False) -> str:
    return "\n\n".join("\n".join(_run_lines(run, unfolded)) for run in runs)


def _run_lines(run: PastRun, unfolded: bool) -> Iterator[str]:
    when = f"{run.started[:19].replace('T', ' ')} UTC"
    heading = f"{when}  {run.outcome}  run {run.id}: {run.command} by {run.who} on {run.host}"
    if run.commit:
        heading += f", commit {run.commit[:12]}" + " with uncommitted edits" * run.dirty
    yield style(printable(heading), bold=True)
    if run.outcome == "unfinished":
        yield "  ! it is still writing, or was killed; any of these changes may have been made"
    yield from (f"  ! {printable(line.strip())}" for line in run.message.splitlines())
    for outcome in dict.fromkeys(item.outcome for item in run.changes):
        for entry in entries((item.change for item in run.changes if item.outcome == outcome), unfolded=unfolded):
            yield from _entry_lines(entry, "" if outcome == "made" else f" [{outcome}]")


def _entry_lines(entry: Entry, mark: str) -> Iterator[str]:
    sign = style(entry.sign, fg=_COLOURS[entry.sign], bold=True)
    where = f" on {entry.cluster}" if entry.cluster else ""
    yield f"  {sign} {entry.title}{where}{mark}  {style(f'# {printable(entry.why)}', dim=True)}"
    indent = " " * 6
    yield from textwrap.wrap(entry.names, 110, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    for field in entry.fields:
        # A removal's values went with it; they were not set to anything.
        yield f"{indent}{field.name} " + (f"was {field.old}" if entry.sign == "-" else f"= {field.value}")


FORMAT = 1


def history_document(runs: Iterable[PastRun]) -> dict[str, Any]:
    return {"format": FORMAT, "kind": "history", "runs": [_run_document(run) for run in runs]}


def _run_document(run: PastRun) -> dict[str, Any]:
    changes = [change_document(change) | {"outcome": outcome} for change, outcome in run.changes]
    return run._asdict() | {"changes": changes}
