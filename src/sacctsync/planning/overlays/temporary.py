"""Gives rows the values of the `temporary` items that are in force."""

from collections.abc import Iterator

from sacctsync.config.declared import Declarations, temporary_values
from sacctsync.model.causes import Cause, Why, because
from sacctsync.model.change import Qos, Row
from sacctsync.model.overlays import Kind, Overlay
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation


def temporary(situation: Situation) -> Wishes:
    in_force = set()
    for row, fields in _with_temporary_items(situation):
        if sets := temporary_values(fields):
            in_force.add(row)
            causes = tuple(Cause(Why.STATED, str(fields[slot.field])) for slot in sets)
            yield Lay(row, Kind.TEMPORARY, Overlay(sets), causes)
    for row in situation.before.rows_with(Kind.TEMPORARY):
        if row not in in_force and _is_ours_to_end(situation, row):
            yield Lift(row, Kind.TEMPORARY, because(Why.TEMPORARY_OVER))


def _with_temporary_items(situation: Situation) -> Iterator[tuple[Row, Declarations]]:
    yield from ((key, source.fields) for key, source in situation.wanted.sources.items() if source.has_temporary)
    if situation.site.settings.shared_records:
        yield from ((Qos(name), fields) for name, fields in situation.site.qos.items())


def _is_ours_to_end(situation: Situation, row: Row) -> bool:
    """A row that has left the files loses its temporary values too, unless its source could not be read."""
    site, wanted = situation.site, situation.wanted
    was_applied_here = row in situation.live.applied.rows
    if isinstance(row, Qos):
        if not site.settings.shared_records or site.settings.ignore.one_qos(row.qos):
            return False
        return row.qos in site.qos or was_applied_here
    if row in wanted.sources:
        return True
    if row.cluster not in wanted.clusters or is_ignored(site, row):
        return False
    is_unknown = row.of_account in wanted.unreadable or row.of_account in situation.orphans.undecided
    return was_applied_here and not is_unknown
