"""How a run ended."""

from dataclasses import dataclass
from typing import Literal

from sacctsync.model.groups import Groups
from sacctsync.model.names import counted
from sacctsync.model.plan import Change, Plan, Waiting
from sacctsync.render.outcome import made
from sacctsync.run.converge import Result

Ending = Literal["unchanged", "paused", "declined", "applied", "failed"]


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    plan: Plan  # as it was before any write
    groups: Groups
    result: Result

    @property
    def made(self) -> list[Change]:
        return made(self.plan, self.result.plan) if self.ending in {"applied", "failed"} else []

    @property
    def held(self) -> tuple[Waiting, ...]:
        """What the first plan held stays held, even if its additions have since changed a percentage."""
        return self.plan.held or self.result.plan.held

    @property
    def failure(self) -> str:
        """Names what reading back did not show."""
        lines = [f"  not made: {change}" for change in self.result.not_made]
        lines += [f"  not enforced by the controller: {change}" for change in self.result.not_enforced]
        if not lines:
            return ""
        shown = lines[:50] + ([f"  and {len(lines) - 50:,} more"] if len(lines) > 50 else [])
        said = [f"  sacctmgr said: {words}" for words in self.result.complaints[:5]]
        return "\n".join([f"reading back does not show {counted(len(lines), 'change')}:", *shown, *said])
