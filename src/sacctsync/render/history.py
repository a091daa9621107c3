"""The history as text, JSON and CSV."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from click import style

from sacctsync.authors.timeline import ByHand, Event
from sacctsync.model.causes import stated
from sacctsync.model.change import Change, Names
from sacctsync.render.plan.entries import Entry, entries, printable, shown_value
from sacctsync.render.plan.hand_edits import shown_author, shown_time, undone
from sacctsync.render.plan.json import change_document
from sacctsync.render.spreadsheet import csv_text
from sacctsync.store.history import PastRun

FORMAT = 1
_COLOURS = {"+": "green", "~": "yellow", "-": "red"}
_INDENT = " " * 6
_COLUMNS = ("time", "who", "source", "run", "commit", "outcome", "action", "kind", *Names._fields[:-1])
_COLUMNS_OF_FIELD = ("field", "from", "to", "why", "undoes", "name")


def history_text(events: Sequence[Event], *, unfolded: bool = False) -> str:
    return "\n\n".join(
        "\n".join(_run_lines(event, unfolded) if isinstance(event, PastRun) else _hand_lines(event, unfolded))
        for event in events
    )


def _run_lines(run: PastRun, unfolded: bool) -> Iterator[str]:
    heading = f"{shown_time(run.started)}  {run.outcome}  run {run.id}: {run.command} by {run.who} on {run.host}"
    if run.commit:
        heading += f", commit {run.commit[:12]}" + " with uncommitted edits" * run.dirty
    yield style(printable(heading), bold=True)
    if run.outcome == "unfinished":
        yield "  ! it is still writing, or was killed; any of these changes may have been made"
    yield from (f"  ! {printable(line.strip())}" for line in run.message.splitlines())
    for outcome in dict.fromkeys(item.outcome for item in run.changes):
        for entry in entries((item.change for item in run.changes if item.outcome == outcome), unfolded=unfolded):
            yield from _title_lines(entry, "" if outcome == "made" else f" [{outcome}]")
            for field in entry.fields:
                # A removal's values went with it; they were not set to anything.
                yield f"{_INDENT}{field.name} " + (f"was {field.old}" if entry.sign == "-" else f"= {field.value}")
            yield from (f"{_INDENT}undoes: {words}" for words in entry.undoes)


def _hand_lines(event: ByHand, unfolded: bool) -> Iterator[str]:
    yield style(printable(f"{shown_time(event.time)}  hand edit by {shown_author(event.who, event.unless)}"), bold=True)
    for entry in entries(event.changes, unfolded=unfolded):
        yield from _title_lines(entry, "")
        yield from (f"{_INDENT}{printable(field.name)} = {field.new}" for field in entry.fields)


def _title_lines(entry: Entry, mark: str) -> Iterator[str]:
    sign = style(entry.sign, fg=_COLOURS[entry.sign], bold=True)
    where = f" on {entry.cluster}" if entry.cluster else ""
    why = f"  {style(f'# {printable(entry.why)}', dim=True)}" if entry.why else ""
    yield f"  {sign} {entry.title}{where}{mark}{why}"
    yield from textwrap.wrap(
        entry.names, 110, initial_indent=_INDENT, subsequent_indent=_INDENT, break_on_hyphens=False
    )


def history_document(events: Sequence[Event], *, with_slurm: bool = False) -> dict[str, Any]:
    runs = [_run_document(event) for event in events if isinstance(event, PastRun)]
    by_hand = [_hand_document(event) for event in events if isinstance(event, ByHand)]
    return {"format": FORMAT, "kind": "history", "runs": runs} | ({"hand_edits": by_hand} if with_slurm else {})


def _run_document(run: PastRun) -> dict[str, Any]:
    changes = [change_document(change) | {"outcome": outcome} for change, outcome in run.changes]
    return run._asdict() | {"changes": changes}


def _hand_document(event: ByHand) -> dict[str, Any]:
    def without_old_values(change: Change) -> dict[str, Any]:
        return change_document(change) | {"fields": {name: {"to": new} for name, (_, new) in change.fields.items()}}

    return event._asdict() | {"unless": event.unless or None, "changes": list(map(without_old_values, event.changes))}


def history_csv(events: Sequence[Event]) -> str:
    """A row for each field of each change."""
    return csv_text([(*_COLUMNS, *_COLUMNS_OF_FIELD), *(row for event in events for row in _rows(event))])


def _rows(event: Event) -> Iterator[Sequence[str]]:
    if isinstance(event, PastRun):
        origin = event.started, event.who, event.command, event.id, event.commit or ""
        changes: list[tuple[Change, str]] = [*event.changes]
    else:
        origin = event.time, event.who, "hand", "", ""
        why = event.unless and f"or by {event.unless}"
        changes = [(change._replace(causes=stated(why)), "made") for change in event.changes]
    for change, outcome in changes:
        has_old = isinstance(event, PastRun) and change.action != "add"
        values = [
            (name, shown_value(change.table, name, old) if has_old else "", shown_value(change.table, name, new))
            for name, (old, new) in change.fields.items()
        ]
        for name, old, new in values or [("", "", "")]:
            its_edits = tuple(edit for edit in change.hand_edits if not edit.fields or name in edit.fields)
            undoes = "; ".join(undone([change._replace(hand_edits=its_edits)], unfolded=True))
            what = outcome, change.action, change.subject.kind, *change.names[:-1]
            cells = (
                *origin,
                *what,
                name,
                old,
                "" if change.action == "remove" else new,
                change.why,
                undoes,
                change.names.name,
            )
            yield list(map(printable, cells))
