"""Judges one job against the limits, as Slurm's acct_policy.c does. Both a plan's impact and `why` rest on it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from sacctsync.impact.limits import Limit, Limits, Measure, measures
from sacctsync.model.controller import Job
from sacctsync.model.fields import LIMITS, QUOTAS
from sacctsync.model.state import Key

# The limits that can keep a queued job from starting.
HOLDING = frozenset(
    name for name, limit in LIMITS.items() if limit.counts not in {"submitted jobs", "accruing jobs", "priority"}
)
_OF_EVERY_ANCESTOR = frozenset(name for name, limit in LIMITS.items() if limit.per == "group")


def association_of(job: Job, limits: Limits) -> Key | None:
    """The one that it was submitted under, even if its user has since been given one for its partition."""
    plain = Key(limits.cluster, job.account, job.user)
    keys = [*(plain._replace(partition=partition) for partition in job.partitions), plain]
    if job.association_id:
        keys.insert(0, plain._replace(partition=limits.controller.partitions_by_id.get(job.association_id, "")))
    return next((key for key in keys if key in limits.state.associations), None)


def ways_to_start(job: Job, limits: Limits) -> list[tuple[Job, str]]:
    """The job under each of its QOS, with each QOS of its partitions. It may start in any of these ways."""
    partition_qos = sorted({p.qos for p in limits.controller.partitions if p.name in job.partitions}) or [""]
    return [(replace(job, qos=name), qos) for qos in partition_qos for name in job.qos_names]


def qos_order(limits: Limits, qos: str, partition_qos: str) -> list[str]:
    return [qos, partition_qos] if "overpartqos" in limits.of(qos).get("flags", ()) else [partition_qos, qos]


def limit_factor(limits: Limits, qos: str, partition_qos: str) -> float:
    return next(filter(None, (limits.of(name).get("limitfactor") for name in qos_order(limits, qos, partition_qos))), 1)


def binding(
    limits: Limits, key: Key, qos: str, partition_qos: str, fields: Collection[str] = HOLDING
) -> Iterator[Limit]:
    """The limits on a job. Of each, the first that is set counts: the partition's QOS, the job's, the association."""
    settled: set[Measure] = set()
    for name in qos_order(limits, qos, partition_qos):
        values = limits.of(name)
        for (field, tres), amount in measures(values, fields).items():
            # A Relative QOS gives its TRES as percentages of the cluster's.
            relative = "relative" in values.get("flags", ()) and (tres or field == "maxnodes")
            limit = Limit(name, field, tres, amount)
            if (field, tres) not in settled and not relative and not limit.is_endless:
                yield limit
            settled |= {(field, tres), (LIMITS[field].overrides or field, tres)}
    factor = limit_factor(limits, qos, partition_qos)
    for link in limits.state.lineage(key):
        for (field, tres), amount in measures(limits.of(link), fields).items():
            is_shared = field in _OF_EVERY_ANCESTOR
            if (field, tres) not in settled and (is_shared or link == key):
                scaled = int(amount * factor) if LIMITS[field].scaled else amount
                yield Limit(link if is_shared else _setter(limits, link, field, tres), field, tres, scaled)


def _setter(limits: Limits, key: Key, field: str, tres: str) -> Key:
    """The association on which an inherited limit is set."""
    own = ((link, limits.state.associations.get(link, {})) for link in limits.state.lineage(key))
    return next((link for link, values in own if (field, tres) in measures(values, (field,))), key)


def obstacles(limits: Limits, job: Job, key: Key, partition_qos: str) -> Iterator[Limit]:
    """What keeps a queued job from starting."""
    if job.qos and job.qos not in limits.of(key).get("qos", ()):
        yield Limit(key, "qos", job.qos, 0)  # the QOS is the entry of the list that is missing
    for limit in binding(limits, key, job.qos, partition_qos):
        if LIMITS[limit.field].is_floor:
            if job.tres and asked(limits, job, limit) < limit.amount:
                yield limit
        elif needed(limits, job, key, limit) > limit.amount:
            yield limit


def needed(limits: Limits, job: Job, key: Key, limit: Limit) -> float:
    """The least that a ceiling must be for the job to start."""
    wanted = asked(limits, job, limit)
    if limit.field not in QUOTAS:
        return wanted and wanted + limits.held_by_others(limit, key)
    if limit.tres and not _amount(limits, job, limit.tres):
        return 0
    is_free = limit.tres and not limits.of(job.qos).get("usagefactor", 1)  # Slurm then disregards the usage so far
    used = 0 if is_free else int(limits.used(limit.holder)[limit.field, limit.tres])
    if not limits.is_safe:
        return used + 1
    committed = 0 if is_free else limits.used(limit.holder)["grptresrunmins", limit.tres]
    return used + max(1, wanted + committed)


def asked(limits: Limits, job: Job, limit: Limit) -> float:
    """What the job asks for, in the limit's unit."""
    qos = limits.of(job.qos)
    cost = qos.get("usagefactor", 1) if "usagefactorsafe" in qos.get("flags", ()) and job.pending else 1
    amount, nodes = _amount(limits, job, limit.tres), job.tres.get("node", 1)
    minutes = cost and (float("inf") if job.minutes is None else int(job.minutes * cost))
    tres_minutes = amount and amount * minutes
    by_unit: Mapping[str, float] = {
        "minutes": minutes,
        "nodes": nodes,
        "tres": amount,
        "tres per node": amount // max(nodes, 1),
        "tres minutes": tres_minutes,
        "usage": tres_minutes if limit.tres else minutes,
    }
    return by_unit.get(LIMITS[limit.field].counts, 1)  # the rest count jobs


def _amount(limits: Limits, job: Job, tres: str) -> int:
    return job.tres.get(tres, 0) if tres != "mem" or limits.controller.counts_memory else 0
