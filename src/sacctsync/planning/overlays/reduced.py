"""What a used-up allocation gets in place of the plain stop: other values, or a QOS to fall back on."""

from collections.abc import Iterator, Mapping
from typing import Any

from sacctsync.allocations import words
from sacctsync.allocations.balance import Balance
from sacctsync.config.declared import slots_of
from sacctsync.model.causes import Causes, Why, because
from sacctsync.model.change import Change
from sacctsync.model.inheritance import is_relative
from sacctsync.model.overlays import Kind, Overlay, Slot, Slots
from sacctsync.model.plan import Code, Held, Notice
from sacctsync.model.state import Key, Values
from sacctsync.model.stops import with_all_below
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation
from sacctsync.planning.unmarked import why_irreversible

_QOS_LIST, _DEFAULT_QOS = Slot("qos"), Slot("defaultqos")


def reduced(situation: Situation) -> Wishes:
    sets: dict[Key, dict[Slot, Any]] = {}
    causes: dict[Key, Causes] = {}
    undecided = set()
    # From the top down, so that the nearest allocation chooses a member's default QOS.
    for holder in sorted(_holders(situation), key=situation.planned.depth):
        found = situation.balance(holder)
        if found is None or found.unknown:
            undecided.add(holder)
        elif found.used_up:
            cause = because(Why.ALLOCATION, words.summary(found, found.time), found.allocation.place)
            if blocker := _ignored_row_in_the_way(situation, holder, found.allocation.fallback_qos):
                yield Notice(f"the jobs of {holder} wait, since the ignored {blocker} lacks its fallback QOS")
                continue
            values = dict(_values(situation, holder, found, sets))
            if loss := _why_irreversible(situation, values):
                yield Held(Change("modify", holder, {}, cause), Code.NO_MARK, loss)
                continue
            for row, slots in values.items():
                sets[row], causes[row] = sets.get(row, {}) | slots, cause
    yield from (Lay(row, Kind.REDUCED, Overlay(slots), causes[row]) for row, slots in sets.items())
    for row in situation.before.associations_with(Kind.REDUCED):
        lineage = set(situation.planned.lineage(row))
        if row not in sets and row.of_account in situation.wanted.sources and undecided.isdisjoint(lineage):
            yield _lift_or_keep_access(situation, row)


def _holders(situation: Situation) -> list[Key]:
    return [key for key, it in situation.allocations.items() if it.fallback_qos or it.reduced_values]


def _why_irreversible(situation: Situation, values: Mapping[Key, Slots]) -> str:
    for row, slots in values.items():
        if loss := why_irreversible(situation.wanted, situation.live, row, situation.resolver.layered(row), slots):
            return f"{row}: {loss}"
    return ""


def _values(
    situation: Situation, holder: Key, found: Balance, so_far: Mapping[Key, Mapping[Slot, Any]]
) -> Iterator[tuple[Key, dict[Slot, Any]]]:
    qos = found.allocation.fallback_qos
    if not qos:
        yield holder, slots_of(found.allocation.reduced_values)
        return
    for row in _rows_with_own_qos(situation, holder):
        own = _unreduced(situation, row)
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
    return [holder, *sorted(row for row in rows if _unreduced(situation, row).keys() & {"qos", "defaultqos"})]


def _ignored_row_in_the_way(situation: Situation, holder: Key, qos: str) -> Key | None:
    """It would inherit the QOS as its default, which Slurm refuses unless its list has it."""
    if not qos:
        return None
    for row in _rows_with_own_qos(situation, holder)[1:]:
        own = _unreduced(situation, row)
        lacks_it = _with_access(own.get("qos"), qos, is_holder=False) != own.get("qos")
        if lacks_it and "defaultqos" not in own and is_ignored(situation.site, row):
            return row
    return None


def _lift_or_keep_access(situation: Situation, row: Key) -> Lay | Lift:
    """Access to a QOS outlasts the jobs that are queued under it, since Slurm would never start them without it."""
    causes, before = because(Why.HOURS_AGAIN), situation.before[row]
    had = set(before.overlays[Kind.REDUCED].sets.get(_QOS_LIST) or ())
    under = set(before.without([Kind.REDUCED]).resolved().get("qos", ()))
    lent = {name.lstrip("+") for name in had - under if not name.startswith("-")}
    if _QOS_LIST in before.overlays[Kind.REDUCED].sets:
        lent |= {name[1:] for name in under - had if name.startswith("-")}
    own = listed = _unreduced(situation, row).get("qos")
    for qos in sorted(lent):
        if _has_jobs_under(situation, row, qos):
            listed = _with_access(listed, qos, is_holder=True)
    if listed == own:
        return Lift(row, Kind.REDUCED, causes)
    return Lay(row, Kind.REDUCED, Overlay({_QOS_LIST: listed}), causes)


def _has_jobs_under(situation: Situation, row: Key, qos: str) -> bool:
    """Without its controller, it may have."""
    controller = situation.live.controllers.get(row.cluster)
    if controller is None:
        return row.cluster in situation.live.outages
    members = {
        Key(row.cluster, job.account, job.user) for job in controller.jobs if job.pending and qos in job.qos_names
    }
    return any(row._replace(partition="") in situation.planned.lineage(member) for member in members)


def _unreduced(situation: Situation, row: Key) -> Values:
    return situation.resolver.layered(row).without([Kind.REDUCED]).resolved()
