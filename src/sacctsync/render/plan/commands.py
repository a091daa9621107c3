"""A plan as sacctmgr commands for a shell. What is not a command is a comment."""

from sacctsync.model.live import Live
from sacctsync.model.plan import Plan
from sacctsync.render.plan.entries import counts, left_lines, printable
from sacctsync.slurm.write.writer import as_commands
from sacctsync.syntax.commands import as_shell


def plan_commands(plan: Plan, live: Live) -> str:
    notes = [f"deferred: {item.change}: {item.cause}" for item in plan.deferred]
    notes += [f"held: {item.change}: {item.cause}" for item in plan.held]
    notes += [f"impact on {item.key.cluster}: {item.message}" for item in plan.impact if item.code != "share-shift"]
    notes += [f"warning: {warning}" for warning in plan.warnings]
    notes += [f"left in place: {line}" for line in left_lines(plan)]
    if any(change.action == "remove" and change.subject.kind == "account" for change in plan.changes):
        notes.append("Stop at the first command that fails: never delete an account that still has a child.")
    comments = [f"# {printable(note)}" for note in (counts(plan), *notes)]
    return "\n".join([*comments, *map(as_shell, as_commands(plan, live))])
