"""Carries out a plan: write, read back, plan again, until Slurm shows it or nothing more helps."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sacctsync.model.live import Live
from sacctsync.model.plan import Change, Plan
from sacctsync.planning.diff.associations import INTERRUPTED
from sacctsync.run.losses import losses
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.live import read_again
from sacctsync.slurm.write.writer import Progress, Writer

_MOST_ROUNDS = 12
_CONTROLLER_PATIENCE = 10  # seconds, on top of the time that the writes took


@dataclass(frozen=True)
class Result:
    live: Live  # as last read
    plan: Plan  # what there is to say of that state
    not_made: tuple[Change, ...]
    not_enforced: tuple[Change, ...]  # in the database, but the controller has not followed
    complaints: tuple[str, ...]  # sacctmgr's words
    lost: tuple[Change, ...] = ()  # removals that no one approved
    follow_ups: tuple[Change, ...] = ()  # edits that only the writing called for, such as a block after a refusal


def converge(slurm: Slurm, live: Live, approved: Plan, replan: Callable[[Live], Plan], progress: Progress) -> Result:
    writer, in_scope, started = Writer(slurm, progress, approved.spellings), _scope(approved), time.monotonic()
    plan, pending = approved, list(approved.changes)
    tried: list[list[Change]] = []
    lost: tuple[Change, ...] = ()
    while not lost and len(tried) < _MOST_ROUNDS and (batch := _next_batch(pending, tried)):
        tried.append(batch)
        (writer.remove if batch[0].action == "remove" else writer.build)(batch, live, plan)
        asked = live
        live = replace(read_again(slurm, asked), refused=dict(writer.refused))
        if live.controllers.keys() != asked.controllers.keys():
            # One lost answer is no outage. A controller that still runs would keep its stale limits.
            live = read_again(slurm, replace(asked, state=live.state, refused=live.refused), database_too=False)
        if batch[0].action == "remove" or plan.replaced:
            lost = losses(approved.changes, batch, asked, live)
        plan = replan(live)
        pending = list(filter(in_scope, plan.changes))

    # slurmdbd may tell the controller later than it tells us.
    now = time.monotonic()
    deadline = now + min(slurm.timeout, _CONTROLLER_PATIENCE + now - started)
    while (lagging := _lagging(approved, live) + [c for c in pending if c.kind == "controller"]) and (
        time.monotonic() < deadline
    ):
        time.sleep(0.5)
        live = read_again(slurm, live, database_too=False)
        plan = replan(live)
        pending = list(filter(in_scope, plan.changes))
    not_made = tuple(change for change in pending if change.kind != "controller")
    # What is left of an addition shows as an edit, and is known already.
    known = {change.subject for change in approved.changes if change.action != "remove"}
    edits = {
        c.subject: c for batch in reversed(tried) for c in batch if c.action == "modify" and c.subject not in known
    }
    complaints = tuple(dict.fromkeys(writer.complaints))
    return Result(live, plan, not_made, tuple(lagging), complaints, lost, tuple(edits.values()))


def _scope(approved: Plan) -> Callable[[Change], bool]:
    """Whether a later plan's change belongs to the approved one. Others' edits wait for the next run."""
    subjects = {change.subject for change in approved.changes}
    subjects |= {waiting.change.subject for waiting in approved.deferred}
    removals = {change.subject for change in approved.changes if change.action == "remove"}
    users = {change.key.user for change in approved.changes}
    # Slurm hides a coordinator's role on an account behind the same role on an ancestor, until that changes.
    roles_may_show = any(change.fields.keys() & {"coordinators", "parent"} for change in approved.changes)

    def in_scope(change: Change) -> bool:
        if change.action == "remove":
            return change.subject in removals or (change.why == INTERRUPTED and change.key.user in users)  # a stand-in
        return (
            change.subject in subjects
            or change.kind == "controller"
            or (change.kind == "default_account" and change.key.user in users)
            or (roles_may_show and change.fields.keys() == {"coordinators"})
        )

    return in_scope


def _next_batch(pending: Sequence[Change], tried: Sequence[list[Change]]) -> list[Change]:
    """Additions and edits come first, and again while that helps: Slurm refuses some until others are made."""
    building = [change for change in pending if change.action != "remove"]
    # A user whose new association or default is not there yet keeps the old one.
    unsettled = {change.key.user for change in building if change.key.user and change.kind != "controller"}
    removals = [c for c in pending if c.action == "remove" and c.kind != "qos" and c.key.user not in unsettled]
    # Deleting a QOS edits whatever still names it.
    qos = list(pending) if all(change.action == "remove" and change.kind == "qos" for change in pending) else []
    return next((batch for batch in (building, removals, qos) if batch and batch not in tried), [])


def _lagging(approved: Plan, live: Live) -> list[Change]:
    """Associations that the database has added or removed, and a controller has not."""
    return [
        change
        for change in approved.changes
        if change.action != "modify"
        and (controller := live.controllers.get(change.key.cluster))
        and (change.key in live.state.associations) != (change.key in controller.associations)
    ]
