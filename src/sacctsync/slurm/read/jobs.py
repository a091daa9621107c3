"""Reads the queue. Job names are never asked for, and the one free text, the reason, comes last."""

from collections.abc import Mapping
from functools import cache

from sacctsync.model import kinds, units
from sacctsync.model.controller import Job, Use
from sacctsync.slurm.client import Slurm

_UNIT, _RECORD = "\x1f", "\x1e"
_COLUMNS = (
    "JobArrayID",
    "Account",
    "UserName",
    "UserID",
    "Partition",
    "QOS",
    "State",
    "TimeLimit",
    "TimeLeft",
    "tres-alloc",
    "PriorityLong",
    "SubmitTime",
    "AssocID",
    "Reason",
)
# With no --states, squeue lists all that occupies the queue: also suspended, completing and staging jobs.
SQUEUE_WORDS = ("--noheader", "--all", "--Format=" + f":{_UNIT},".join(_COLUMNS) + f":{_RECORD}")
_WAITING = {"PENDING", "REQUEUED", "REQUEUE_FED", "REQUEUE_HOLD", "RESV_DEL_HOLD", "SPECIAL_EXIT"}


def read_running_jobs(slurm: Slurm, cluster: str, *, local: bool) -> tuple[Job, ...]:
    only = ("--local",) if local else ("-M", cluster)
    return parse_jobs(slurm.read("squeue", *only, *SQUEUE_WORDS, "--states=running"), {})[0]


def read_uses(slurm: Slurm, cluster: str, column: str, *, local: bool) -> tuple[Use, ...]:
    """In a call of its own, since the column can be free text, which must not pass for a job."""
    only = ("--local",) if local else ("-M", cluster)
    text = slurm.read("squeue", *only, "--noheader", "--all", f"--Format=JobArrayID:|,UserName:|,State:|,{column}:")
    rows = [line.split("|", 3) for line in text.split("\n") if line.count("|") >= 3]
    return tuple(Use(job, user.lower(), state in _WAITING, _name(use)) for job, user, state, use in rows if _name(use))


def parse_jobs(text: str, users_by_uid: Mapping[str, str]) -> tuple[tuple[Job, ...], tuple[str, ...]]:
    """The jobs, and what could not be read. squeue cannot name a user who has left passwd, but the controller can."""
    jobs = []
    unreadable: dict[str, str] = {}
    amounts = cache(_amounts)
    for row in filter(str.strip, text.split(_RECORD + "\n")):
        cells = row.split(_UNIT, len(_COLUMNS) - 1)
        if len(cells) < len(_COLUMNS):
            unreadable.setdefault("row", f"cannot read the job {row[:100]!r}")
            continue
        job, account, user, uid, partitions, qos, state, limit, left, tres, priority, submitted, number, reason = cells
        job = job.rpartition("\n")[2]  # with --clusters, a heading may come first
        if amounts(tres) is None:
            unreadable.setdefault("tres", f"cannot read the TRES {tres[:100]!r} of job {job}")
        jobs.append(
            Job(
                id=job,
                account=_name(account),
                user=users_by_uid.get(uid, uid) if user in {uid, "nobody"} else user.lower(),
                partitions=tuple(filter(None, _name(partitions).split(","))),
                qos=_name(qos),
                pending=state in _WAITING,
                reason="" if reason == "None" else " ".join(reason.split()),
                minutes=_minutes(limit),
                tres=amounts(tres) or {},
                state=state.lower(),
                seconds_left=None if state in _WAITING else _seconds(left),
                priority=int(priority) if priority.isdecimal() else 0,
                submitted=int(submitted) if submitted.isdecimal() else None,
                association_id=number,
            )
        )
    return tuple(jobs), tuple(unreadable.values())


def _name(text: str) -> str:
    return "" if text == "(null)" else text.lower()


def _minutes(text: str) -> int | None:
    seconds = _seconds(text)
    return seconds and -(-seconds // 60)


def _seconds(text: str) -> int | None:
    try:
        return units.parse_time(text)
    except ValueError:
        return None  # UNLIMITED, NOT_SET or Partition_Limit


def _amounts(text: str) -> Mapping[str, int] | None:
    if text in {"", "N/A", "(null)"}:
        return {}
    try:
        return kinds.Tres().read(text)  # type: ignore[return-value]
    except ValueError:
        return None
