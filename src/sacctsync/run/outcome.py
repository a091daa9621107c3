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
        """Names where reading back differs from the plan."""
        lost = [f"  gone: {change.key} on {change.key.cluster}" for change in self.result.lost]
        missing = [f"  not made: {change}" for change in self.result.not_made]
        missing += [f"  not enforced by the controller: {change}" for change in self.result.not_enforced]
        said = [f"  sacctmgr said: {words}" for words in self.result.complaints[:5]] if missing else []
        extra = f"Slurm or someone else deleted {counted(len(lost), 'association')} that the plan does not name"
        unseen = f"reading back does not show {counted(len(missing), 'change')}"
        return "\n".join([*_section(extra, lost), *_section(unseen, missing), *said])


def _section(title: str, lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - 50:,} more"] if len(lines) > 50 else []
    return [f"{title}:", *lines[:50], *more] if lines else []
