"""What becomes of a job without --time on a partition that has a MaxTime and no DefaultTime.

Slurm gives such a job the time that a limit allows, even if that is more than MaxTime. If no limit gives it a time,
Slurm takes it to run for ever, so that it fits no limit on TRES-minutes. Either way it never starts.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from sacctsync.impact.judging import association_of, binding
from sacctsync.impact.limits import Limit, Limits
from sacctsync.model.controller import NO_TIME_LIMIT, Job, Partition
from sacctsync.model.names import some
from sacctsync.model.plan import Impact
from sacctsync.model.state import Key
from sacctsync.model.units import format_time

_WALLS = {"maxwall", "grpwall"}
_TRES_MINUTES = {"maxtresmins", "grptresmins", "grptresrunmins", "maxtresrunminsperuser", "maxtresrunminsperaccount"}
TIMED = _WALLS | _TRES_MINUTES
_SMALLEST_JOB = {"cpu": 1, "node": 1, "billing": 1}
_LONGEST_SHOWN = 365 * 24 * 60  # minutes; squeue prints a longer time as INVALID


class Stranding(NamedTuple):
    partition: Partition
    limit: Limit
    minutes: int | None  # the time that the limit gives the job; None if the job gets none, and never fits the limit

    @property
    def cause(self) -> tuple[object, ...]:
        """The same for jobs of any size, and whatever the limit's amount."""
        return self.partition.name, self.limit.holder, self.limit.field, self.minutes is None

    @property
    def effect(self) -> str:
        """To follow "a job without --time"."""
        where = f"partition {self.partition.name}"
        if self.minutes is None:
            return f"counts as endless in {where}, which has no DefaultTime, and never fits"
        given, allowed = format_time(self.minutes * 60), format_time((self.partition.max_time or 0) * 60)
        return f"gets {given}, but {where} has MaxTime={allowed} and no DefaultTime"


def strandings(limits: Limits, keys: Iterable[Key]) -> list[list[Stranding]]:
    """For the smallest job of these associations. Like limits of several holders are in one list."""
    partitions = [partition for partition in limits.controller.partitions if _lacks_default_time(partition)]
    if not partitions:
        return []
    found: set[Stranding] = set()
    for key in _unlike_members(limits, keys):
        for partition in partitions:
            for qos in _usable_qos(limits, key, partition):
                if stranding := _stranding(limits, key, qos, partition, _SMALLEST_JOB):
                    found.add(stranding)
    alike = defaultdict(list)
    for stranding in sorted(found, key=lambda it: (it.partition.name, str(it.limit), it.minutes or 0)):
        alike[stranding.partition.name, stranding.minutes, *stranding.limit[1:]].append(stranding)
    return list(alike.values())


def describe(alike: list[Stranding]) -> str:
    first = alike[0]
    others = f" (and {len(alike) - 1:,} more like it)" if len(alike) > 1 else ""
    return f"under {first.limit}{others}, a job without --time {first.effect}; it waits for ever"


def stranding_of(job: Job, limits: Limits) -> Stranding | None:
    """What would keep a queued job out of all its partitions, had it been submitted without --time."""
    key = association_of(job, limits)
    if key is None or not job.pending:
        return None
    found = [
        _stranding(limits, key, qos, partition, job.tres)
        for partition in partitions_of(job, limits)
        for qos in job.qos_names
    ]
    return found[0] if found and all(found) else None


def is_stranded(job: Job, stranding: Stranding) -> bool:
    """squeue does not tell whether --time was given. For a job without any time limit, it shows the MaxTime."""
    return _seems_to_have(job, stranding.minutes or stranding.partition.max_time)


def _seems_to_have(job: Job, minutes: int | None) -> bool:
    if job.minutes is None:
        return minutes is not None and minutes > _LONGEST_SHOWN
    return job.minutes == minutes


def partitions_of(job: Job, limits: Limits) -> list[Partition]:
    return [partition for partition in limits.controller.partitions if partition.name in job.partitions]


def default_time_impact(before: Limits, after: Limits) -> Iterator[Impact]:
    if not before.controller.enforces_limits:
        return
    known = {it.cause for alike in strandings(before, before.state.associations) for it in alike}
    is_new = False
    for alike in strandings(after, after.state.associations):
        if new := [stranding for stranding in alike if stranding.cause not in known]:
            is_new = True
            yield Impact("no-default-time", message=describe(new), **new[0].limit.names(after.cluster))
    if is_new:
        yield from _queued_impact(before, after)


def _queued_impact(before: Limits, after: Limits) -> Iterator[Impact]:
    """Slurm works a queued job's time out again when its limits change."""
    verdicts: dict[tuple[object, ...], Stranding | None] = {}
    stranded = defaultdict(list)
    for job in before.controller.jobs:
        if job.request not in verdicts:
            verdicts[job.request] = _newly_stranding(job, before, after)
        if stranding := verdicts[job.request]:
            stranded[stranding].append(job.id)
    for stranding, ids in stranded.items():
        message = f"{some('job', ids)} may not start: under {stranding.limit}, one without --time {stranding.effect}"
        yield Impact("job-may-be-stranded", message=message, jobs=tuple(ids), **stranding.limit.names(after.cluster))


def _newly_stranding(job: Job, before: Limits, after: Limits) -> Stranding | None:
    key, stranding = association_of(job, before), stranding_of(job, after)
    if key is None or stranding is None or stranding_of(job, before):
        return None
    given = _given_time(before, key, job.qos_names[0], stranding.partition, job.tres)
    shown_without_time = given.minutes if given else stranding.partition.max_time
    return stranding if _seems_to_have(job, shown_without_time) else None


def _lacks_default_time(partition: Partition) -> bool:
    return partition.max_time is not None and partition.default_time is None


def _unlike_members(limits: Limits, keys: Iterable[Key]) -> Iterable[Key]:
    """One stands for all the members of an account who have no such limit of their own."""
    members: dict[object, Key] = {}
    for key in keys:
        own = limits.state.associations.get(key)
        if own is None or not key.user or key.cluster != limits.cluster:
            continue
        if TIMED.isdisjoint(own):
            members.setdefault((key.account, key.partition, own.get("qos")), key)
        else:
            members[key] = key
    return members.values()


def _usable_qos(limits: Limits, key: Key, partition: Partition) -> set[str]:
    """Empty if the association cannot use the partition."""
    accounts = {link.account for link in limits.state.lineage(key)}
    is_admitted = not partition.allowed_accounts or not accounts.isdisjoint(partition.allowed_accounts)
    if key.partition not in {"", partition.name} or not is_admitted or key.account in partition.denied_accounts:
        return set()
    usable = set(limits.of(key).get("qos", ())).difference(partition.denied_qos)
    allowed = set(partition.listed_qos).difference(partition.denied_qos)
    return usable & allowed if allowed else usable


def _stranding(limits: Limits, key: Key, qos: str, partition: Partition, tres: Mapping[str, int]) -> Stranding | None:
    if not _lacks_default_time(partition):
        return None
    if given := _given_time(limits, key, qos, partition, tres):
        is_exempt = "partitiontimelimit" in limits.of(qos).get("flags", ())
        return given if (given.minutes or 0) > (partition.max_time or 0) and not is_exempt else None
    if not limits.of(qos).get("usagefactor", 1) and "usagefactorsafe" in limits.of(qos).get("flags", ()):
        return None  # however long it runs, it costs nothing
    is_safe = "safe" in limits.controller.usage_rules.enforce
    for limit in binding(limits, key, qos, partition.qos, _TRES_MINUTES):
        if 0 < limit.amount < tres.get(limit.tres, 0) * NO_TIME_LIMIT and (is_safe or limit.field != "grptresmins"):
            return Stranding(partition, limit, None)
    return None


def _given_time(limits: Limits, key: Key, qos: str, partition: Partition, tres: Mapping[str, int]) -> Stranding | None:
    """The limit from which the job gets its time, as in Slurm's acct_policy_validate."""
    if any("denyonlimit" in limits.of(name).get("flags", ()) for name in (qos, partition.qos)):
        setters = list(binding(limits, key, qos, partition.qos, TIMED))
    else:
        setters = _first_walls(list(binding(limits, key, qos, partition.qos, _WALLS)), key)
    times = [
        Stranding(partition, limit, limit.amount // count)
        for limit in setters
        if (count := tres.get(limit.tres, 0) if limit.tres else 1)
    ]
    return min(times, key=lambda time: time.minutes or 0, default=None)


def _first_walls(walls: list[Limit], key: Key) -> list[Limit]:
    """Without DenyOnLimit, Slurm looks no further once the job has a time."""
    of_qos = [limit for limit in walls if isinstance(limit.holder, str)]
    own_quota = [limit for limit in walls if limit.field == "grpwall" and limit.holder == key]
    maxwall = [limit for limit in walls if limit.field == "maxwall"]
    return of_qos or own_quota or maxwall or walls[:1]
