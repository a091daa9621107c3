"""Under assoc_limit_stop, a job that waits for a limit on TRES keeps every job behind it in its partition waiting."""

from sacctsync.impact.reasons import named_limit
from sacctsync.model.controller import Controller, Job

_BEHIND_ANOTHER = {"Priority", ""}


def blockers(controller: Controller) -> dict[str, Job]:
    """By partition, the first job in the queue that holds up the rest."""
    found: dict[str, Job] = {}
    if controller.usage_rules.stops_at_limit:
        for job in sorted(filter(_blocks, controller.jobs), key=_place_in_queue):
            for partition in job.partitions:
                found.setdefault(partition, job)
    return found


def blocker_of(job: Job, by_partition: dict[str, Job]) -> Job | None:
    """A job that may run in several partitions is held up only if it is in all of them."""
    if not job.pending or job.reason not in _BEHIND_ANOTHER:
        return None
    ahead = [by_partition.get(partition) for partition in job.partitions]
    if ahead and all(other and _place_in_queue(other) < _place_in_queue(job) for other in ahead):
        return ahead[0]
    return None


def _blocks(job: Job) -> bool:
    """The scheduler passes over a job that waits for a limit on jobs or on run time."""
    named = named_limit(job.reason)
    return job.pending and named is not None and "tres" in named.field


def _place_in_queue(job: Job) -> tuple[int, int, str]:
    number = job.id.partition("_")[0]
    return -job.priority, len(number), number
