"""One run from the files to a verified result. `apply` and the daemon both come here."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sacctsync import process
from sacctsync.config.group_settings import FileSource, LdapSource
from sacctsync.config.revision import Revision
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.model.applied import Applied
from sacctsync.model.live import Groups, Live
from sacctsync.model.plan import Plan
from sacctsync.planning.planner import make_plan
from sacctsync.planning.remembering import record_after
from sacctsync.planning.wanted import make_wanted
from sacctsync.run.converge import converge
from sacctsync.run.exports import remember_exports
from sacctsync.run.hand_edits import attributed
from sacctsync.run.history_entry import HistoryEntry
from sacctsync.run.lock import host_locked, signature
from sacctsync.run.observe import observe
from sacctsync.run.outcome import Outcome
from sacctsync.run.turn import Turn, moved_accounts
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.rights import may_write, require_rights
from sacctsync.slurm.write.writer import Progress
from sacctsync.store.applied import save_applied
from sacctsync.store.files import make_private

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
    is_dry: bool = False  # `approve` will decline, and the state folder is to stay as it is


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
    settings, holder = site.settings, signature(run.command)
    make_private(settings.state_dir)
    run.expect(settings.slurm.timeout)
    slurm = _AnnouncingSlurm(settings.slurm.bin_dir, settings.slurm.timeout, run.expect)
    with host_locked(holder, slurm.timeout, partial(may_write, slurm)) as lock:
        turn = Turn(slurm, holder)
        guarded = _GuardedSlurm(slurm.bin_dir, slurm.timeout, run.expect, lock=lock, turn=turn)
        try:
            while True:
                # The second pass has the turn from its start, so there is no third.
                with suppress(_TreeChangedError):
                    return _reconcile(site, approve, allow_removals, progress, run, review, guarded)
                logger().info("accounts were moved meanwhile, so the plan is made again")
        finally:
            turn.give_back()


def _reconcile(
    site: Site,
    approve: Callable[[Plan], bool],
    allow_removals: int,
    progress: Progress,
    run: Run,
    review: Review,
    slurm: "_GuardedSlurm",
) -> Outcome:
    settings = site.settings
    run.expect(_longest_reading(settings))
    live, groups = observe(settings, site, detail=run.detail, slurm=slurm)
    site = site.with_groups(groups).at(live.time)
    goal = make_wanted(site, groups, live.clusters)
    plan = review(attributed(make_plan(site, goal, live, allow_removals), live, settings, slurm), live, groups)
    planned = Outcome("unchanged", plan, groups, live, plan)
    if (settings.state_dir / PAUSE_FILE).exists():
        return replace(planned, ending="paused")
    if not plan.changes:
        if not run.is_dry:
            remember_exports(site)
            _remember(settings, live.applied, record_after(plan, site, goal, live))
        return planned
    if not approve(plan):
        return replace(planned, ending="declined")
    require_rights(slurm, plan)
    if moved_accounts(plan) and not slurm.turn.take_for(live):
        raise _TreeChangedError
    remember_exports(site)
    # Before any write, since the run may be cut off at any point.
    on_the_way = live.applied.on_the_way_to(record_after(plan, site, goal, live))
    ours = {change.subject for change in plan.changes} | {item.change.subject for item in plan.deferred} | plan.steered

    def replan(state: Live) -> Plan:
        later = make_plan(site, goal, replace(state, applied=on_the_way), allow_removals)
        # Someone else may have moved an account that this run only edits, and the run then moves it back.
        if moved_accounts(later) & ours and not slurm.turn.take_for(state):
            raise SyncError("someone else is moving accounts, so the rest is left to the next run")
        return later

    entry = HistoryEntry(settings, run.id, run.command, run.revision, live, plan)
    try:
        save_applied(settings.state_dir, on_the_way)
        outcome = converge(slurm, planned, replan, progress)
    except BaseException as error:
        entry.abandon(error)
        raise
    entry.close(outcome)
    last_read = replace(outcome.live, applied=on_the_way)
    reached = record_after(outcome.final, site, goal, last_read)
    if outcome.final.changes:
        reached = on_the_way.on_the_way_to(reached)
    _remember(settings, on_the_way, reached)
    return replace(outcome, live=replace(last_read, applied=reached))


def _remember(settings: Settings, stored: Applied, applied: Applied) -> None:
    """Slurm is as it should be, so a failure here is no failure of the run."""
    try:
        if applied != stored:
            save_applied(settings.state_dir, applied)
    except SyncError as error:
        logger().warning("the record of this apply is not kept", problem=str(error))


class _TreeChangedError(Exception):
    """Accounts were moved between the reading that a plan rests on and our turn. Nothing was written."""


@dataclass(frozen=True)
class _AnnouncingSlurm(Slurm):
    """Announces each call's time limit, so that a watchdog can tell a long load from a stuck run."""

    expect: Expect = lambda seconds: None

    def run(self, tool: str, *words: str, timeout_factor: float = 1, **options: Any) -> process.Output:
        self.expect(self.timeout * timeout_factor)
        return super().run(tool, *words, timeout_factor=timeout_factor, **options)


@dataclass(frozen=True, kw_only=True)
class _GuardedSlurm(_AnnouncingSlurm):
    """Makes the lock and the turn last as long as each write, which goes on by itself if we are killed."""

    lock: int
    turn: Turn

    def run(self, tool: str, *words: str, timeout_factor: float = 1, **options: Any) -> process.Output:
        if tool == "sacctmgr" and "-i" in words:
            self.turn.extend(self.timeout * timeout_factor)
            options["pass_fds"] = [self.lock]
        return super().run(tool, *words, timeout_factor=timeout_factor, **options)


def _longest_reading(settings: Settings) -> float:
    """Seconds, if every step of `observe` used up its time limit."""
    source = settings.groups
    servers = len(source.uri) if isinstance(source, LdapSource) else 1
    asking_groups = 0 if isinstance(source, FileSource) else 2 * source.timeout * servers
    return settings.slurm.timeout * (7 + max(1, len(settings.clusters))) + asking_groups
