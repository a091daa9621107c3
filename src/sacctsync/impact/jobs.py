"""Queued jobs that could start before a plan, and that no amount of free nodes would start after it.

And running jobs that Slurm will end early, which only a limit on each job's TRES-minutes makes it do.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from sacctsync.impact.limits import Limit, Limits, Measure, measures
from sacctsync.model.controller import Job
from sacctsync.model.fields import LIMITS, QUOTAS
from sacctsync.model.names import some
from sacctsync.model.plan import Impact
from sacctsync.model.state import Key

# The limits that can keep a queued job from ever starting.
_STRANDING = {
    name for name, limit in LIMITS.items() if limit.counts not in {"submitted jobs", "accruing jobs", "priority"}
}
_OF_EVERY_ANCESTOR = {name for name in _STRANDING if LIMITS[name].per == "group"}
_TIME_DOUBT = "a job submitted without --time gets the new limit as its own instead"
_PARTITION_DOUBT = "a partition's QOS decides"


class _Verdict(NamedTuple):
    limit: Limit
    doubt: str = ""


def stranded_jobs(before: Limits, after: Limits) -> Iterator[Impact]:
    verdicts: dict[tuple[object, ...], _Verdict | None] = {}  # a long queue has few distinct requests
    stranded: dict[tuple[_Verdict, bool], list[Job]] = {}
    for job in before.controller.jobs:
        request = (job.pending, job.account, job.user, job.partitions, job.qos, job.minutes, *job.tres.items())
        if request not in verdicts:
            verdicts[request] = _judge(job, before, after)
        if verdict := verdicts[request]:
            stranded.setdefault((verdict, job.pending), []).append(job)
    for (verdict, _), jobs in stranded.items():
        yield _impact(after.cluster, verdict, jobs)


def _judge(job: Job, before: Limits, after: Limits) -> _Verdict | None:
    plain = Key(before.cluster, job.account, job.user)
    keys = [*(plain._replace(partition=partition) for partition in job.partitions), plain]
    key = next((key for key in keys if key in before.state.associations), None)
    if key is None or key not in after.state.associations:
        return None
    # A job that names several partitions may start in any of them.
    partition_qos = sorted({p.qos for p in before.controller.partitions if p.name in job.partitions}) or [""]
    choices = [replace(job, qos=name) for name in job.qos_names]
    verdicts = [_judge_under(qos, choice, key, before, after) for qos in partition_qos for choice in choices]
    if len(choices) > 1 and not all(verdicts):  # it falls back on another of its QOS
        return None
    found = next(filter(None, verdicts), None)
    if found and not found.doubt and any(verdict is None or verdict.doubt for verdict in verdicts):
        return _Verdict(found.limit, _PARTITION_DOUBT)
    return found


def _judge_under(partition_qos: str, job: Job, key: Key, before: Limits, after: Limits) -> _Verdict | None:
    new = list(_obstacles(after, job, key, partition_qos))
    if not new or any(_obstacles(before, job, key, partition_qos)):
        return None
    # Slurm fits a job without --time to maxwall, now and whenever that changes. squeue cannot tell it from the rest.
    old_wall = next((limit.amount for limit in _binding(before, job, key, partition_qos) if _is_wall(limit)), None)
    fitted = job.minutes == old_wall
    firm = [limit for limit in new if not (fitted and _is_wall(limit))]
    return _Verdict(firm[0]) if firm else _Verdict(new[0], _TIME_DOUBT)


def _is_wall(limit: Limit) -> bool:
    return limit.field == "maxwall"


def _obstacles(limits: Limits, job: Job, key: Key, partition_qos: str) -> Iterator[Limit]:
    if not job.pending:
        binding = _binding(limits, job, key, partition_qos)
        yield from (limit for limit in binding if limit.field == "maxtresmins" and _asked(job, limit, 1) > limit.amount)
        return
    if job.qos and job.qos not in limits.of(key).get("qos", ()):
        yield Limit(key, "qos", job.qos, 0)  # the QOS is the entry of the list that is missing
    qos = limits.of(job.qos)
    factor = qos.get("usagefactor", 1)
    cost = factor if "usagefactorsafe" in qos.get("flags", ()) else 1
    for limit in _binding(limits, job, key, partition_qos):
        if limit.field in QUOTAS:
            needs_it = limit.field == "grpwall" or job.tres.get(limit.tres)
            is_free = limit.field == "grptresmins" and not factor  # Slurm then disregards the usage so far
            if needs_it and (0 if is_free else limits.used(limit.holder)[limit.field, limit.tres]) >= limit.amount:
                yield limit
        elif LIMITS[limit.field].is_floor:
            if job.tres and job.tres.get(limit.tres, 0) < limit.amount:
                yield limit
        elif _asked(job, limit, cost) > limit.amount:
            yield limit


def _asked(job: Job, limit: Limit, cost: float) -> float:
    amount, nodes = job.tres.get(limit.tres, 0), job.tres.get("node", 1)
    minutes = float("inf") if job.minutes is None else job.minutes
    asked: Mapping[str, float] = {
        "minutes": minutes,
        "nodes": nodes,
        "tres": amount,
        "tres per node": amount // max(nodes, 1),
        "tres minutes": amount * minutes * cost if amount and cost else 0,
        "jobs": 1,
    }
    return asked[LIMITS[limit.field].counts]


def _binding(limits: Limits, job: Job, key: Key, partition_qos: str) -> Iterator[Limit]:
    """The limits on a job. Of each, the first that is set counts: the partition's QOS, the job's, the association."""
    order = [partition_qos, job.qos]
    if "overpartqos" in limits.of(job.qos).get("flags", ()):
        order.reverse()
    settled: set[Measure] = set()
    for name in order:
        values = limits.of(name)
        for (field, tres), amount in measures(values, _STRANDING).items():
            # A Relative QOS gives its TRES as percentages of the cluster's.
            relative = "relative" in values.get("flags", ()) and (tres or field == "maxnodes")
            if (field, tres) not in settled and not relative:
                yield Limit(name, field, tres, amount)
            settled |= {(field, tres), (LIMITS[field].overrides or field, tres)}
    factor = next(filter(None, (limits.of(name).get("limitfactor") for name in order)), 1)
    for link in limits.state.lineage(key):
        for (field, tres), amount in measures(
            limits.of(link), _STRANDING if link == key else _OF_EVERY_ANCESTOR
        ).items():
            if (field, tres) not in settled:
                scaled = int(amount * factor) if LIMITS[field].scaled else amount
                yield Limit(_setter(limits, link, field, tres), field, tres, scaled)


def _setter(limits: Limits, key: Key, field: str, tres: str) -> Key:
    """The association on which an inherited limit is set."""
    own = ((link, limits.state.associations.get(link, {})) for link in limits.state.lineage(key))
    return next((link for link, values in own if (field, tres) in measures(values, (field,))), key)


def _impact(cluster: str, verdict: _Verdict, jobs: list[Job]) -> Impact:
    limit, ids = verdict.limit, tuple(job.id for job in jobs)
    names = {**limit.names(cluster), "jobs": ids}
    if limit.field == "qos":
        cause = f"{limit.holder} loses qos {jobs[0].qos}"
        names |= {"qos": jobs[0].qos, "tres": "", "limit": None}
    elif limit.field in QUOTAS:
        cause = f"{limit} is used up"
    else:
        cause = f"under {limit}" if LIMITS[limit.field].is_floor else f"over {limit}"
    subject = f"{some('job', ids)} of {some('user', list(dict.fromkeys(job.user for job in jobs)))}"
    if not jobs[0].pending:
        effect = f"will be ended on reaching {limit}, unless AccountingStorageEnforce has safe"
        return Impact("job-cut-short", message=f"the running {subject} {effect}", **names)
    if verdict.doubt:
        return Impact("job-may-be-stranded", message=f"{subject} may not start: {cause}; {verdict.doubt}", **names)
    return Impact("job-stranded", message=f"{subject} will not start: {cause}", **names)
