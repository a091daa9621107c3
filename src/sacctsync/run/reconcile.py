"""One run from the files to a verified result. `apply` and the daemon both come here."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from sacctsync import process
from sacctsync.config.group_settings import FileSource, LdapSource
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.errors import SyncError, UnreviewedError
from sacctsync.log import logger
from sacctsync.model.groups import Groups
from sacctsync.model.live import Live
from sacctsync.model.plan import Plan
from sacctsync.planning.planner import make_plan
from sacctsync.planning.wanted import make_wanted
from sacctsync.run.converge import Result, converge
from sacctsync.run.journal import Journal
from sacctsync.run.lock import locked
from sacctsync.run.observe import observe
from sacctsync.run.outcome import Outcome
from sacctsync.run.report import Report
from sacctsync.run.reporter import Reporter
from sacctsync.run.revision import Revision, revision_of
from sacctsync.run.rights import require_rights
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.write import Progress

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
    return make_plan(site, make_wanted(site, groups, live.clusters), live, allow_removals)


def reconcile(
    site: Site,
    approve: Callable[[Plan], bool],
    *,
    allow_removals: int = 0,
    progress: Progress = lambda done, total: None,
    run: Run | None = None,
    review: Review = lambda plan, live, groups: plan,
) -> Outcome:
    """Plan, write and read back, under the lock. `approve` sees the plan before anything is written.

    A caller who passes `run` does the reporting. For any other, the textfile and the webhook are served here.
    """
    settings = site.settings
    if run:
        run.expect(settings.slurm.timeout)
        with locked(settings.state_dir, settings.slurm.timeout, run.command):
            return _reconcile(site, approve, allow_removals, progress, run, review)

    run = Run("apply", revision_of(settings), detail=settings.metrics.textfile is not None)
    with locked(settings.state_dir, settings.slurm.timeout, run.command):
        started = time.time()
        try:
            outcome = _reconcile(site, approve, allow_removals, progress, run, review)
        except UnreviewedError:
            raise
        except SyncError as error:
            Reporter().tell(settings, Report(run.id, started, error=str(error)))
            raise
        if outcome.ending in {"applied", "failed"}:
            counts = {action: outcome.plan.count(action) for action in ("add", "modify", "remove")}
            logger().info(outcome.ending, run=run.id, **counts)
        if outcome.ending != "declined":
            Reporter().tell(settings, Report(run.id, started, site, outcome, run.revision))
        return outcome


def _reconcile(
    site: Site, approve: Callable[[Plan], bool], allow_removals: int, progress: Progress, run: Run, review: Review
) -> Outcome:
    settings = site.settings
    slurm = _AnnouncingSlurm(settings.slurm.bin_dir, settings.slurm.timeout, run.expect)
    run.expect(_longest_reading(settings))
    live, groups = observe(settings, site, detail=run.detail)
    goal = make_wanted(site, groups, live.clusters)
    plan = review(make_plan(site, goal, live, allow_removals), live, groups)
    untouched = Result(live, plan, (), (), ())
    if (settings.state_dir / PAUSE_FILE).exists():
        return Outcome("paused", plan, groups, untouched)
    if not plan.changes:
        return Outcome("unchanged", plan, groups, untouched)
    if not approve(plan):
        return Outcome("declined", plan, groups, untouched)

    require_rights(slurm, plan)
    journal = Journal(settings, run.id, run.command, run.revision, live, plan)
    try:
        result = converge(slurm, live, plan, lambda state: make_plan(site, goal, state, allow_removals), progress)
    except BaseException as error:
        journal.abandon(error)
        raise
    failed = result.not_made or result.not_enforced or result.lost
    outcome = Outcome("failed" if failed else "applied", plan, groups, result)
    journal.close(outcome)
    return outcome


@dataclass(frozen=True)
class _AnnouncingSlurm(Slurm):
    """Announces each call's time limit, so that a watchdog can tell a long load from a stuck run."""

    expect: Expect = lambda seconds: None

    def run(self, tool: str, *words: str, patience: float = 1, **options: Any) -> process.Output:
        self.expect(self.timeout * patience)
        return super().run(tool, *words, patience=patience, **options)


def _longest_reading(settings: Settings) -> float:
    """Seconds, if every step of `observe` used up its time limit."""
    source = settings.groups
    servers = len(source.uri) if isinstance(source, LdapSource) else 1
    asking_groups = 0 if isinstance(source, FileSource) else source.timeout * servers
    return settings.slurm.timeout * (7 + max(1, len(settings.clusters))) + asking_groups
