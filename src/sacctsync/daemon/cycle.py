"""One unattended run: fetch, read, reconcile, and fall back on the last good files where the newest are broken."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from sacctsync.config.revision import Revision, revision_of
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.daemon.repository import fetch
from sacctsync.errors import FileError, Place, Problem, SyncError
from sacctsync.impact.assess import with_impact
from sacctsync.loading.site import load_site
from sacctsync.model.live import Groups, Live
from sacctsync.model.plan import Plan
from sacctsync.monitoring.summary import RunSummary
from sacctsync.run.inputs import Inputs, refuse_if_empty
from sacctsync.run.reconcile import Expect, Run, reconcile

# These are taken from the newest valid settings even while the files are broken. The others say what the files
# mean, so they stay with the files that they were good with.
_ALWAYS_NEWEST = ("exclude_users", "slurm", "history")


class _Files(NamedTuple):
    site: Site
    revision: Revision


class Cycle:
    def __init__(
        self,
        inputs: Inputs,
        may_write: Callable[[], bool],
        expect: Expect,
        *,
        serving: bool,
        allow_removals: int,
        is_dry: bool,
    ) -> None:
        self._inputs, self._may_write, self._expect = inputs, may_write, expect
        self._serving, self._allow_removals, self._is_dry = serving, allow_removals, is_dry
        self._good: _Files | None = None  # the newest that gave a plan
        self.settings = inputs.settings()  # the newest that were valid
        refuse_if_empty(self.settings)

    def run(self, run_id: str) -> RunSummary:
        summary = RunSummary(run_id, time.time())
        try:
            self._expect(self.settings.slurm.timeout)
            self.settings = self._newest_settings()
            summary = replace(summary, unfetched=self._fetch())
            self._expect(self.settings.slurm.timeout)
            site = load_site(self.settings)
            return self._reconcile(summary, _Files(site, revision_of(self.settings, site.users_files)))
        except (FileError, OSError) as error:
            summary = replace(summary, broken=str(error))
        try:
            return self._reconcile(summary, self._good) if self._good else summary
        except FileError as error:  # Slurm has changed since these files last gave a plan
            return replace(summary, error="" if str(error) == summary.broken else f"the last good files fail: {error}")

    def _newest_settings(self) -> Settings:
        """Raises FileError also for valid settings that cannot follow those in force."""
        old, new = self.settings, self._inputs.settings()
        if old.written and not new.written:  # as after a save on a full disk
            message = "it is now empty or gone; restore it"
            raise FileError([Problem(Place(old.place().file), message)])
        if new.state_dir.resolve() != old.state_dir.resolve():  # it holds the history and the pause
            message = f"state_dir cannot change from {old.state_dir} to {new.state_dir} without a restart"
            raise FileError([Problem(new.place("state_dir"), message)])
        return new

    def _fetch(self) -> str:
        try:
            if source := self.settings.git:
                self._expect(2 * source.timeout)  # the wait for another fetch, and our own
                fetch(self.settings, source)
        except SyncError as error:
            return str(error)
        return ""

    def _reconcile(self, summary: RunSummary, files: _Files) -> RunSummary:
        """Raises FileError if the files do not suit this Slurm, and then nothing was written."""
        site = self._without_pruning(files.site) if summary.broken or summary.unfetched else files.site
        summary = replace(summary, site=site, revision=files.revision)
        metrics, planned = self.settings.metrics, False
        detail = bool(metrics.textfile or (self._serving and metrics.listen))

        def approve(plan: Plan) -> bool:
            nonlocal planned
            planned = True
            return self._may_write()

        run = Run("daemon", files.revision, detail, self._expect, summary.run_id, is_dry=self._is_dry)
        try:
            outcome = reconcile(site, approve, allow_removals=self._allow_removals, run=run, review=_with_impact)
            summary = replace(summary, outcome=outcome, site=site.with_groups(outcome.groups))
        except (SyncError, OSError) as error:
            if isinstance(error, FileError) and not planned:
                raise
            summary = replace(summary, error=str(error))
        if planned or summary.outcome:
            self._good = files
        return summary

    def _without_pruning(self, site: Site) -> Site:
        newest = {name: getattr(self.settings, name) for name in _ALWAYS_NEWEST}
        settings: Settings = site.settings.model_copy(update={**newest, "prune": frozenset()})
        return replace(site, settings=settings)


def _with_impact(plan: Plan, live: Live, groups: Groups) -> Plan:
    return with_impact(plan, live)
