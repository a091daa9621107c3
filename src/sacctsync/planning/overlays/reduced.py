"""What a used-up allocation gets in place of the plain stop: other values, or a QOS to fall back on."""

from collections.abc import Iterator, Mapping
from typing import Any

from sacctsync.allocations import words
from sacctsync.allocations.balance import Balance
from sacctsync.config.declared import slots_of
from sacctsync.model.causes import Causes, Why, because
from sacctsync.model.inheritance import is_relative
from sacctsync.model.overlays import Kind, Overlay, Slot
from sacctsync.model.plan import Notice
from sacctsync.model.state import Key, Values
from sacctsync.model.stops import with_all_below
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation

_QOS_LIST, _DEFAULT_QOS = Slot("qos"), Slot("defaultqos")


def reduced(situation: Situation) -> Wishes:
    sets: dict[Key, dict[Slot, Any]] = {}
    causes: dict[Key, Causes] = {}
    undecided = set()
    # From the top down, so that the nearest allocation chooses a member's default QOS.
    for holder in sorted(_with_another_way(situation), key=situation.planned.depth):
        found = situation.balance(holder)
        if found is None or found.unknown:
            undecided.add(holder)
        elif found.used_up:
            cause = because(Why.ALLOCATION, words.summary(found, found.time), found.allocation.place)
            if blocker := _ignored_row_in_the_way(situation, holder, found.allocation.fallback_qos):
                yield Notice(f"the jobs of {holder} wait, since the ignored {blocker} lacks its fallback QOS")
                continue
            for row, slots in _values(situation, holder, found, sets):
                sets[row], causes[row] = sets.get(row, {}) | slots, cause
    yield from (Lay(row, Kind.REDUCED, Overlay(slots), causes[row]) for row, slots in sets.items())
    for row in situation.before.associations_with(Kind.REDUCED):
        lineage = set(situation.planned.lineage(row))
        if row not in sets and row.of_account in situation.wanted.sources and undecided.isdisjoint(lineage):
            yield _ended(situation, row)


def _with_another_way(situation: Situation) -> list[Key]:
    return [key for key, it in situation.allocations.items() if it.fallback_qos or it.reduced_values]


def _values(
    situation: Situation, holder: Key, found: Balance, so_far: Mapping[Key, Mapping[Slot, Any]]
) -> Iterator[tuple[Key, dict[Slot, Any]]]:
    qos = found.allocation.fallback_qos
    if not qos:
        yield holder, slots_of(found.allocation.reduced_values)
        return
    for row in _rows_with_own_qos(situation, holder):
        own = _below(situation, row)
        slots: dict[Slot, Any] = {}
        listed = so_far.get(row, {}).get(_QOS_LIST, own.get("qos"))
        if row == holder or "defaultqos" in own:
            slots[_DEFAULT_QOS] = qos
        if (wider := _with_access(listed, qos, is_holder=row == holder)) != listed:
            slots[_QOS_LIST] = wider
        if slots and not is_ignored(situation.site, row):
            yield row, slots


def _with_access(listed: tuple[str, ...] | None, qos: str, *, is_holder: bool) -> tuple[str, ...] | None:
    """A row below the holder that has no list of its own, or a relative one, gets the QOS from the holder."""
    if listed and not is_relative(listed):
        return tuple(sorted({*listed, qos}))
    changes = set(listed or ()) - {f"-{qos}"}
    if is_holder:
        changes.add(f"+{qos}")
    return tuple(sorted(changes)) or None


def _rows_with_own_qos(situation: Situation, holder: Key) -> list[Key]:
    """The holder, and whatever below it has a QOS list or a default QOS of its own."""
    if holder.user:
        return [holder]
    rows = with_all_below(situation.planned, {holder}) - {holder}
    return [holder, *sorted(row for row in rows if _below(situation, row).keys() & {"qos", "defaultqos"})]


def _ignored_row_in_the_way(situation: Situation, holder: Key, qos: str) -> Key | None:
    """It would inherit the QOS as its default, which Slurm refuses unless its list has it."""
    if not qos:
        return None
    for row in _rows_with_own_qos(situation, holder)[1:]:
        own = _below(situation, row)
        lacks_it = _with_access(own.get("qos"), qos, is_holder=False) != own.get("qos")
        if lacks_it and "defaultqos" not in own and is_ignored(situation.site, row):
            return row
    return None


def _ended(situation: Situation, row: Key) -> Lay | Lift:
    """Access to the QOS outlasts the jobs that are queued under it, since Slurm would never start them without it."""
    causes, present = because(Why.HOURS_AGAIN), situation.before.overlay(row, Kind.REDUCED)
    if present and _QOS_LIST in present.sets:
        names = {
            name.lstrip("+-")
            for name in set(present.sets[_QOS_LIST] or ()) ^ set(_below(situation, row).get("qos", ()))
        }
        if _has_jobs_under(situation, row, names):
            return Lay(row, Kind.REDUCED, Overlay({_QOS_LIST: present.sets[_QOS_LIST]}), causes)
    return Lift(row, Kind.REDUCED, causes)


def _has_jobs_under(situation: Situation, row: Key, qos: set[str]) -> bool:
    """Without its controller, it may have."""
    controller = situation.live.controllers.get(row.cluster)
    if controller is None:
        return row.cluster in situation.live.outages
    members = {
        Key(row.cluster, job.account, job.user)
        for job in controller.jobs
        if job.pending and qos.intersection(job.qos_names)
    }
    return any(row._replace(partition="") in situation.planned.lineage(member) for member in members)


def _below(situation: Situation, row: Key) -> Values:
    return situation.resolver.layered(row).without([Kind.REDUCED]).resolved()
