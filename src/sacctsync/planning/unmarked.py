"""Tells our values from a person's where no mark does: on Slurm 22.05, and where there is no record either."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from sacctsync.allocations.balance import allocations_by_row, allocations_of
from sacctsync.config.allocation import Allocation
from sacctsync.config.declared import Declarations, lasting_values, past_and_present_temporaries, slots_of
from sacctsync.config.site import Site
from sacctsync.model.change import Qos, Row
from sacctsync.model.decoded import Decoded
from sacctsync.model.live import Live
from sacctsync.model.money import slurm_stand_in
from sacctsync.model.overlays import CLOSINGS, FOR_ALLOCATIONS, Kind, Layered, Overlay, Slot, Slots, with_slots
from sacctsync.model.state import Key, Values
from sacctsync.model.stops import NODE_MINUTES, NODES, RUNNING_JOBS, SUBMITTED_JOBS, is_closed
from sacctsync.planning.wanted import Wanted


def recognise(site: Site, wanted: Wanted, live: Live) -> Decoded:
    """Slurm's rows, with the overlays that only their values and the files can show."""
    decoded = live.decoded
    rows = dict(decoded.rows)

    def note(row: Row, layered: Layered) -> None:
        if layered.overlays:
            rows[row] = layered

    for row, fields in _never_recorded(site, wanted, live):
        note(row, _with_temporary(decoded[row], fields))
    if not live.has_comments:
        for key, kind in _said_to_be_closed_or_open(site, wanted, live):
            note(key, _with_closing(rows.get(key) or decoded[key], kind, wanted.state.associations.get(key, {})))
        for key, allocation, declared in _holders(site, wanted, live, wanted.clusters):
            note(key, with_allocation(key, rows.get(key) or decoded[key], allocation, declared, live))
    for key, allocation, declared in _holders(site, wanted, live, set(wanted.clusters) - live.applied.clusters):
        if (allocation.reduced_values or allocation.fallback_qos) and not live.decoded.has(key, *FOR_ALLOCATIONS):
            note(key, _with_reduction(rows.get(key) or decoded[key], allocation, declared))
    for key, slots in _caps_without_record(site, wanted, live):
        note(key, _claimed(rows.get(key) or decoded[key], Kind.DEAR, slots))
    return decoded if rows == decoded.rows else replace(decoded, rows=rows)


def why_irreversible(wanted: Wanted, live: Live, key: Key, layered: Layered, sets: Slots) -> str:
    """Without a mark, an undeclared value under a stop would be lost with the record of the last apply."""
    declared = set(wanted.state.associations.get(key, {}))
    if key not in wanted.sources:  # what its row has set, it sets again when it returns
        declared.update(*live.applied.values.get(key, ()))
    lost = [slot.field for slot in sets if slot.value_in(layered.own) and slot.field not in declared]
    if live.has_comments or not lost:
        return ""
    return f"this Slurm has no comment in which to keep its {lost[0]} meanwhile; declare that value first"


def with_allocation(key: Key, layered: Layered, allocation: Allocation, declared: Values, live: Live) -> Layered:
    """On a row with an allocation, an undeclared 0 is taken for its stop."""
    granted = sorted(set(map(slurm_stand_in, allocation.tres)))
    stops = [Slot(field, tres) for field in ("grptres", "grptresrunmins") for tres in granted]
    stops += [RUNNING_JOBS, NODES, NODE_MINUTES]
    layered = _claimed(layered, Kind.USED_UP, _zeros(layered.own, declared, stops))
    if allocation.stops and key.cluster not in live.applied.clusters:
        quotas = (Slot("grptresmins", tres) for tres in allocation.slurm_tres)
        limits = [slot for slot in quotas if slot.value_in(layered.own) is not None]
        layered = _claimed(layered, Kind.ALLOCATION, limits)
    return layered


def _with_reduction(layered: Layered, allocation: Allocation, declared: Values) -> Layered:
    """Undeclared values that are just what `used_up` would set are taken for its."""
    sets, own = slots_of(allocation.reduced_values), layered.own
    if qos := allocation.fallback_qos:
        sets = {Slot("defaultqos"): qos}
        if own.get("qos") == (f"+{qos}",):
            sets[Slot("qos")] = own["qos"]
    undeclared = {slot: value for slot, value in sets.items() if slot.value_in(declared) is None}
    if any(slot.value_in(own) != value for slot, value in undeclared.items()):
        return layered
    return _claimed(layered, Kind.REDUCED, [slot for slot, value in undeclared.items() if value is not None])


def _with_closing(layered: Layered, kind: Kind, declared: Values) -> Layered:
    if not is_closed(layered.own) or not CLOSINGS.isdisjoint(layered.overlays):
        return layered
    return _claimed(layered, kind, _zeros(layered.own, declared, [SUBMITTED_JOBS, RUNNING_JOBS, NODES]))


def _with_temporary(layered: Layered, fields: Declarations) -> Layered:
    lasting = lasting_values(fields)
    slots = [
        slot
        for slot, value in past_and_present_temporaries(fields)
        if value is not None and slot.value_in(layered.own) == value != slot.value_in(lasting)
    ]
    return _claimed(layered, Kind.TEMPORARY, slots)


def _zeros(own: Values, declared: Values, slots: Iterable[Slot]) -> list[Slot]:
    return [slot for slot in slots if slot.value_in(own) == 0 and slot.value_in(declared) != 0]


def _claimed(layered: Layered, kind: Kind, slots: list[Slot]) -> Layered:
    """The values in these slots become the overlay's. What lay under them is not known."""
    if not slots or kind in layered.overlays:
        return layered
    overlay = Overlay({slot: slot.value_in(layered.own) for slot in slots})
    return Layered(with_slots(layered.own, dict.fromkeys(slots)), {**layered.overlays, kind: overlay})


def _holders(
    site: Site, wanted: Wanted, live: Live, clusters: Collection[str]
) -> Iterator[tuple[Key, Allocation, Values]]:
    """Slurm's rows that have an allocation, each with its declared values."""
    for key, allocation in allocations_by_row(site, clusters, live.state).items():
        if key.of_account in wanted.sources and key in live.state.associations:
            yield key, allocation, wanted.state.associations.get(key, {})


def _never_recorded(site: Site, wanted: Wanted, live: Live) -> Iterator[tuple[Row, Declarations]]:
    """The rows with temporary items, where no record says whether we have set their values."""
    unknown = set(wanted.clusters) - live.applied.clusters
    if not unknown:
        return
    for key, source in wanted.sources.items():
        if source.has_temporary and key.cluster in unknown and key in live.state.associations:
            yield key, source.fields
    if site.settings.shared_records and not live.applied.clusters:
        yield from ((Qos(name), fields) for name, fields in site.qos.items() if name in live.state.qos)


def _caps_without_record(site: Site, wanted: Wanted, live: Live) -> Iterator[tuple[Key, list[Slot]]]:
    """A QOS is let past our caps on dear jobs only while the site has no such limit of its own."""
    decoded = live.decoded
    slots = {slot for qos in decoded.qos_with(Kind.DEAR) for slot in decoded[qos].overlays[Kind.DEAR].sets}
    if not slots:
        return
    for key in allocations_of(site, wanted.clusters):
        if key.cluster not in live.applied.clusters and key in wanted.sources and key in live.state.associations:
            own, declared = decoded[key].own, wanted.state.associations[key]
            yield key, [it for it in sorted(slots) if it.value_in(own) is not None and it.value_in(declared) is None]


def _said_to_be_closed_or_open(site: Site, wanted: Wanted, live: Live) -> Iterator[tuple[Key, Kind]]:
    members = {key[:3]: said for key, said in wanted.closed.items()}
    if not members and not wanted.suspended:
        return
    for key in live.state.associations:
        said = members.get(key[:3]) or wanted.suspended.get(key.user)
        # An excluded user's block looks like a suspension, and must not be lifted as one.
        if said and key.cluster in wanted.clusters and (said.reason or key.user not in site.settings.exclude_users):
            yield key, said.kind
