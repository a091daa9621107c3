"""One run from the files to a verified result. `apply` and the daemon both come here."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sacctsync import process
from sacctsync.config.group_settings import FileSource, LdapSource
from sacctsync.config.revision import Revision
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.model.live import Groups, Live
from sacctsync.model.plan import Plan
from sacctsync.planning.planner import make_plan
from sacctsync.planning.wanted import make_wanted
from sacctsync.run.converge import converge
from sacctsync.run.hand_edits import attributed
from sacctsync.run.history_entry import HistoryEntry
from sacctsync.run.lock import locked
from sacctsync.run.observe import observe
from sacctsync.run.outcome import Outcome
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.rights import require_rights
from sacctsync.slurm.write.writer import Progress

PAUSE_FILE = "paused"

# Sees the first plan of a run, even an empty one. It may add the impact, or stop the run by raising.
Review = Callable[[Plan, Live, Groups], Plan]

Expect = Callable[[float], None]  # told how many seconds the next step may take


def new_run_id() -> str:
    return os.urandom(4).hex()


@dataclass(frozen=True)
class Run:
    """Who runs a reconcile, and what they want of it."""

    command: str
    revision: Revision
    detail: bool  # also read what a status needs
    expect: Expect = lambda seconds: None
    id: str = field(default_factory=new_run_id)


def plan_for(site: Site, live: Live, groups: Groups, allow_removals: int = 0) -> Plan:
    site = site.with_groups(groups).at(live.time, live.timezone)
    return make_plan(site, make_wanted(site, groups, live.clusters), live, allow_removals)


def reconcile(
    site: Site,
    approve: Callable[[Plan], bool],
    run: Run,
    *,
    allow_removals: int = 0,
    progress: Progress = lambda done, total: None,
    review: Review = lambda plan, live, groups: plan,
) -> Outcome:
    """Plan, write and read back, under the lock. `approve` sees the plan before anything is written."""
    run.expect(site.settings.slurm.timeout)
    with locked(site.settings.state_dir, site.settings.slurm.timeout, run.command):
        return _reconcile(site, approve, allow_removals, progress, run, review)


def _reconcile(
    site: Site, approve: Callable[[Plan], bool], allow_removals: int, progress: Progress, run: Run, review: Review
) -> Outcome:
    settings = site.settings
    slurm = _AnnouncingSlurm(settings.slurm.bin_dir, settings.slurm.timeout, run.expect)
    run.expect(_longest_reading(settings))
    live, groups = observe(settings, site, detail=run.detail, slurm=slurm)
    site = site.with_groups(groups).at(live.time)
    goal = make_wanted(site, groups, live.clusters)
    plan = review(attributed(make_plan(site, goal, live, allow_removals), live, settings, slurm), live, groups)
    planned = Outcome("unchanged", plan, groups, live, plan)
    if (settings.state_dir / PAUSE_FILE).exists():
        return replace(planned, ending="paused")
    if not plan.changes:
        return planned
    if not approve(plan):
        return replace(planned, ending="declined")
    require_rights(slurm, plan)
    entry = HistoryEntry(settings, run.id, run.command, run.revision, live, plan)
    try:
        outcome = converge(slurm, planned, lambda state: make_plan(site, goal, state, allow_removals), progress)
    except BaseException as error:
        entry.abandon(error)
        raise
    entry.close(outcome)
    return outcome


@dataclass(frozen=True)
class _AnnouncingSlurm(Slurm):
    """Announces each call's time limit, so that a watchdog can tell a long load from a stuck run."""

    expect: Expect = lambda seconds: None

    def run(self, tool: str, *words: str, timeout_factor: float = 1, **options: Any) -> process.Output:
        self.expect(self.timeout * timeout_factor)
        return super().run(tool, *words, timeout_factor=timeout_factor, **options)


def _longest_reading(settings: Settings) -> float:
    """Seconds, if every step of `observe` used up its time limit."""
    source = settings.groups
    servers = len(source.uri) if isinstance(source, LdapSource) else 1
    asking_groups = 0 if isinstance(source, FileSource) else 2 * source.timeout * servers
    return settings.slurm.timeout * (7 + max(1, len(settings.clusters))) + asking_groups
