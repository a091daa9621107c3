"""How a run ended."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from sacctsync.model.live import Groups
from sacctsync.model.names import counted
from sacctsync.model.plan import Change, Plan, Waiting
from sacctsync.render.plan.entries import shown_value
from sacctsync.run.converge import Result
from sacctsync.store.history import Recorded

Ending = Literal["unchanged", "paused", "declined", "applied", "failed"]


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    plan: Plan  # as it was before any write
    groups: Groups
    result: Result

    @cached_property
    def fates(self) -> list[Recorded]:
        """What became of each change, by the last reading."""
        if self.ending not in {"applied", "failed"}:
            return []
        final = self.result.plan
        still_open = {change.subject for change in final.changes}
        waiting = {(item.change.action, item.change.subject) for item in (*final.deferred, *final.held)}
        lagging = {change.subject for change in self.result.not_enforced}
        stale = {change.key for change in self.result.not_enforced}

        def fate(change: Change) -> str:
            if change.subject in lagging or (change.key in stale and change.subject not in still_open):
                return "not enforced"
            if change.action != "modify" and (change.action, change.subject) in waiting:
                return "deferred"
            return "not made" if change.subject in still_open else "made"

        follow_ups = [change for change in self.result.follow_ups if change.subject not in still_open]
        return [Recorded(change, fate(change)) for change in (*self.plan.changes, *follow_ups)]

    @property
    def made(self) -> list[Change]:
        return [change for change, fate in self.fates if fate == "made"]

    @property
    def held(self) -> tuple[Waiting, ...]:
        """What the first plan held stays held, even if its additions have since changed a percentage."""
        return self.plan.held or self.result.plan.held

    @property
    def failure(self) -> str:
        """Names where reading back differs from the plan."""
        lost = [f"  gone: {_lost(change)}" for change in self.result.lost]
        missing = [f"  not made: {change}" for change in self.result.not_made]
        missing += [f"  not enforced by the controller: {change}" for change in self.result.not_enforced]
        said = [f"  sacctmgr said: {words}" for words in self.result.complaints[:5]] if missing else []
        extra = f"Slurm or someone else deleted {counted(len(lost), 'thing')} that the plan does not name"
        unseen = f"reading back does not show {counted(len(missing), 'change')}"
        return "\n".join([*_section(extra, lost), *_section(unseen, missing), *said])


def _lost(change: Change) -> str:
    if change.key.cluster:
        return f"{change.key} on {change.key.cluster}"
    values = (
        f"{name} {shown_value(change, name, old)} -> {shown_value(change, name, new)}"
        for name, (old, new) in change.fields.items()
    )
    return f"{change.title}: {', '.join(values) or 'the record'}"


def _section(title: str, lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - 50:,} more"] if len(lines) > 50 else []
    return [f"{title}:", *lines[:50], *more] if lines else []
