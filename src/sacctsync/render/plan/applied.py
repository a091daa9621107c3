"""What an apply did."""

from collections import Counter
from typing import Any

from click import style, unstyle

from sacctsync.model.change import Change
from sacctsync.model.names import counted
from sacctsync.model.plan import Plan
from sacctsync.render.plan.entries import entries, waiting_counts
from sacctsync.render.plan.json import change_document, waiting_document
from sacctsync.render.plan.text import entry_lines, join_sections, waiting_sections, warning_lines


def applied_text(approved: Plan, final: Plan, made: list[Change]) -> str:
    """What only the writing brought to light, and the closing count."""
    known = {item.change.subject for item in approved.waiting}
    late = Plan(
        clusters=final.clusters,
        after=final.after,
        deferred=tuple(item for item in final.deferred if item.change.subject not in known),
        held=tuple(item for item in final.held if item.change.subject not in known),
    )
    done = Counter(change.action for change in made)
    line = f"Applied and read back: {done['add']:,} added, {done['modify']:,} changed, {done['remove']:,} removed."
    warnings = warning_lines([warning for warning in final.warnings if warning not in approved.warnings])
    closing = style(line + waiting_counts(final), bold=True)
    return join_sections([*waiting_sections(late), warnings, [closing]])


def result_document(ending: str, final: Plan, failed: list[Change], lost: list[Change]) -> dict[str, Any]:
    """What `apply --format json` adds to its plan's document, or puts right in it."""
    return {
        "result": ending,
        "failed": [change_document(change) for change in failed],
        "lost": [change_document(change) for change in lost],
        "deferred": [waiting_document(item) for item in final.deferred],
        "held": [waiting_document(item) for item in final.held],
    }


def unreviewed_text(changes: list[Change], saved: str, *, unfolded: bool = False) -> str:
    lines = [f"the files ask for {counted(len(changes), 'change')} that {saved} does not have:"]
    for entry in entries(changes, unfolded=unfolded):
        lines += entry_lines(entry._replace(title=f"{entry.title} on {entry.cluster}") if entry.cluster else entry)
    return unstyle("\n".join([*lines, "Nothing was written. Plan again, and have that plan reviewed."]))
