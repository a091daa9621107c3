"""Carries out a plan: write, read back, plan again, until Slurm shows it or nothing more helps."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from sacctsync.model.causes import Why
from sacctsync.model.change import Change, DefaultAccount, InController, Record, changes_to
from sacctsync.model.live import Live
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key
from sacctsync.quirks.prediction import take_nothing_along
from sacctsync.run.losses import losses
from sacctsync.run.outcome import Ending, Outcome
from sacctsync.run.read_back import ask_controllers_again, deletes, read_back
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.write.writer import Progress, Writer

_MOST_ROUNDS = 12
_CONTROLLER_WAIT = 10  # seconds, on top of the time that the writes took


def converge(slurm: Slurm, planned: Outcome, replan: Callable[[Live], Plan], progress: Progress) -> Outcome:
    approved, live = planned.plan, planned.live
    writer, in_scope, started = Writer(slurm, progress, approved.spellings), _scope(approved), time.monotonic()
    # Later plans name no hand edits, and their batches are compared with the first.
    plan, pending = approved, [change._replace(hand_edits=()) for change in approved.changes]
    tried: list[list[Change]] = []
    lost: tuple[Change, ...] = ()
    while not lost and len(tried) < _MOST_ROUNDS and (batch := _next_batch(pending, tried, writer, live)):
        tried.append(batch)
        (writer.remove if batch[0].action == "remove" else writer.build)(batch, live, plan)
        asked, live = live, replace(read_back(slurm, live, batch, plan), refused=dict(writer.refused))
        if deletes(batch, plan):
            lost = losses(approved.changes, batch, asked, live)
        plan = replan(live)
        pending = list(filter(in_scope, plan.changes))

    # slurmdbd may tell the controller later than it tells us.
    now = time.monotonic()
    deadline = now + min(slurm.timeout, _CONTROLLER_WAIT + now - started)
    while (lagging := _lagging(approved, live, pending)) and time.monotonic() < deadline:
        time.sleep(0.5)
        live = ask_controllers_again(slurm, live, lagging)
        plan = replan(live)
        pending = list(filter(in_scope, plan.changes))
    not_made = tuple(change for change in pending if not isinstance(change.subject, InController))
    ending: Ending = "failed" if not_made or lagging or lost else "applied"
    said = tuple(dict.fromkeys(writer.complaints))
    return Outcome(
        ending, approved, planned.groups, live, plan, not_made, lagging, lost, _follow_ups(approved, tried), said
    )


def _follow_ups(approved: Plan, tried: Sequence[list[Change]]) -> tuple[Change, ...]:
    """What later rounds set beyond the approved plan, such as a role that a removal has made safe to give."""
    first = {change.subject: change for change in approved.changes if change.action != "remove"}
    found: dict[tuple[object, ...], Change] = {}
    for change in (change for batch in tried for change in batch if change.action == "modify"):
        planned = first.get(change.subject)
        if planned and planned.action == "add":  # what is left of an addition shows as an edit
            continue
        results = {name: new for name, (_, new) in planned.fields.items()} if planned else {}
        if more := {name: pair for name, pair in change.fields.items() if (name, pair[1]) not in results.items()}:
            found.setdefault((change.subject, *more), change._replace(fields=more, layers=None))
    return tuple(found.values())


def _scope(approved: Plan) -> Callable[[Change], bool]:
    """Whether a later plan's change belongs to the approved one. Others' edits wait for the next run."""
    subjects = {change.subject for change in approved.changes}
    # A deferred addition replaces an association, which it would delete without approval.
    subjects |= {waiting.change.subject for waiting in approved.deferred if waiting.change.action != "add"}
    if any("parent" in change.fields for change in approved.changes):
        subjects |= approved.steered  # the limit of an account that another has left is lowered only afterwards
    removals = {change.subject for change in approved.changes if change.action == "remove"}
    users = {change.names.user for change in approved.changes}
    # Slurm hides a coordinator's role on an account behind the same role on an ancestor, until that changes.
    roles_may_show = any(change.fields.keys() & {"coordinators", "parent", "flags"} for change in approved.changes)

    def in_scope(change: Change) -> bool:
        if change.action == "remove":
            is_our_stand_in = change.is_because(Why.INTERRUPTED) and change.names.user in users
            return change.subject in removals or is_our_stand_in
        return (
            change.subject in subjects
            or isinstance(change.subject, InController)
            or (isinstance(change.subject, DefaultAccount) and change.subject.user in users)
            or (roles_may_show and change.fields.keys() == {"coordinators"})
        )

    return in_scope


def _next_batch(pending: Sequence[Change], tried: Sequence[list[Change]], writer: Writer, live: Live) -> list[Change]:
    """Additions and edits come first, and again while that helps: Slurm refuses some until others are made."""
    building = [change for change in pending if change.action != "remove"]
    # A user whose new association or default is not there yet keeps the old one.
    unsettled = {change.names.user for change in building if not isinstance(change.subject, InController)} - {""}
    removals: list[Change] = [c for c in changes_to(Key, pending, "remove") if c.subject.user not in unsettled]
    # Other objects go last. Deleting a QOS, for one, edits whatever still names it.
    is_last = all(change.action == "remove" and isinstance(change.subject, Record) for change in pending)
    objects = list(pending) if is_last else []
    if writer.has_another_way(building):
        return building
    batches = (_leavers_with_their_defaults(pending, live), building, removals, objects)
    return next((batch for batch in batches if batch and batch not in tried), [])


def _leavers_with_their_defaults(pending: Sequence[Change], live: Live) -> list[Change]:
    """One batch, if only default accounts must move first, and no row that is added meanwhile can be in danger."""
    removals, moves = changes_to(Key, pending, "remove"), changes_to(DefaultAccount, pending)
    if not (removals and moves) or len(removals) + len(moves) < len(pending):
        return []
    is_safe = take_nothing_along(live.state, live.release, [change.subject for change in removals])
    return [*removals, *moves] if is_safe else []


def _lagging(approved: Plan, live: Live, pending: Sequence[Change]) -> tuple[Change, ...]:
    """Associations that the database has added or removed and a controller has not, and its stale copies."""
    unfollowed = (
        change
        for change in changes_to(Key, approved.changes, "add", "remove")
        if (controller := live.controllers.get(change.subject.cluster))
        and (change.subject in live.state.associations) != (change.subject in controller.associations)
    )
    return (*unfollowed, *(change for change in pending if isinstance(change.subject, InController)))
