"""When a limit should let a job go, if no other job takes the room first."""

import math
from collections.abc import Iterable
from datetime import datetime

from sacctsync.config.allocation import Allocation
from sacctsync.impact.limits import Limit
from sacctsync.model.fields import LIMITS, QUOTAS
from sacctsync.model.state import Key
from sacctsync.status.half_lives import Level, half_lives, never_decays
from sacctsync.status.quotas import recovery
from sacctsync.why.answer import Clearing
from sacctsync.why.in_force import InForce
from sacctsync.why.origins import Origins
from sacctsync.why.words import moment

UNKNOWN = Clearing("unknown")
_NEVER = Clearing("never", "waiting does not help: the job or the limit must change")


def clearing(limit: Limit, key: Key, needed: float, limits: InForce, origins: Origins) -> Clearing:
    """The soonest of the ways. `needed` is the value with which the limit would let the job go now."""
    if origins.is_steered(limit):
        return _by_period(origins.allocation(limit.holder), origins.used_up(limit) or [limit.tres], origins)
    by_itself = _by_itself(limit, key, needed, limits, origins)
    dated = [way for way in (by_itself, origins.raising(limit, needed)) if way and way.time]
    return min(dated, key=lambda way: way.time or origins.now, default=by_itself)


def _by_period(allocation: Allocation | None, lacking: Iterable[str], origins: Origins) -> Clearing:
    if allocation is None:
        return Clearing("period", "it waits for the next period, if the allocation has one")
    starts = [allocation.next_start(origins.now, tres if tres in allocation.tres else "") for tres in lacking]
    if all(starts):
        time = max(filter(None, starts))
        return Clearing("period", f"the next period starts on {moment(origins.local(time))}", origins.local(time))
    return Clearing("never", "the allocation has no next period")


def _by_itself(limit: Limit, key: Key, needed: float, limits: InForce, origins: Origins) -> Clearing:
    if LIMITS[limit.field].per == "job" or not limit.amount or needed == math.inf:
        return _NEVER
    if (used := limits.use(limit, key)) is None:
        return UNKNOWN
    if limit.field in QUOTAS:
        return _by_decay(limit, used, limit.amount - int(needed - int(used)) + 1, limits, origins)
    return _NEVER if needed - used > limit.amount else _by_ending(limit, key, needed - limit.amount, limits, origins)


def _by_ending(limit: Limit, key: Key, excess: float, limits: InForce, origins: Origins) -> Clearing:
    ending = [(job.seconds_left, job.id, part) for job, part in limits.taken_by(limit, key) if job.seconds_left]
    if limit.tres == "node":  # jobs share nodes, so only the last one is sure to free any
        ending = [(*max(ending)[:2], excess)] if ending else []
    for seconds, job, part in sorted(ending):
        if (excess := excess - part) <= 0:
            time = _after(origins.now, seconds)
            return Clearing("job-end", f"there is room by {moment(time)}, when job {job} reaches its time limit", time)
    return UNKNOWN


def _by_decay(limit: Limit, used: float, below: int, limits: InForce, origins: Origins) -> Clearing:
    """The job can start once the usage is under `below`."""
    if below <= 0:
        is_running = limits.used(limit.holder)["grptresrunmins", limit.tres]
        return UNKNOWN if is_running else _NEVER
    way = recovery(used + 1, below, _half_life(limit, limits), limits.controller.conf, origins.now)
    if way.by == "never":
        return Clearing("never", "this usage neither decays nor is reset: the limit must be raised")
    if way.seconds is None:
        return UNKNOWN
    time = _after(origins.now, way.seconds)
    cause = "decay frees enough" if way.by == "decay" else "the usage is reset"
    return Clearing(way.by, f"{cause} by {moment(time)}, if nothing more is used", time)


def _after(now: datetime, seconds: int) -> datetime:
    """Rounded up to a minute, and right across a change of the clocks."""
    return datetime.fromtimestamp(math.ceil((now.timestamp() + seconds) / 60) * 60, now.tzinfo)


def _half_life(limit: Limit, limits: InForce) -> int | None:
    state, controller = limits.state, limits.controller
    if isinstance(limit.holder, str):
        levels = [Level(limit.holder, {}, state.qos.get(limit.holder, {}), controller.qos.get(limit.holder))]
    else:
        links = state.lineage(limit.holder)
        levels = [Level(str(at), {}, state.associations.get(at, {}), controller.associations.get(at)) for at in links]
    if never_decays(levels[0]):
        return 0
    return next(life.reported for life in half_lives(levels, [limit.tres], controller.conf) if life.tres == limit.tres)
