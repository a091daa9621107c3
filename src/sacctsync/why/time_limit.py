"""A job that waits because of the time limit that it got, or did not get, for want of --time."""

from collections.abc import Sequence

from sacctsync.impact import default_time, judging, reasons
from sacctsync.model.controller import Job
from sacctsync.model.state import Key
from sacctsync.model.units import format_time
from sacctsync.why.answer import Clearing, LimitInUse, Obstacle
from sacctsync.why.in_force import InForce
from sacctsync.why.origins import Origins
from sacctsync.why.words import allows

TOO_LONG = "PartitionTimeLimit"
_CURE = "give the job a time limit with scontrol update; a DefaultTime on the partition spares later jobs"


def time_limit_obstacle(
    job: Job, key: Key, others: Sequence[Obstacle], limits: InForce, origins: Origins
) -> Obstacle | None:
    stranding = default_time.stranding_of(job, limits)
    if stranding is None or not default_time.is_stranded(job, stranding):
        return None
    limit, named = stranding.limit, reasons.named_limit(job.reason)
    # A job that asked for the MaxTime looks the same as one without a time. Only Slurm's refusal tells them apart.
    if stranding.minutes is None:
        is_too_large_anyway = any(other.bound.limit == limit and other.needed is not None for other in others)
        if is_too_large_anyway or not (named and named.fits(limit)):
            return None
    origin = origins.of(limit, key, judging.limit_factor(limits, job.qos, stranding.partition.qos))
    return Obstacle(
        "no-default-time",
        f"{allows(limit)} ({', '.join(filter(None, [limit.field, origin.text]))})",
        LimitInUse(limit, origin, limits.use(limit, key)),
        Clearing("never", f"waiting does not help: {_CURE}"),
        is_named=stranding.minutes is None or job.reason == TOO_LONG,
        details=f"so a job without --time {stranding.effect}",
    )


def too_long_for_partition(job: Job, limits: InForce) -> str:
    """For a job that waits as PartitionTimeLimit, with a time that no present limit explains."""
    partition = next((it for it in default_time.partitions_of(job, limits) if it.max_time is not None), None)
    if partition is None or partition.max_time is None:
        return reasons.meaning(job.reason)
    asked = "more than a year" if job.minutes is None else format_time(job.minutes * 60)
    allowed = format_time(partition.max_time * 60)
    message = f"its time limit is {asked}, and partition {partition.name} allows {allowed} ({TOO_LONG})"
    if partition.default_time is None:
        message += "; if it was submitted without --time, it has that from a limit that has changed since"
    return f"{message}; lower it with scontrol update"
