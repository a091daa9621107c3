"""Under assoc_limit_stop, a job that waits for a limit can keep its partition's nodes from later jobs.

The main scheduler starts nothing behind a job that waits for a limit on TRES, or behind a heterogeneous one. The
backfill scheduler, which alone starts heterogeneous jobs, keeps whole nodes for a job that waits for any limit.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from sacctsync.impact.reasons import named_limit
from sacctsync.model.controller import Controller, Job
from sacctsync.model.hostlist import hosts_in

# How the reasons begin that Slurm gives for a job whose nodes are kept for another.
_BEHIND_ANOTHER = ("Priority", "Resources", "Nodes required")


class Blockers(NamedTuple):
    """By partition, the first job in the queue that keeps some of its nodes from others."""

    of_every_job: dict[str, Job]
    of_heterogeneous_jobs: dict[str, Job]


def blockers(controller: Controller) -> Blockers:
    if not controller.usage_rules.stops_at_limit:
        return Blockers({}, {})
    limited = [job for job in controller.jobs if _limit_of(job)]
    of_heterogeneous = _first_by_partition(limited, controller)
    blocking = [job for job in limited if "tres" in _limit_of(job) or _is_heterogeneous(job)]
    blocking += [job for job in controller.jobs if _is_heterogeneous(job) and _ahead_of(job, of_heterogeneous)]
    return Blockers(_first_by_partition(blocking, controller), of_heterogeneous)


def blocker_of(job: Job, found: Blockers) -> Job | None:
    return _ahead_of(job, found.of_heterogeneous_jobs if _is_heterogeneous(job) else found.of_every_job)


def what_it_waits_for(blocker: Job) -> str:
    if _limit_of(blocker):
        return f"waits for a limit ({blocker.reason})"
    return "is heterogeneous and waits behind a job that waits for a limit"


def _first_by_partition(jobs: Iterable[Job], controller: Controller) -> dict[str, Job]:
    first: dict[str, Job] = {}
    for job in sorted(jobs, key=_place_in_queue):
        for partition in job.partitions:
            first.setdefault(partition, job)
    nodes = {partition.name: hosts_in(partition.nodes) for partition in controller.partitions}
    found: dict[str, Job] = {}
    for blocked, job in first.items():
        for name, hosts in nodes.items():
            if name == blocked or not hosts.isdisjoint(nodes.get(blocked, ())):
                found.setdefault(name, job)
    return found


def _ahead_of(job: Job, by_partition: dict[str, Job]) -> Job | None:
    """A job that may run in several partitions is held up only if it is in all of them."""
    if not job.pending or (job.reason and not job.reason.startswith(_BEHIND_ANOTHER)):
        return None
    ahead = [by_partition.get(partition) for partition in job.partitions]
    if ahead and all(other and _is_before(other, job) for other in ahead):
        return ahead[0]
    return None


def _limit_of(job: Job) -> str:
    """The field of the limit that it waits for. The schedulers pass over a job that lacks its QOS."""
    named = named_limit(job.reason) if job.pending else None
    return named.field if named and named.field != "qos" else ""


def _is_heterogeneous(job: Job) -> bool:
    return "+" in job.id


def _is_before(one: Job, other: Job) -> bool:
    return _number(one) != _number(other) and _place_in_queue(one) < _place_in_queue(other)


def _place_in_queue(job: Job) -> tuple[int, int, str]:
    return -job.priority, len(_number(job)), _number(job)


def _number(job: Job) -> str:
    return re.split("[_+]", job.id)[0]
