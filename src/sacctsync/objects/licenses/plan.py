"""The changes to licences."""

from collections.abc import Iterator

from sacctsync.config.declared import values_of
from sacctsync.errors import FileError, Problem
from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.names import is_name, nearest
from sacctsync.model.plan import Item, Notice, Prune, Unpruned
from sacctsync.model.state import Records, Values
from sacctsync.objects.comparing import addition, edit, removal
from sacctsync.objects.kind import Planning
from sacctsync.objects.licenses.files import Wanted, is_ignored, wanted_licenses
from sacctsync.objects.licenses.record import (
    COUNTS_SINCE,
    FIELDS,
    NUMBERS,
    License,
    as_counts,
    as_percentages,
    why_not_allowed,
)
from sacctsync.objects.licenses.use import timed
from sacctsync.quirks.table import lacks


def declared_values(planning: Planning) -> Records:
    return {wanted.license.key: values_of(wanted.fields) for wanted in wanted_licenses(planning.site)}


def edits(planning: Planning) -> Iterator[Item]:
    live, problems = planning.live, list[Problem]()
    for wanted in wanted_licenses(planning.site):
        stored = wanted.license.values_in(live.state)
        for item in _changes(planning, wanted, stored):
            if not isinstance(item, Change):
                yield item
                continue
            after = {**(stored or {}), **{name: new for name, (_, new) in item.fields.items()}}
            if NUMBERS & item.fields.keys():
                place = wanted.fields.get("allowed", wanted.fields["count"]).place or wanted.place
                problems += [Problem(place, f"{wanted.license.name}: {words}") for words in _unfit(after, live)]
            yield timed(item, after.get("allowed") or {}, live)
    if problems:
        raise FileError(problems)


def _changes(planning: Planning, wanted: Wanted, stored: Values | None) -> Iterator[Change[License] | Unpruned]:
    record, fields, place = wanted
    if stored is None:
        yield addition(record, fields, place)
    else:
        named = {name: value for name, value in stored.items() if name in fields}
        yield from edit(planning, record, {**record.own_values(stored), **named}, fields)


def _unfit(values: Values, live: Live) -> Iterator[str]:
    count, allowed = values["count"], values.get("allowed") or {}
    for cluster in sorted(allowed.keys() - set(live.known_clusters)):
        yield f"Slurm knows no cluster {cluster!r}{nearest(cluster, live.known_clusters)}"
    if values.get("flags") and (lack := lacks(live.release, FIELDS["flags"].since)):
        yield f"SharedPool needs {lack}"
    elif cause := why_not_allowed(values):
        yield cause
    elif lack := lacks(live.release, COUNTS_SINCE):
        percentages = as_percentages(count, allowed)
        if as_counts(count, percentages) != allowed or sum(percentages.values()) > 100:
            yield f"no whole percentages of {count} give {FIELDS['allowed'].show(allowed)}; other counts need {lack}"


def removals(planning: Planning) -> Iterator[Item]:
    settings, live = planning.site.settings, planning.live
    if not settings.licenses:
        return
    declared = {wanted.license for wanted in wanted_licenses(planning.site)}
    for record in map(License, sorted(live.state.records(License.part))):
        if record in declared or is_ignored(settings, record) or not is_name(record.server):
            continue
        allowed = (record.values_in(live.state) or {}).get("allowed", {})
        unserved = [cluster for cluster, count in allowed.items() if count and cluster not in live.clusters]
        if Prune.LICENSES not in settings.prune:
            yield Unpruned(Prune.LICENSES, removal(record))
        elif unserved:  # its jobs and reservations are unknown
            yield Notice(f"{record} is not in the files, but stays: {unserved[0]} has it, and is not served")
        else:
            yield timed(removal(record), {}, live)
