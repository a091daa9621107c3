"""Under assoc_limit_stop, a job that waits for a limit on TRES keeps its partition's nodes from later jobs."""

from sacctsync.impact.reasons import named_limit
from sacctsync.model.controller import Controller, Job
from sacctsync.model.hostlist import hosts_in

# How the reasons begin that Slurm gives for a job whose nodes are kept for another.
_BEHIND_ANOTHER = ("Priority", "Resources", "Nodes required")


def blockers(controller: Controller) -> dict[str, Job]:
    """By partition, the first job in the queue that keeps some of its nodes from the rest."""
    if not controller.usage_rules.stops_at_limit:
        return {}
    first: dict[str, Job] = {}
    for job in sorted(filter(_blocks, controller.jobs), key=_place_in_queue):
        for partition in job.partitions:
            first.setdefault(partition, job)
    nodes = {partition.name: hosts_in(partition.nodes) for partition in controller.partitions}
    found: dict[str, Job] = {}
    for blocked, job in first.items():
        for name, hosts in nodes.items():
            if name == blocked or not hosts.isdisjoint(nodes.get(blocked, ())):
                found.setdefault(name, job)
    return found


def blocker_of(job: Job, by_partition: dict[str, Job]) -> Job | None:
    """A job that may run in several partitions is held up only if it is in all of them."""
    if not job.pending or (job.reason and not job.reason.startswith(_BEHIND_ANOTHER)):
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
