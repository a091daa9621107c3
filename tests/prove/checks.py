"""The four checks. Each compares what Slurm or sacctsync showed with what the oracle says."""

import re
from typing import NamedTuple

# The start of a reason of the controller, and the limit that it is about. The longer of two comes first.
REASONS = {
    "GrpJobs": "grpjobs",
    "MaxJobsPerUser": "maxjobsperuser",
    "MaxJobs": "maxjobs",
    "MaxWall": "maxwall",
    "Grp.*RunMinutes": "grptresrunmins",
    "Grp.*Minutes": "grptresmins",
    "Grp": "grptres",
    "Max.*MinutesPerJob": "maxtresmins",
    "Max.*PerJob": "maxtres",
}


class Disagreement(NamedTuple):
    check: int
    kind: str  # the same for the same fault in another case
    detail: str
    job: str = ""
    step: int = 0

    def __str__(self):
        return f"step {self.step}, check {self.check}: {self.kind}: {self.detail}"


def is_sure(obstacles):
    return any(obstacle.sure for obstacle in obstacles)


def _causes(obstacles):
    return " and ".join(sorted({obstacle.cause for obstacle in obstacles if obstacle.sure}))


def _holder(names):
    """Of a change, a hold or a limit in sacctsync's JSON."""
    if names.get("qos") and not names.get("account"):
        return f"qos {names['qos']}"
    return "/".join(filter(None, (names.get("account"), names.get("user"), names.get("partition"))))


def _number(job_id):
    return re.match(r"\d+", str(job_id))[0]


# 1. No running job is ended.


def running_jobs_go_on(were_running, queue):
    states = {part.id: part.state for part in queue}
    for part in were_running:
        if states.get(part.id) != "RUNNING":
            yield Disagreement(1, "a running job was ended", f"{part.name} is {states.get(part.id)}", part.name)


def no_quota_will_end_a_job(oracle, jobs, running, quotas):
    """Without `safe`, the controller ends the jobs that reach a GrpTRESMins. That takes longer than a case does."""
    for part in running:
        job = jobs[part.name]
        for (holder, tres), left in quotas.items():
            is_ours = f"grptresmins {tres}" not in oracle.by_hand.get(holder, {}) and holder not in oracle.forgotten
            if holder not in oracle.holders(job) or not is_ours or not oracle.amount(job, tres):
                continue
            if oracle.amount(job, tres) * max(oracle.factor(job), 1) * part.minutes_left > left:
                detail = f"{job.name} may run {part.minutes_left:.0f} more minutes; {holder} has {left} of {tres}"
                yield Disagreement(1, "a limit that no one wrote will end a running job", detail, job.name)


# 2. A job that the files allow starts, and one that they forbid does not.


def named_by(answer):
    """The holders that a run which exited non-zero has named, as far as that can explain a job's fate."""
    if answer.code == 0:
        return set()
    named = set()
    for change in answer.document.get("held", []) + answer.document.get("failed", []):
        is_only_kept = change["action"] == "remove" and change.get("code") not in {"unstoppable", "no-mark"}
        if not is_only_kept and set(change["fields"]) != {"maxwall"}:
            named.add(_holder(change))
    return named


def obstacles_of_a_start(oracle, job, running):
    """A heterogeneous job starts whole or not at all, so its second part must fit beside the first."""
    if job.shape == "heterogeneous":
        running = [*running, job]
    return oracle.obstacles(job, running)


def starts_were_allowed(oracle, started, running):
    """There must be an order in which each could start. Whichever fits beside all the others can be the last."""
    left = list(started)
    while left:
        verdicts = [oracle.obstacles(job, [*running, *left[:n], *left[n + 1 :]]) for n, job in enumerate(left)]
        fitting = [n for n, obstacles in enumerate(verdicts) if not is_sure(obstacles)]
        if fitting:
            del left[fitting[0]]
            continue
        # Blame first a job that could not have started even alone.
        alone = [n for n, job in enumerate(left) if is_sure(oracle.obstacles(job, running))]
        n = [*alone, len(left) - 1][0]
        job = left.pop(n)
        detail = f"{job.name}, against {', '.join(f'{o.cause} of {o.holder}' for o in verdicts[n] if o.sure)}"
        yield Disagreement(2, f"started in spite of {_causes(verdicts[n])}", detail, job.name)


def may_wait(oracle, job, running, waiting):
    """Its obstacles, with the jobs ahead of it under assoc_limit_stop."""
    obstacles = obstacles_of_a_start(oracle, job, running)
    others = [other for other in waiting if other != job]
    is_behind = any(oracle.may_block_the_queue(other, running) for other in others)
    # Only the backfill scheduler starts a heterogeneous job, and it keeps the nodes for any job that waits.
    is_behind |= bool(others) and job.shape == "heterogeneous" and oracle.slurm["assoc_limit_stop"]
    return obstacles, is_behind


def is_behind_a_limit(part, waiting):
    return any(limit_of(other.reason) and int(_number(other.id)) < int(_number(part.id)) for other in waiting)


# 3. `why` gives the controller's real reason, and the plan's impact foretold it.


def limit_of(reason):
    for pattern, limit in REASONS.items():
        if re.match(f"(Assoc|QOS){pattern}", reason):
            return limit
    return None


def find_job(document, job_id):
    """The waiting tasks of an array share one entry."""
    same_number = [job for job in document["jobs"] if _number(job["job"]) == _number(job_id)]
    exact = [job for job in same_number if job["job"] == job_id]
    return next(iter(exact or same_number), None)


def has_its_reason(part, explained):
    return str(explained["reason"]) == part.reason


def why_is_right(part, obstacles, explained):
    """`explained` is the job in the JSON of `why`."""
    if explained is None:
        yield Disagreement(3, "why leaves out a waiting job", f"{part.name}, in {part.reason}", part.name)
        return
    limits, said = explained["limits"], f"{part.name}, in {part.reason}: {explained['message']}"
    named = {limit["field"] for limit in limits if limit["named_by_slurm"]}
    if not has_its_reason(part, explained):
        yield Disagreement(3, "why gives another reason than the controller", said, part.name)
    elif limit_of(part.reason) and limit_of(part.reason) not in named:
        yield Disagreement(3, f"why does not find the limit behind {part.reason}", said, part.name)
    elif part.reason == "Priority" and not obstacles and not explained.get("blocked_by") and "+" not in part.id:
        yield Disagreement(3, "why does not name the job that holds up the queue", said, part.name)
    codes = {limit["code"] for limit in limits}
    for cause in {"closed", "allocation"}:
        expected = [obstacle for obstacle in obstacles if obstacle.cause == cause]
        if is_sure(expected) and len({obstacle.cause for obstacle in obstacles}) == 1 and cause not in codes:
            yield Disagreement(3, f"why does not say {cause}", said, part.name)
        if cause in codes and not expected and all(obstacle.sure for obstacle in obstacles):
            yield Disagreement(3, f"why says {cause} without cause", said, part.name)


def impact_foretold(plan, ids, could_start, obstacles_now):
    """Both are by job name, for an idle cluster: before the run, and after it."""
    listed = {"job-stranded": set(), "job-may-be-stranded": set()}
    for impact in plan.get("impact", []):
        listed.get(impact["code"], set()).update(map(_number, impact["jobs"]))
    for name, obstacles in obstacles_now.items():
        if not obstacles and ids[name] in listed["job-stranded"]:
            yield Disagreement(3, "impact calls a job stranded that can start", name, name)
        if name in could_start and is_sure(obstacles) and ids[name] not in set.union(*listed.values()):
            yield Disagreement(3, f"impact did not foretell a wait for {_causes(obstacles)}", name, name)


# 4. Undoing the edits of the files gives back every value, with no id or usage lost.


def _comparable(values):
    """Each TRES of a list by itself, as the oracle has them."""
    found = {}
    for name, text in values.items():
        if "tres" in name:
            found |= {f"{name} {tres}": amount for tres, amount in re.findall(r"([^,=]+)=([^,]+)", text)}
        elif text:
            found[name] = text
    return found


def values_are_back(oracle, first, now, comments):
    """What people have set by hand since must be there too. A member who was removed has a new association."""
    for holder in first.keys() - oracle.forgotten:
        expected, found = _comparable(first[holder]), _comparable(now.get(holder, {}))
        expected |= {name: str(value) for name, value in oracle.by_hand.get(holder, {}).items()}
        if holder in comments:
            expected["comment"] = found.get("comment")
            is_kept = "values" not in oracle.files["settings"].get("prune", []) and holder not in oracle.removed
            if is_kept and not found.get("comment", "").endswith(comments[holder]):
                expected["comment"] = comments[holder]
        if holder in oracle.removed:
            expected["id"] = found.get("id")
        for name in sorted(expected.keys() | found.keys()):
            if expected.get(name) != found.get(name):
                detail = f"{holder} has {name} {found.get(name)}, not {expected.get(name)}"
                yield Disagreement(4, f"{name.split()[0]} did not come back", detail)


def usage_is_kept(oracle, before, now, seconds):
    """It may decay, in steps of a minute."""
    half_life = oracle.slurm["half_life"]
    kept = 0.5 ** ((seconds / 60 + 2) / half_life) if half_life else 1
    for holder, used in before.items():
        if "/".join(holder.split("/")[:2]) not in oracle.removed and now.get(holder, 0) < used * kept - 1:
            yield Disagreement(4, "usage was lost", f"{holder} had {used} and has {now.get(holder)}")
