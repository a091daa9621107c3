"""Lets the jobs of a QOS that costs nothing, or that is a fallback, past the limits that allocations set.

Slurm judges such jobs like any others. So the QOS gets endless limits of its own, which override the account's.
"""

from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import replace

from sacctsync.model.causes import Why, because
from sacctsync.model.change import Qos
from sacctsync.model.money import slurm_stand_in
from sacctsync.model.overlays import STOPS, Kind, Overlay, Slot, with_slots
from sacctsync.model.qos_reach import overriding, usage_factor
from sacctsync.model.state import Key, State, Values
from sacctsync.model.stops import ENDLESS_AMOUNT, ENDLESS_COUNT, NODE_MINUTES, OF_EVERY_JOB, RUNNING_JOBS, Stops
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation

_Needed = dict[str, dict[Slot, int]]  # by QOS


def free_qos(situation: Situation) -> Wishes:
    settings = situation.site.settings
    if not settings.shared_records:
        return
    needed = _still_harmless(situation) if situation.live.outages else _needed(situation)
    for qos in dict.fromkeys([*map(Qos, needed), *situation.before.qos_with(Kind.FREE)]):
        if settings.ignore.one_qos(qos.qos):
            continue
        below = _below(situation, qos.qos)
        limits = sorted(needed.get(qos.qos, {}).items())
        sets = {slot: amount for slot, amount in limits if slot.value_in(below) is None}
        if sets:
            yield Lay(qos, Kind.FREE, Overlay(sets), because(Why.FREE_QOS))
        else:
            yield Lift(qos, Kind.FREE, because(Why.NOT_NEEDED))


def _below(situation: Situation, qos: str) -> Values:
    return situation.resolver.layered(Qos(qos)).without([Kind.FREE]).resolved()


def _still_harmless(situation: Situation) -> _Needed:
    """Without a controller no limit is chosen anew, but one that would override the site's must go all the same."""
    present = {qos.qos: situation.before[qos].overlays[Kind.FREE].sets for qos in situation.before.qos_with(Kind.FREE)}
    taken = _limits_of_the_site(situation) if present else set()
    return {
        name: {slot: amount for slot, amount in sets.items() if not _weakens(name, slot, taken, situation.planned)}
        for name, sets in present.items()
    }


def _needed(situation: Situation) -> _Needed:
    """Earlier runs' endless limits play no part in the choice, so that one run gets to the end."""
    live, planned = situation.live, situation.planned
    has_free_qos = any(usage_factor(planned, name) == 0 for name in planned.qos)
    enforced = {
        key: allocation
        for key, allocation in situation.allocations.items()
        if ((allocation.stops and has_free_qos) or allocation.fallback_qos) and key.cluster in live.controllers
    }
    if not enforced:
        return {}
    stops, taken = Stops(enforced.keys(), planned, live), _limits_of_the_site(situation)
    needed: _Needed = defaultdict(dict)
    state = replace(planned, qos={name: _below(situation, name) for name in planned.qos})
    for key, allocation in enforced.items():
        if allocation.fallback_qos in planned.qos:
            limits = dict(_past_a_fallback(key, stops, taken, state, situation))
            for name in [*stops.free_qos(key), allocation.fallback_qos]:
                needed[name].update(limits)
    # To an account without a fallback, that QOS is one more whose jobs must be stopped.
    state = replace(state, qos={name: with_slots(values, needed.get(name, {})) for name, values in state.qos.items()})
    for key, allocation in enforced.items():
        if not allocation.fallback_qos:
            for name in stops.free_qos(key):
                needed[name].update(_endless_limits(key, stops, taken, state, situation))
    return needed


def _endless_limits(
    key: Key, stops: Stops, taken: Set[Slot], state: State, situation: Situation
) -> Iterator[tuple[Slot, int]]:
    """Limits on minutes, where they can serve: these jobs use none, so no limit that a site has set is weakened."""
    rules = situation.live.controllers[key.cluster].usage_rules
    for tres in map(slurm_stand_in, situation.allocations[key].tres):
        if not rules.stops_at_limit and not stops.minutes_do_harm(key):
            yield Slot("grptresrunmins", tres), ENDLESS_AMOUNT
            if "safe" in rules.enforce:
                yield Slot("grptresmins", tres), ENDLESS_AMOUNT
            continue
        choices = {Slot("grptres", tres): ENDLESS_AMOUNT}
        if tres in OF_EVERY_JOB or tres == "billing":
            choices = {RUNNING_JOBS: ENDLESS_COUNT} | ({} if rules.stops_at_limit else choices)
        for slot, amount in choices.items():
            if not overriding(state, stops.charged_qos(key), *slot) and slot not in taken:
                yield slot, amount
                break


def _past_a_fallback(
    key: Key, stops: Stops, taken: Set[Slot], state: State, situation: Situation
) -> Iterator[tuple[Slot, int]]:
    """Other limits than a free QOS's, so that the fallback does not get past the stop of an account that has none."""
    fallback, rules = situation.allocations[key].fallback_qos, situation.live.controllers[key.cluster].usage_rules
    stopped = stops.charged_qos(key) - {fallback}
    # Under DenyOnLimit, a limit on minutes would refuse the jobs that are to wait.
    names = [*stopped, *stops.free_qos(key), fallback]
    is_strict = any("denyonlimit" in state.qos.get(name, {}).get("flags", ()) for name in names)
    for tres in map(slurm_stand_in, situation.allocations[key].tres):
        by_amount = Slot("grptres", tres)
        if tres not in OF_EVERY_JOB and tres != "billing":
            choices = [by_amount] if is_strict else [Slot("grptresrunmins", tres), by_amount]
        elif rules.stops_at_limit:
            choices = [RUNNING_JOBS]
        else:
            choices = [RUNNING_JOBS if is_strict else NODE_MINUTES, by_amount]
        for slot in choices:
            if not overriding(state, stopped, *slot) and not _weakens(fallback, slot, taken, state):
                yield slot, ENDLESS_COUNT if slot == RUNNING_JOBS else ENDLESS_AMOUNT
                break


def _weakens(qos: str, slot: Slot, taken: Set[Slot], state: State) -> bool:
    """A free QOS's jobs use no minutes."""
    return slot in taken and (slot.field != "grptresrunmins" or usage_factor(state, qos) > 0)


def _limits_of_the_site(situation: Situation) -> set[Slot]:
    """The limits on running work that the files or a person have put on any association. An endless one lifts them."""
    found = set()
    for key, values in situation.planned.associations.items():
        if "grpjobs" not in values and "grptres" not in values and "grptresrunmins" not in values:
            continue
        own = situation.resolver.layered(key).without(STOPS).resolved()
        slots = [Slot(field, tres) for field in ("grptres", "grptresrunmins") for tres in own.get(field, ())]
        for slot in [RUNNING_JOBS, *slots]:
            amount = slot.value_in(own)
            if amount or (amount == 0 and not _may_be_a_lost_stop(situation, key, slot)):
                found.add(slot)
    return found


def _may_be_a_lost_stop(situation: Situation, key: Key, slot: Slot) -> bool:
    """With its mark and the record gone, a stop is known as ours again only if the same one is chosen."""
    if key.cluster in situation.live.applied.clusters or key not in situation.allocations:
        return False
    return slot.value_in(situation.wanted.state.associations.get(key, {})) is None
