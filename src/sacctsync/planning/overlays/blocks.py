"""Keeps new jobs off the associations that are sure to go, but cannot go yet."""

from collections.abc import Mapping, Sequence

from sacctsync.model.causes import Why, because
from sacctsync.model.overlays import Kind, Overlay
from sacctsync.model.plan import Code, Held, Notice, Waiting
from sacctsync.model.state import Key
from sacctsync.model.stops import SUBMITTED_JOBS, Stop, Stops
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation

_NO_MARK = (
    "deferred leavers can still submit jobs: this Slurm has no association comment to mark a block with, "
    "and state_dir has no record of an earlier apply"
)


def unblock(situation: Situation) -> Wishes:
    """Lifts the block from whatever is wanted again, or is closed as an orphan in its place."""
    for key in situation.before.associations_with(Kind.BLOCKED):
        if source := situation.wanted.sources.get(key):
            yield Lift(key, Kind.BLOCKED, because(Why.UNBLOCKED, source.why))
        elif key in situation.orphans.closings or key.of_account in situation.orphans.renamed:
            yield Lift(key, Kind.BLOCKED)


def block(situation: Situation, going: Mapping[Key, Waiting]) -> Wishes:
    """`going` are the removals that wait. An excluded user whom nothing can stop is held."""
    live, excluded = situation.live, set(situation.site.settings.exclude_users)
    stops = Stops(going.keys(), situation.planned, live)
    for key, removal in going.items():
        is_remembered = live.has_comments or key.cluster in live.applied.clusters
        if not is_remembered and key.user not in excluded:
            yield Notice(_NO_MARK)
            continue
        stop = _stop(situation, key, stops, is_excluded=key.user in excluded)
        if stop.leak and key.user in excluded:
            words = f"{removal.cause}, and their new jobs can start: {stop.leak}"
            yield Held(removal.change, Code.UNSTOPPABLE, words, removal.since)
        elif stop.leak:
            yield Notice(f"{key} on {key.cluster} is blocked, but {stop.leak}")
        yield Lay(key, Kind.BLOCKED, Overlay(stop.sets), because(Why.BLOCKED, removal.change.why))


def _stop(situation: Situation, key: Key, stops: Stops, *, is_excluded: bool) -> Stop:
    """sbatch is refused. Where a QOS lets jobs in all the same, starts stop once the older jobs have ended."""
    if not key.user:  # each of its members has a block of their own
        return Stop({SUBMITTED_JOBS: 0})
    present, refusal = situation.before.overlay(key, Kind.BLOCKED), stops.of_submissions(key)
    if present and key.cluster in situation.live.outages:
        return Stop(dict.fromkeys(present.sets, 0))
    is_watertight = refusal == Stop({SUBMITTED_JOBS: 0})
    if is_watertight or not (is_excluded or refusal.leak):
        return refusal
    if not is_excluded and (older := _jobs_from_before(situation, key, present)):
        return Stop(refusal.sets, f"can submit jobs, which start until job {older[0]} has ended: {refusal.leak}")
    no_starts = stops.of_starts(key, present)
    if no_starts.leak:
        return Stop({SUBMITTED_JOBS: 0}, no_starts.leak if is_excluded else f"its jobs can start: {no_starts.leak}")
    return Stop({SUBMITTED_JOBS: 0, **no_starts.sets})


def _jobs_from_before(situation: Situation, key: Key, present: Overlay | None) -> Sequence[str]:
    controller = situation.live.controllers.get(key.cluster)
    if controller is None:
        return []
    since = (present and present.since) or situation.live.time
    own = (job for job in controller.jobs if (job.account, job.user) == (key.account, key.user))
    return [job.id for job in own if (job.submitted or 0) <= since.timestamp()]
