"""Lets the jobs of a QOS that costs nothing past the limits that allocations set.

Slurm judges such jobs like any others. So the QOS gets endless limits of its own, which override the account's.
"""

from collections import defaultdict
from collections.abc import Iterator, Set

from sacctsync.model.causes import Why, because
from sacctsync.model.change import Qos
from sacctsync.model.controller import Controller
from sacctsync.model.money import slurm_stand_in
from sacctsync.model.overlays import Kind, Overlay, Slot
from sacctsync.model.state import State
from sacctsync.model.stops import ENDLESS_AMOUNT, ENDLESS_COUNT, OF_EVERY_JOB, RUNNING_JOBS, Stops
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation


def free_qos(situation: Situation) -> Wishes:
    settings, live = situation.site.settings, situation.live
    if not settings.shared_records or live.outages:
        return
    enforced = {key: it for key, it in situation.allocations.items() if it.stops and key.cluster in live.controllers}
    stops = Stops(enforced.keys(), situation.planned, live)
    needed: dict[Qos, dict[Slot, int]] = defaultdict(dict)
    for key, allocation in enforced.items():
        for name in stops.free_qos(key):
            granted = set(map(slurm_stand_in, allocation.tres))
            limits = _endless_limits(name, granted, live.controllers[key.cluster], situation.planned)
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


def _endless_limits(qos: str, granted: Set[str], controller: Controller, state: State) -> Iterator[tuple[Slot, int]]:
    """Limits on minutes, where they can serve: these jobs use none, so no limit that a site has set is weakened."""
    flags = (state.qos.get(name, {}).get("flags", ()) for name in (qos, *controller.partition_qos))
    # Under DenyOnLimit, a job without --time would get its time limit from the endless minutes.
    by_minutes = not controller.usage_rules.stops_at_limit and not any("denyonlimit" in some for some in flags)
    for tres in granted:
        if by_minutes:
            yield Slot("grptresrunmins", tres), ENDLESS_AMOUNT
            if "safe" in controller.usage_rules.enforce:
                yield Slot("grptresmins", tres), ENDLESS_AMOUNT
        elif tres in OF_EVERY_JOB or tres == "billing":
            yield RUNNING_JOBS, ENDLESS_COUNT
        else:
            yield Slot("grptres", tres), ENDLESS_AMOUNT
