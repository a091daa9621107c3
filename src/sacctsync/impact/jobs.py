"""Queued jobs that could start before a plan, and that no amount of free nodes would start after it.

And running jobs that Slurm will end early, which only a limit on each job's TRES-minutes makes it do.
"""

from collections.abc import Iterator
from typing import NamedTuple

from sacctsync.impact.judging import asked, association_of, binding, obstacles, ways_to_start
from sacctsync.impact.limits import Limit, Limits
from sacctsync.model.controller import Job
from sacctsync.model.fields import LIMITS, QUOTAS
from sacctsync.model.names import some
from sacctsync.model.plan import Impact
from sacctsync.model.state import Key

_TIME_DOUBT = "a job submitted without --time gets the new limit as its own instead"
_PARTITION_DOUBT = "a partition's QOS decides"


class _Verdict(NamedTuple):
    limit: Limit
    doubt: str = ""


def stranded_jobs(before: Limits, after: Limits) -> Iterator[Impact]:
    verdicts: dict[tuple[object, ...], _Verdict | None] = {}
    stranded: dict[tuple[_Verdict, bool], list[Job]] = {}
    for job in before.controller.jobs:
        request = job.request
        if request not in verdicts:
            verdicts[request] = _judge(job, before, after)
        if verdict := verdicts[request]:
            stranded.setdefault((verdict, job.pending), []).append(job)
    for (verdict, _), jobs in stranded.items():
        yield _impact(after.cluster, verdict, jobs)


def _judge(job: Job, before: Limits, after: Limits) -> _Verdict | None:
    key = association_of(job, before)
    if key is None or key not in after.state.associations:
        return None
    verdicts = [_judge_under(qos, choice, key, before, after) for choice, qos in ways_to_start(job, before)]
    if len(job.qos_names) > 1 and not all(verdicts):  # it falls back on another of its QOS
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
    old_wall = next((limit.amount for limit in binding(before, key, job.qos, partition_qos, {"maxwall"})), None)
    fitted = job.minutes == old_wall
    certain = [limit for limit in new if not (fitted and _is_wall(limit))]
    return _Verdict(certain[0]) if certain else _Verdict(new[0], _TIME_DOUBT)


def _is_wall(limit: Limit) -> bool:
    return limit.field == "maxwall"


def _obstacles(limits: Limits, job: Job, key: Key, partition_qos: str) -> Iterator[Limit]:
    if job.pending:
        return obstacles(limits, job, key, partition_qos)
    if "safe" in limits.controller.usage_rules.enforce:
        return iter(())
    ending = binding(limits, key, job.qos, partition_qos, {"maxtresmins"})
    return (limit for limit in ending if asked(limits, job, limit) > limit.amount)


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
        effect = f"will be ended on reaching {limit}, since AccountingStorageEnforce lacks safe"
        return Impact("job-cut-short", message=f"the running {subject} {effect}", **names)
    if verdict.doubt:
        return Impact("job-may-be-stranded", message=f"{subject} may not start: {cause}; {verdict.doubt}", **names)
    return Impact("job-stranded", message=f"{subject} will not start: {cause}", **names)
