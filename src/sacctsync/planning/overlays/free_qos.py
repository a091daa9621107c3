"""Lets the jobs of a QOS that costs nothing, or that is a fallback, past the limits that allocations set.

Slurm judges such jobs like any others. So the QOS gets endless limits of its own, which override the account's.
"""

from collections import defaultdict
from collections.abc import Iterator, Set

from sacctsync.model.causes import Why, because
from sacctsync.model.change import Qos
from sacctsync.model.controller import Controller
from sacctsync.model.money import slurm_stand_in
from sacctsync.model.overlays import STOPS, Kind, Overlay, Slot
from sacctsync.model.qos_reach import overriding
from sacctsync.model.state import Key, State
from sacctsync.model.stops import ENDLESS_AMOUNT, ENDLESS_COUNT, NODE_MINUTES, OF_EVERY_JOB, RUNNING_JOBS, Stops
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation


def free_qos(situation: Situation) -> Wishes:
    settings, live = situation.site.settings, situation.live
    if not settings.shared_records or live.outages:
        return
    enforced = {
        key: allocation
        for key, allocation in situation.allocations.items()
        if (allocation.stops or allocation.fallback_qos) and key.cluster in live.controllers
    }
    stops = Stops(enforced.keys(), situation.planned, live)
    taken = _limits_of_the_site(situation) if enforced else set()
    needed: dict[Qos, dict[Slot, int]] = defaultdict(dict)
    for key, allocation in enforced.items():
        controller, granted = live.controllers[key.cluster], set(map(slurm_stand_in, allocation.tres))
        spared = stops.free_qos(key)
        if not allocation.fallback_qos:
            for name in spared:
                needed[Qos(name)].update(_endless_limits(key, granted, stops, taken, situation))
        elif allocation.fallback_qos in situation.planned.qos:
            spared.append(allocation.fallback_qos)
            limits = dict(_past_a_fallback({*stops.charged_qos(key), *spared}, granted, controller, situation.planned))
            for name in spared:
                needed[Qos(name)].update(limits)
    for qos in dict.fromkeys([*needed, *situation.before.qos_with(Kind.FREE)]):
        if settings.ignore.one_qos(qos.qos):
            continue
        below = situation.resolver.layered(qos).without([Kind.FREE]).resolved()
        sets = {slot: amount for slot, amount in sorted(needed[qos].items()) if slot.value_in(below) is None}
        if sets:
            yield Lay(qos, Kind.FREE, Overlay(sets), because(Why.FREE_QOS))
        else:
            yield Lift(qos, Kind.FREE, because(Why.NOT_NEEDED))


def _endless_limits(
    key: Key, granted: Set[str], stops: Stops, taken: Set[Slot], situation: Situation
) -> Iterator[tuple[Slot, int]]:
    """Limits on minutes, where they can serve: these jobs use none, so no limit that a site has set is weakened."""
    rules = situation.live.controllers[key.cluster].usage_rules
    for tres in granted:
        if not rules.stops_at_limit and not stops.minutes_do_harm(key):
            yield Slot("grptresrunmins", tres), ENDLESS_AMOUNT
            if "safe" in rules.enforce:
                yield Slot("grptresmins", tres), ENDLESS_AMOUNT
            continue
        choices = {Slot("grptres", tres): ENDLESS_AMOUNT}
        if tres in OF_EVERY_JOB or tres == "billing":
            choices = {RUNNING_JOBS: ENDLESS_COUNT} | ({} if rules.stops_at_limit else choices)
        for slot, amount in choices.items():
            if not overriding(situation.planned, stops.charged_qos(key), *slot) and slot not in taken:
                yield slot, amount
                break


def _limits_of_the_site(situation: Situation) -> set[Slot]:
    """The limits on running work that the files or a person have put on any association. An endless one lifts them."""
    found = set()
    for key, values in situation.planned.associations.items():
        if "grpjobs" not in values and "grptres" not in values:
            continue
        own = situation.resolver.layered(key).without(STOPS).resolved()
        found |= {Slot("grptres", tres) for tres in own.get("grptres", ())}
        if "grpjobs" in own:
            found.add(RUNNING_JOBS)
    return found


def _past_a_fallback(
    qos: Set[str], granted: Set[str], controller: Controller, state: State
) -> Iterator[tuple[Slot, int]]:
    """Other limits than a free QOS's, so that the fallback does not get past the stop of an account that has none."""
    # Under DenyOnLimit, a limit on minutes would refuse the jobs that are to wait.
    is_strict = any("denyonlimit" in state.qos.get(name, {}).get("flags", ()) for name in qos)
    for tres in granted:
        if tres not in OF_EVERY_JOB and tres != "billing":
            yield Slot("grptres" if is_strict else "grptresrunmins", tres), ENDLESS_AMOUNT
        elif is_strict or controller.usage_rules.stops_at_limit:
            yield RUNNING_JOBS, ENDLESS_COUNT
        else:
            yield NODE_MINUTES, ENDLESS_AMOUNT
