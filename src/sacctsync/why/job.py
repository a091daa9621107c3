"""Why a job waits: every limit that holds it, where Slurm names only the first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from sacctsync.impact import judging, reasons
from sacctsync.impact.blocking import blocker_of, blockers, what_it_waits_for
from sacctsync.impact.default_time import TIMED
from sacctsync.impact.limits import Limit
from sacctsync.model.controller import Job
from sacctsync.model.fields import LIMITS, QUOTAS
from sacctsync.model.state import Key
from sacctsync.why.allocation import as_allocation
from sacctsync.why.answer import Clearing, JobAnswer, LimitInUse, Obstacle, Origin
from sacctsync.why.clearing import UNKNOWN, clearing
from sacctsync.why.in_force import InForce
from sacctsync.why.origins import Origins
from sacctsync.why.time_limit import TOO_LONG, time_limit_obstacle, too_long_for_partition
from sacctsync.why.words import allows, number

_MOST_USERS = 3
_SOME_WAYS = "this holds in only some of its partitions or QOS"
_SHARED_NODES = "a node that those jobs have already would not count again"
_HIDDEN_USE = "Slurm names a limit of this kind, and PrivateData hides how much of this one is in use"
_SEEMS_TO_FIT = (
    "Slurm names a limit of this kind, though the job seems to fit: it may need more than squeue shows, "
    "such as whole cores or nodes, or Slurm has not looked at it again yet"
)


class _Found(NamedTuple):
    job: Job  # under one of its QOS
    partition_qos: str
    doubt: str = ""
    of_other_parts: float = 0  # what the rest of a heterogeneous job asks of the same limit


def explain_jobs(jobs: Iterable[Job], limits: InForce, origins: Origins) -> Iterator[JobAnswer]:
    answers: dict[tuple[object, ...], JobAnswer] = {}
    blocking = blockers(limits.controller)
    jobs = sorted(jobs, key=lambda job: (len(job.id), job.id))
    parts = defaultdict(list)  # of each heterogeneous job
    for job in jobs:
        if "+" in job.id:
            parts[job.id.partition("+")[0]].append(job)
    for job in jobs:
        others = [part for part in parts.get(job.id.partition("+")[0], ()) if part is not job]
        request = (job.state, job.reason, job.request, *(part.request for part in others))
        if request not in answers:
            answers[request] = _explain(job, others, limits, origins)
        answer = replace(answers[request], job=job)
        if blocker := blocker_of(job, blocking):
            answer = replace(answer, message=_held_up(blocker), blocked_by=blocker.id)
        yield answer


def _held_up(blocker: Job) -> str:
    return (
        f"job {blocker.id} of account {blocker.account} is ahead of it and {what_it_waits_for(blocker)}; "
        "with assoc_limit_stop in SchedulerParameters, that keeps its partition's nodes from the jobs behind it"
    )


def _explain(job: Job, other_parts: Sequence[Job], limits: InForce, origins: Origins) -> JobAnswer:
    if not job.pending:
        return JobAnswer(limits.cluster, job, f"it is {job.state or 'running'}")
    key, named = judging.association_of(job, limits), reasons.named_limit(job.reason)
    found: dict[Limit, _Found] = {}
    if key and limits.controller.enforces_limits:
        found = _limits_in_the_way(job, key, named, limits) | dict(_too_much_together(job, other_parts, key, limits))
    obstacles = [
        _obstacle(limit, way, key, bool(named and named.fits(limit)), limits, origins)
        for limit, way in found.items()
        if key
    ]
    if (
        key
        and limits.controller.enforces_limits
        and (lack := time_limit_obstacle(job, key, obstacles, limits, origins))
    ):
        # A limit on time would judge the job by a time that it never asked for.
        obstacles = [lack, *(other for other in obstacles if other.bound.limit.field not in TIMED)]
    obstacles.sort(key=lambda obstacle: not obstacle.is_named)
    is_too_much_together = job.reason == "Resources" and any(way.of_other_parts for way in found.values())
    if obstacles and (obstacles[0].is_named or not job.reason or is_too_much_together):
        message = ""
    elif named and limits.view.hidden - {"jobs"}:
        message = f"Slurm names a limit ({job.reason}) of an account that PrivateData hides from you"
    elif job.reason == TOO_LONG:
        message = too_long_for_partition(job, limits)
    else:
        message = reasons.meaning(job.reason)
    return JobAnswer(limits.cluster, job, message, tuple(obstacles))


def _limits_in_the_way(job: Job, key: Key, named: reasons.Named | None, limits: InForce) -> dict[Limit, _Found]:
    ways = [_Found(*way) for way in judging.ways_to_start(job, limits)]
    held = [list(judging.obstacles(limits, way.job, key, way.partition_qos)) for way in ways]
    found: dict[Limit, _Found] = {}
    for way, obstacles in zip(ways, held, strict=True):
        for limit in obstacles:
            if all(held) or (named and named.fits(limit)):
                is_sure = all(limit in others for others in held)
                found.setdefault(limit, way._replace(doubt="" if is_sure else _SOME_WAYS))
    if named and not any(map(named.fits, found)):
        for way in ways:
            for limit in filter(named.fits, judging.binding(limits, key, way.job.qos, way.partition_qos)):
                is_hidden = LIMITS[limit.field].per != "job" and limits.use(limit, key) is None
                found.setdefault(limit, way._replace(doubt=_HIDDEN_USE if is_hidden else _SEEMS_TO_FIT))
    return found


def _too_much_together(job: Job, others: Sequence[Job], key: Key, limits: InForce) -> Iterator[tuple[Limit, _Found]]:
    """The parts of a heterogeneous job start at once. If they fit a limit only one by one, Slurm says Resources."""
    if not others:
        return
    asked_by_others: dict[Limit, float] = defaultdict(float)
    for other in others:
        for way, partition_qos in judging.ways_to_start(other, limits)[:1]:
            for limit in judging.binding(limits, judging.association_of(other, limits) or key, way.qos, partition_qos):
                asked_by_others[limit] += judging.asked(limits, way, limit)
    for way, partition_qos in judging.ways_to_start(job, limits)[:1]:
        for limit in judging.binding(limits, key, way.qos, partition_qos):
            is_shared = LIMITS[limit.field].per != "job" and (limit.field not in QUOTAS or limits.is_safe)
            if is_shared and 0 <= limit.amount - judging.needed(limits, way, key, limit) < asked_by_others[limit]:
                yield limit, _Found(way, partition_qos, of_other_parts=asked_by_others[limit])


def _obstacle(limit: Limit, way: _Found, key: Key, is_named: bool, limits: InForce, origins: Origins) -> Obstacle:
    job = way.job
    if limit.field == "qos":
        usable = ", ".join(limits.of(key).get("qos", ())) or "none"
        message = f"{key} may not use qos {job.qos}; its list has {usable}"
        never = Clearing("never", "waiting does not help: the job or the list must change")
        return Obstacle("qos-missing", message, LimitInUse(limit, Origin("unknown")), never, is_named, doubt=way.doubt)
    origin = origins.of(limit, key, judging.limit_factor(limits, job.qos, way.partition_qos))
    bound = LimitInUse(limit, origin, limits.use(limit, key))
    if isinstance(limit.holder, Key) and origins.closes(limit):
        message = f"{limit.holder} is closed: {origin.text}"
        return Obstacle("closed", message, bound, origins.opening(limit.holder) or UNKNOWN, is_named, doubt=way.doubt)

    asked = judging.asked(limits, job, limit) + way.of_other_parts
    needed = asked if LIMITS[limit.field].is_floor else judging.needed(limits, job, key, limit) + way.of_other_parts
    is_measured = way.doubt not in {_HIDDEN_USE, _SEEMS_TO_FIT}
    shares_nodes = (
        limit.tres == "node" and LIMITS[limit.field].counts == "tres" and asked <= limit.amount and bound.used
    )
    users = limits.users_of(limit, key)
    held, holding = None, limit
    if limit.field == "grptresmins" and limits.is_safe:
        holding = limit._replace(field="grptresrunmins")
        held = limits.use(holding, key)
    obstacle = Obstacle(
        "limit",
        f"{allows(limit)} ({', '.join(filter(None, [limit.field, origin.text]))})",
        bound,
        clearing(limit, key, needed, limits, origins) if is_measured else UNKNOWN,
        is_named,
        _details(bound, asked, users, held, limits.is_safe),
        asked,
        needed if is_measured else None,
        users,
        tuple(running.id for running, _ in limits.taken_by(holding, key)),
        way.doubt or (_SHARED_NODES if shares_nodes and not is_named else ""),
        held,
    )
    return as_allocation(obstacle, limits, origins) if origin.by == "allocation" else obstacle


def _details(bound: LimitInUse, asked: float, users: dict[str, float], held: float | None, is_safe: bool) -> str:
    limit, parts = bound.limit, []
    if bound.used is not None:
        verb = "is" if bound.used == 1 or limit.field == "grpwall" else "are"
        largest = [f", {number(limit, amount)} by {user}" for user, amount in list(users.items())[:_MOST_USERS]]
        state = "used" if limit.field in QUOTAS else "in use"
        parts.append(f"{number(limit, bound.used)} {verb} {state}{''.join(largest)}")
    if held:
        parts.append(f"running jobs hold {number(limit, held)}")
    if LIMITS[limit.field].counts != "jobs" and (is_safe or limit.field not in QUOTAS):
        parts.append(f"the job asks for {number(limit, asked)}")
    if is_safe and limit.field in QUOTAS:
        parts.append("with safe in AccountingStorageEnforce, all of that and the rest of the running jobs must fit")
    return "; ".join(parts)
