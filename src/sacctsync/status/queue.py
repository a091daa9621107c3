"""Jobs that wait for ever, or beside idle nodes, because of how limits and slurm.conf work together."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from sacctsync.impact import default_time
from sacctsync.impact.blocking import blocker_of, blockers
from sacctsync.impact.limits import Limits
from sacctsync.model.controller import Controller, Job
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
    by_partition = blockers(controller)
    behind: dict[str, list[Job]] = defaultdict(list)
    for job in controller.jobs:
        if blocker_of(job, by_partition):
            behind[job.partitions[0]].append(job)
    for partition, jobs in behind.items():
        first = by_partition[partition]
        message = (
            f"job {first.id} of account {first.account} waits for a limit ({first.reason}), and under "
            f"assoc_limit_stop it holds up {some('job', [job.id for job in jobs])} in partition {partition}"
        )
        yield Finding("partition-blocked", message, cluster, partition=partition)
