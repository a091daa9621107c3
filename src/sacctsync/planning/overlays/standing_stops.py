"""While a controller is down, the stops of used-up allocations stay. This names those that do not do their job."""

from sacctsync.model.causes import Why, because
from sacctsync.model.change import Change
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Code, Held
from sacctsync.model.stops import Stops
from sacctsync.planning.resolver import Wishes
from sacctsync.planning.situation import Situation


def standing_stops(situation: Situation) -> Wishes:
    controllers = (situation.live.first_reading or situation.live).controllers
    stopped = [
        key
        for key in situation.before.associations_with(Kind.USED_UP)
        if key.cluster not in controllers and key in situation.allocations
    ]
    if not stopped:
        return
    stops = Stops(set(stopped), situation.planned, situation.live)
    for key in stopped:
        allocation, stop = situation.allocations[key], situation.before[key].overlays[Kind.USED_UP].sets
        asked = Change("modify", key, {}, because(Why.ALLOCATION, "is used up", allocation.place))
        if leaking := stops.may_leak(key, stop, allocation.fallback_qos):
            cause = f"the jobs of qos {', '.join(leaking)} may get past its stop, and no other can be chosen"
            yield Held(asked, Code.CONTROLLER_DOWN, f"{cause} without the controller")
        for cause in stops.not_spared(key, stop, allocation.fallback_qos):
            yield Held(asked, Code.UNSTOPPABLE, cause)
