"""How a run ended, and what became of each of its changes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sacctsync.model.change import Change, ControllerCopy, changes_to
from sacctsync.model.live import Groups, Live
from sacctsync.model.names import counted
from sacctsync.model.plan import Plan, Waiting
from sacctsync.model.state import Key
from sacctsync.render.plan.entries import shown_value
from sacctsync.store.history import Fate, Recorded

Ending = Literal["unchanged", "paused", "declined", "applied", "failed"]


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    plan: Plan  # as it was before any write
    groups: Groups
    live: Live  # as last read
    final: Plan  # what there is to say of that state
    not_made: tuple[Change, ...] = ()
    not_enforced: tuple[Change, ...] = ()  # in the database, but the controller has not followed
    lost: tuple[Change, ...] = ()  # removals that no one approved
    follow_ups: tuple[Change, ...] = ()  # edits that only the writing called for, such as a block after a refusal
    complaints: tuple[str, ...] = ()  # sacctmgr's words

    @cached_property
    def fates(self) -> list[Recorded]:
        """The one answer that the history, the metrics, the webhook and the closing count all give."""
        if self.ending not in {"applied", "failed"}:
            return []
        still_open = {change.subject for change in self.final.changes}
        waiting = {item.change[:2] for item in self.final.waiting}
        lagging = {change.subject for change in self.not_enforced}
        stale = {change.subject.key for change in changes_to(ControllerCopy, self.not_enforced)} - still_open

        def fate(change: Change) -> Fate:
            if change.subject in lagging or change.subject in stale:
                return "not enforced"
            if change.action != "modify" and change[:2] in waiting:
                return "deferred"
            return "not made" if change.subject in still_open else "made"

        follow_ups = [change for change in self.follow_ups if change.subject not in still_open]
        return [Recorded(change, fate(change)) for change in (*self.plan.changes, *follow_ups)]

    @property
    def made(self) -> list[Change]:
        return [change for change, fate in self.fates if fate == "made"]

    @property
    def held(self) -> tuple[Waiting, ...]:
        """What the first plan held stays held, even if its additions have since changed a percentage."""
        return self.plan.held or self.final.held

    @property
    def failure(self) -> str:
        """Names where reading back differs from the plan."""
        lost = [f"  gone: {_lost(change)}" for change in self.lost]
        missing = [f"  not made: {change}" for change in self.not_made]
        missing += [f"  not enforced by the controller: {change}" for change in self.not_enforced]
        said = [f"  sacctmgr said: {words}" for words in self.complaints[:5]] if missing else []
        extra = f"Slurm or someone else deleted {counted(len(lost), 'thing')} that the plan does not name"
        unseen = f"reading back does not show {counted(len(missing), 'change')}"
        return "\n".join([*_section(extra, lost), *_section(unseen, missing), *said])


def _lost(change: Change) -> str:
    if isinstance(change.subject, Key):
        return f"{change.subject} on {change.subject.cluster}"
    values = (
        f"{name} {shown_value(change.table, name, old)} -> {shown_value(change.table, name, new)}"
        for name, (old, new) in change.fields.items()
    )
    return f"{change.subject}: {', '.join(values) or 'the record'}"


def _section(title: str, lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - 50:,} more"] if len(lines) > 50 else []
    return [f"{title}:", *lines[:50], *more] if lines else []
