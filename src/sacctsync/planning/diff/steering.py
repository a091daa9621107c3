"""The stage that takes what allocations have set out of the live state, and later puts the new values back."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sacctsync.allocations.balance import allocations_of
from sacctsync.allocations.lost_records import doubting_lost_records
from sacctsync.allocations.steered import Steered, is_marked, join, split
from sacctsync.config.allocation import Allocation
from sacctsync.config.site import Site
from sacctsync.model.change import ROUTINE, changes_to
from sacctsync.model.live import Live
from sacctsync.model.plan import Code, Held, Part
from sacctsync.model.state import Key, State
from sacctsync.planning import stopping
from sacctsync.planning.diff.allocation_limits import AllocationLimits
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.overlay import Layer, overlay
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.table import Quirk


@dataclass(frozen=True)
class Unsteered:
    """Slurm as the earlier stages see it: without anything that allocations have set."""

    live: Live
    allocations: Mapping[Key, Allocation]
    steered: Mapping[Key, Steered]  # what was taken out, also where the allocation has left the files


def set_steering_aside(site: Site, wanted: Wanted, live: Live) -> Unsteered:
    allocations, have = allocations_of(site, wanted.clusters), live.state.associations
    can_mark = Quirk.COMMENTS.applies(live.release)
    accounts = (Key(cluster, name) for cluster in wanted.clusters for name in site.tree(cluster))
    parts = {
        key: split(have[key], allocations[key].minutes if key in allocations else (), source.values, can_mark=can_mark)
        for key in accounts
        if key in have and (key in allocations or is_marked(have[key])) and (source := wanted.sources.get(key))
    }
    if parts:
        own = {key: values for key, (values, _) in parts.items()}
        live = replace(live, state=replace(live.state, associations={**have, **own}))
    return Unsteered(live, allocations, {key: steered for key, (_, steered) in parts.items()})


def with_steering(earlier: Part, site: Site, wanted: Wanted, live: Live, unsteered: Unsteered) -> Part:
    """`earlier` was planned from `unsteered.live`."""
    if not (unsteered.allocations or unsteered.steered):
        return earlier
    planned = carry_out(unsteered.live.state, earlier.changes)
    reach = stopping.qos_within_reach(unsteered.allocations.keys(), planned, live)
    edited = {change.subject for change in earlier.changes}
    layers = {
        key: Layer(planned.associations[key], "its allocation has left the files")
        for key in unsteered.steered.keys() - unsteered.allocations.keys()
    }
    first = doubting_lost_records(live.first_reading or live, unsteered.allocations)
    remarks = Part()
    for cluster in wanted.clusters:
        limits = AllocationLimits(cluster, site, wanted, live, first, planned, reach)
        for key, allocation in unsteered.allocations.items():
            if key.cluster == cluster:
                steered, why = limits.steer(key, allocation, unsteered.steered.get(key, Steered()))
                values = join(planned.associations[key], steered, can_mark=limits.can_mark)
                layers[key] = Layer(values, "" if why == ROUTINE and key in edited else why)
        if rest := _without_unsafe_moves(earlier, cluster, limits.stuck, live.state, planned):
            return with_steering(rest, site, wanted, live, unsteered)
        remarks += limits.remarks()
    return overlay(earlier, live.state, layers) + remarks


def _without_unsafe_moves(
    earlier: Part, cluster: str, stuck: Mapping[Key, Code], have: State, planned: State
) -> Part | None:
    """An account that moves in brings its count along, which under a limit that stays could end running jobs.

    All moves on the cluster then wait, since some of them alone could make a cycle. None if nothing has to wait.
    """
    edits = changes_to(Key, earlier.changes, "modify") if stuck else ()
    moves = {c.subject: c for c in edits if c.subject.cluster == cluster and "parent" in c.fields}
    entered = {link for key in moves for link in {*planned.lineage(key)} - {*have.lineage(key)}}
    if not (key := min(entered & stuck.keys(), default=None)):
        return None
    cause = f"the limit of {key} cannot be raised now, and usage that moves in could end its running jobs"
    held, changes = [], []
    for change in earlier.changes:
        if change.subject not in moves:
            changes.append(change)
            continue
        others = dict(change.fields)
        held.append(Held(change._replace(fields={"parent": others.pop("parent")}), stuck[key], cause))
        changes += [change._replace(fields=others)] if others else []
    return replace(earlier, changes=tuple(changes), held=(*earlier.held, *held))
