"""Jobs that wait for ever, or beside idle nodes, because of how limits and slurm.conf work together."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from sacctsync.impact import default_time
from sacctsync.impact.blocking import blocker_of, blockers, what_it_waits_for
from sacctsync.impact.limits import Limits
from sacctsync.model.controller import Controller
from sacctsync.model.names import some
from sacctsync.model.state import Key, State
from sacctsync.status.findings import Finding


def default_time_findings(
    cluster: str, controller: Controller, state: State, keys: Collection[Key]
) -> Iterator[Finding]:
    if not controller.enforces_limits:
        return
    limits = Limits(cluster, controller, state)
    found = default_time.strandings(limits, keys)
    if not found:
        return
    waiting = _stranded_jobs(limits)
    for alike in found:
        message = default_time.describe(alike)
        if ids := [job for it in alike for job in waiting.get(it.cause, ())]:
            message += f"; queued like that: {some('job', ids)}"
        partition, limit, _ = alike[0]
        finding = Finding("no-default-time", message, cluster, partition=partition.name, tres=limit.tres)
        if len(alike) > 1:
            yield finding
        elif isinstance(limit.holder, Key):
            yield replace(finding, account=limit.holder.account, user=limit.holder.user)
        else:
            yield replace(finding, qos=limit.holder)


def _stranded_jobs(limits: Limits) -> dict[tuple[object, ...], list[str]]:
    verdicts: dict[tuple[object, ...], default_time.Stranding | None] = {}
    found = defaultdict(list)
    for job in limits.controller.jobs:
        if job.request not in verdicts:
            verdicts[job.request] = default_time.stranding_of(job, limits)
        stranding = verdicts[job.request]
        if stranding and default_time.is_stranded(job, stranding):
            found[stranding.cause].append(job.id)
    return found


def blocking_findings(cluster: str, controller: Controller) -> Iterator[Finding]:
    found = blockers(controller)
    blocking = {job.id: job for by_partition in found for job in by_partition.values()}
    behind: dict[tuple[str, str], list[str]] = defaultdict(list)
    for job in controller.jobs:
        if blocker := blocker_of(job, found):
            behind[job.partitions[0], blocker.id].append(job.id)
    for (partition, number), jobs in behind.items():
        first = blocking[number]
        message = (
            f"job {first.id} of account {first.account} {what_it_waits_for(first)}, and under "
            f"assoc_limit_stop it holds up {some('job', jobs)} in partition {partition}"
        )
        yield Finding("partition-blocked", message, cluster, partition=partition)
