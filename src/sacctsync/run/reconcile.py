"""One run from the files to a verified result. `apply` and the daemon both come here."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from sacctsync.config.site import Site
from sacctsync.log import logger
from sacctsync.model.groups import Groups
from sacctsync.model.live import Live
from sacctsync.model.names import counted
from sacctsync.model.plan import Plan
from sacctsync.planning.planner import make_plan
from sacctsync.planning.wanted import make_wanted
from sacctsync.run.converge import Result, converge
from sacctsync.run.lock import locked
from sacctsync.run.observe import observe, slurm_of
from sacctsync.slurm.write import Progress

PAUSE_FILE = "paused"

Ending = Literal["unchanged", "paused", "declined", "applied", "failed"]


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    plan: Plan  # as it was before any write
    groups: Groups
    result: Result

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


def plan_for(site: Site, live: Live, groups: Groups, allow_removals: int = 0) -> Plan:
    return make_plan(site, make_wanted(site, groups, live.clusters), live, allow_removals)


def reconcile(
    site: Site,
    approve: Callable[[Plan], bool],
    *,
    allow_removals: int = 0,
    progress: Progress = lambda done, total: None,
) -> Outcome:
    """Plan, write and read back, under the lock. `approve` sees the plan before anything is written."""
    settings = site.settings
    with locked(settings.state_dir, settings.slurm.timeout):
        live, groups = observe(settings, site)
        goal = make_wanted(site, groups, live.clusters)

        def replan(state: Live) -> Plan:
            return make_plan(site, goal, state, allow_removals)

        plan = replan(live)
        untouched = Result(live, plan, (), (), ())
        if (settings.state_dir / PAUSE_FILE).exists():
            return Outcome("paused", plan, groups, untouched)
        if not plan.changes:
            return Outcome("unchanged", plan, groups, untouched)
        if not approve(plan):
            return Outcome("declined", plan, groups, untouched)
        result = converge(slurm_of(settings), live, plan, replan, progress)
        ending: Ending = "failed" if result.not_made or result.not_enforced else "applied"
        logger().info(ending, **{action: plan.count(action) for action in ("add", "modify", "remove")})
        return Outcome(ending, plan, groups, result)
