"""Reads and writes QOS."""

from collections.abc import Iterator, Sequence

from sacctsync.model.change import Change, FieldChanges, Qos
from sacctsync.model.live import Live
from sacctsync.model.state import Records, State
from sacctsync.objects.kind import Source
from sacctsync.objects.qos.plan import flips_relative
from sacctsync.syntax import tables
from sacctsync.syntax.commands import Command, assignments, for_names, select


def read(source: Source) -> dict[str, Records]:
    columns, texts = tables.split_off_texts(Qos.table, source.release.older)
    rows = tables.rows(source.show("qos", f"name,{columns.format}"), 2)
    plain = {tables.name_in(name): columns.values(cells.split("|")) for name, cells in rows}
    described = tables.texts_by_name(source.show("qos", tables.texts_format("name", texts)), texts)
    return {Qos.part: {name: {**values, **described.get(name, {})} for name, values in plain.items()}}


def write(changes: Sequence[Change[Qos]], _live: Live, _after: State) -> Iterator[Command]:
    added = [change for change in changes if change.action == "add"]
    yield from for_names(("add", "qos"), (change.subject.qos for change in added if not flips_relative(change)))
    # The controller works out what a percentage is of only for a QOS that is added with this flag.
    for change in filter(flips_relative, added):
        yield ("add", "qos", select("name", change.subject.qos), "flags=relative")
    # Lists of what to preempt shrink first, or Slurm sees a loop where two QOS swap places.
    for change in changes:
        old, new = change.fields.get("preempt", (None, None))
        if old and new and set(new) - set(old):
            yield ("modify", "qos", "where", select("name", change.subject.qos), "set", "preempt=")
    for change in sorted(changes, key=lambda change: _preempts_more(change.fields)):
        if change.written:
            settings = assignments(change.written, change.table)
            yield ("modify", "qos", "where", select("name", change.subject.qos), "set", *settings)


def _preempts_more(fields: FieldChanges) -> bool:
    old, new = fields.get("preempt", (None, None))
    return bool(set(new or ()) - set(old or ()))


def delete(changes: Sequence[Change[Qos]]) -> Iterator[Command]:
    return for_names(("delete", "qos", "where"), (change.subject.qos for change in changes))
