"""Reads and writes licences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.state import Records, State, Values
from sacctsync.objects.kind import Show, Source
from sacctsync.objects.licenses.record import (
    COUNTS_SINCE,
    FIELDS,
    NUMBERS,
    PERCENTAGES,
    TICKET_SERVER,
    License,
    as_counts,
    as_percentages,
)
from sacctsync.syntax import tables
from sacctsync.syntax.commands import Command, assignments, select

_TEXTS = tables.Columns([FIELDS["servertype"], FIELDS["description"]])


def read(source: Source) -> dict[str, Records]:
    return {License.part: {record.key: values for record, values in read_by_id(source.show).values()}}


def read_by_id(show: Show, *options: str) -> dict[str, tuple[License, Values]]:
    """`withclusters` leaves out the licences that no cluster has, so it takes two calls."""
    columns = tables.fenced_format("id", "name", "server", "servertype", "description") + ",count,flags"
    rows = list(tables.fenced_rows(show("resource", columns, *options), 4, trailing=2))
    parts: dict[str, dict[str, int]] = {}
    if rows:
        for number, cluster, amount in tables.rows(show("resource", "id,cluster,allowed", "withclusters"), 3):
            if cluster:
                parts.setdefault(number, {})[cluster.lower()] = int(amount or 0)
    found: dict[str, tuple[License, Values]] = {}
    for number, name, server, *texts, count, flags in rows:
        if server != TICKET_SERVER and "@" not in name:
            stored = dict(sorted(parts.get(number, {}).items()))
            values = {**_numbers(int(count or 0), flags.lower().split(","), stored), **_TEXTS.values(texts)}
            found[number] = License(f"{name}@{server}".lower()), values
    return found


def _numbers(count: int, flags: Sequence[str], stored: Mapping[str, int]) -> Values:
    values: dict[str, Any] = {"count": count}
    if "absolute" not in flags:
        values[PERCENTAGES], stored = stored, as_counts(count, stored)
    if stored:
        values["allowed"] = stored
    if "sharedpool" in flags:
        values["flags"] = ("sharedpool",)
    return values


def write(changes: Sequence[Change[License]], live: Live, after: State) -> Iterator[Command]:
    """sacctmgr reads the licences at its first `add` and never again, so all edits come before that."""
    steps = [_Steps(change, live, after) for change in changes]
    for step in steps:
        yield from step.edits()
    for step in steps:
        yield from step.additions()


class _Steps:
    """From one licence's values to the next. At no step is a cluster allowed more than before and after."""

    def __init__(self, change: Change[License], live: Live, after: State) -> None:
        self._change, self._names = change, _names(change.subject)
        self._old, self._new = change.subject.values_in(live.state) or {}, change.subject.values_in(after) or {}
        # What Slurm stores for each cluster: counts or percentages.
        self._from: Mapping[str, int] = self._old.get(PERCENTAGES, self._old.get("allowed", {}))
        self._to: Mapping[str, int] = self._new.get("allowed", {})
        self._settings = [f"count={self._new['count']}"]
        if live.release.older >= COUNTS_SINCE:
            self._settings.append(f"flags={','.join(['absolute', *self._new.get('flags', ())])}")
        else:
            self._to = as_percentages(self._new["count"], self._to)
        self._texts = assignments({n: pair for n, pair in change.fields.items() if n not in NUMBERS}, FIELDS)

    def edits(self) -> Iterator[Command]:
        if self._change.action == "add":
            return
        if self._texts:
            yield self._modify("set", *self._texts)
        if NUMBERS.isdisjoint(self._change.fields):
            return
        for cluster in sorted(self._from.keys() - self._to.keys()):
            yield ("delete", "resource", "where", *self._names, select("cluster", cluster))
        kept = sorted(self._from.keys() & self._to.keys())
        meanwhile = {cluster: min(self._from[cluster], self._to[cluster]) for cluster in kept}
        if self._old.get("flags") or self._new.get("flags"):  # a shared pool allows all or nothing
            meanwhile = {
                cluster: amount if self._keeps_its_pool(cluster) else 0 for cluster, amount in meanwhile.items()
            }
        elif PERCENTAGES not in self._old and sum(self._from.values()) > self._old["count"]:
            # Slurm lets the count fall below what is allowed, and then refuses to lower that.
            yield self._modify("set", f"count={sum(self._from.values())}")
        yield from (self._allow(c, meanwhile[c]) for c in kept if meanwhile[c] != self._from[c])
        yield self._modify("set", *self._settings)
        yield from (self._allow(c, self._to[c]) for c in kept if meanwhile[c] != self._to[c])

    def additions(self) -> Iterator[Command]:
        add = ("add", "resource", *self._names, "type=license", *self._settings)
        if self._change.action == "add":
            add += self._texts
            if not self._to:
                yield add
        for cluster in sorted(self._to.keys() - self._from.keys()):
            yield (*add, select("cluster", cluster), f"percentallowed={self._to[cluster]}")

    def _keeps_its_pool(self, cluster: str) -> bool:
        return self._change.fields.keys().isdisjoint({"count", "flags"}) and self._from[cluster] == self._to[cluster]

    def _modify(self, *words: str) -> Command:
        return "modify", "resource", "where", *self._names, *words

    def _allow(self, cluster: str, amount: int) -> Command:
        """Every release knows this word, and takes it for a count under the flag Absolute."""
        return self._modify(select("cluster", cluster), "set", f"percentallowed={amount}")


def delete(changes: Sequence[Change[License]]) -> Iterator[Command]:
    return (("delete", "resource", "where", *_names(change.subject)) for change in changes)


def _names(record: License) -> Command:
    return select("name", record.bare_name), select("server", record.server)
