"""The answer of `why`, as text and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sacctsync.model.fields import LIMITS
from sacctsync.model.names import some
from sacctsync.model.state import Key
from sacctsync.render.columns import aligned
from sacctsync.render.plan.entries import printable
from sacctsync.render.status.formats import text_table
from sacctsync.render.usage.posted import balances_data, balances_table
from sacctsync.why.answer import Answer, Barrier, JobAnswer, LimitInUse, Membership, Obstacle, UserAnswer
from sacctsync.why.words import holder_name, number


def answer_text(answer: Answer) -> str:
    blocks = [*_job_blocks(answer.jobs), *(block for user in answer.users for block in _user_blocks(user))]
    if answer.balances:
        blocks.append(list(text_table(balances_table(answer.balances, answer.time, None), False)))
    notes = [*(note for user in answer.users for note in user.notes), *answer.notes]
    blocks += [[f"Note: {note}." for note in notes]] if notes else []
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks)


def _sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:]}."


def _job_blocks(answers: Sequence[JobAnswer]) -> Iterator[list[str]]:
    """Jobs of which the same is true share a block."""
    several = len({answer.cluster for answer in answers}) > 1
    alike: dict[tuple[Any, ...], list[str]] = {}
    for answer in answers:
        where = f" on {answer.cluster}" if several else ""
        alike.setdefault((where, answer.job.pending, *_job_lines(answer)), []).append(answer.job.id)
    for (where, pending, first, *rest), ids in alike.items():
        subject = f"Job {ids[0]}" if len(ids) == 1 else f"Each of the {some('job', ids)}"
        yield [f"{subject}{where} {'waits' if pending else 'does not wait'}: {first}.", *rest]


def _job_lines(answer: JobAnswer) -> Iterator[str]:
    if answer.message:
        yield answer.message
    for position, obstacle in enumerate(answer.obstacles):
        yield f"Also in the way: {obstacle.message}." if position or answer.message else obstacle.message
        for text in filter(None, (obstacle.details, obstacle.doubt, obstacle.clearing.text)):
            yield f"  {_sentence(text)}"


def _user_blocks(answer: UserAnswer) -> Iterator[list[str]]:
    who = f"User {answer.user} {'can' if answer.can_submit else 'cannot'} submit jobs on {answer.cluster}"
    barriers = [*answer.barriers, *(b for m in answer.memberships for b in m.barriers if not answer.can_submit)]
    causes = list(dict.fromkeys(barrier.message for barrier in barriers))
    yield [f"{who}: {causes[0]}.", *(f"Also: {cause}." for cause in causes[1:])] if causes else [f"{who}."]
    yield from map(_membership_lines, answer.memberships)
    for qos in answer.qos:
        if qos.limits:
            of = f", on every job in the {some('partition', qos.partitions)}" if qos.partitions else ""
            yield [f"QOS {qos.name}{of}", *_table(qos.limits)]
    yield from _job_blocks(answer.jobs)
    if answer.memberships and not answer.jobs and answer.knows_jobs:
        yield ["No job waits."]


def _membership_lines(membership: Membership) -> list[str]:
    key = membership.key
    title = f"Account {key.account}" + (f", partition {key.partition}" if key.partition else "")
    usable = (f"{name} (default)" if name == membership.default_qos else name for name in membership.qos)
    return [
        title + (" (default)" if membership.is_default else ""),
        *(f"  No new jobs: {barrier.message}." for barrier in membership.barriers),
        f"  QOS: {', '.join(usable) or 'none'}",
        *(_table(membership.limits) if membership.limits else ["  No limits."]),
    ]


def _table(bounds: Sequence[LimitInUse]) -> list[str]:
    rows = [["Limit", "Value", "In use", "Of", "Set by"], *map(_row, bounds)]
    if not any(row[-1] for row in rows[1:]):
        rows = [row[:-1] for row in rows]
    return [f"  {line}" for line in aligned(rows, "<>><<"[: len(rows[0])])]


def _row(bound: LimitInUse) -> list[str]:
    limit = bound.limit
    used = "" if LIMITS[limit.field].per == "job" else "?" if bound.used is None else number(limit, bound.used)
    holder = f"account {bound.account}" if bound.account else holder_name(limit.holder)
    replaced = f" (not under qos {', '.join(bound.replaced_by)})" if bound.replaced_by else ""
    return [
        f"{limit.field} {limit.tres}".strip(),
        number(limit, limit.amount),
        used,
        holder + replaced,
        bound.origin.text,
    ]


def answer_document(answer: Answer) -> dict[str, Any]:
    return {
        "format": 1,
        "kind": "why",
        "time": answer.time.isoformat(),
        "jobs": [_job(job) for job in (*answer.jobs, *(job for user in answer.users for job in user.jobs))],
        "users": [_user(user) for user in answer.users],
        "balances": balances_data(answer.balances, None),
        "notes": [*(note for user in answer.users for note in user.notes), *answer.notes],
    }


def _job(answer: JobAnswer) -> dict[str, Any]:
    job = answer.job
    return {
        "cluster": answer.cluster,
        "job": job.id,
        "user": job.user or None,
        "account": job.account or None,
        "qos": job.qos or None,
        "state": job.state or ("pending" if job.pending else "running"),
        "reason": job.reason or None,
        "message": answer.message or answer.obstacles[0].message,
        "blocked_by": answer.blocked_by or None,
        "limits": [_obstacle(obstacle) for obstacle in answer.obstacles],
    }


def _obstacle(obstacle: Obstacle) -> dict[str, Any]:
    clearing, bound = obstacle.clearing, obstacle.bound
    if obstacle.code == "qos-missing":
        bound = replace(bound, limit=bound.limit._replace(tres=""))
    return {
        "code": obstacle.code,
        "message": obstacle.message,
        **_limit(bound),
        "asked": _finite(obstacle.asked),
        "needed": _finite(obstacle.needed),
        "held": obstacle.held,
        "used_by": obstacle.users,
        "jobs": obstacle.jobs,
        "named_by_slurm": obstacle.is_named,
        "doubt": obstacle.doubt or None,
        "clears": {"by": clearing.by, "time": clearing.time and clearing.time.isoformat()},
    }


def _finite(amount: float | None) -> float | None:
    return None if amount == float("inf") else amount


def _limit(bound: LimitInUse) -> dict[str, Any]:
    limit, place = bound.limit, bound.origin.place
    key, qos = (Key("", bound.account), limit.holder) if isinstance(limit.holder, str) else (limit.holder, "")
    names = {"account": key.account, "user": key.user, "partition": key.partition, "qos": qos}
    return {
        **{name: text or None for name, text in {**names, "field": limit.field, "tres": limit.tres}.items()},
        "limit": limit.amount if limit.field in LIMITS else None,
        "used": bound.used,
        "set_by": bound.origin.by,
        "file": place and place.file,
        "line": (place and place.line) or None,
    }


def _user(answer: UserAnswer) -> dict[str, Any]:
    return {
        "cluster": answer.cluster,
        "user": answer.user,
        "can_submit": answer.can_submit,
        "barriers": [_barrier(barrier) for barrier in answer.barriers],
        "accounts": [
            {
                "account": membership.key.account,
                "partition": membership.key.partition or None,
                "default": membership.is_default,
                "qos": membership.qos,
                "default_qos": membership.default_qos or None,
                "barriers": [_barrier(barrier) for barrier in membership.barriers],
                "limits": [_limit(bound) | {"replaced_by": bound.replaced_by} for bound in membership.limits],
            }
            for membership in answer.memberships
        ],
        "qos": [
            {"qos": qos.name, "partitions": qos.partitions, "limits": [_limit(bound) for bound in qos.limits]}
            for qos in answer.qos
        ],
    }


def _barrier(barrier: Barrier) -> dict[str, Any]:
    return {"code": barrier.code, "message": barrier.message}
