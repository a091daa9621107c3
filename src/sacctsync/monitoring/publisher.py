"""Tells the metrics and the webhook how a run went. Nothing here can fail the run."""

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.errors import SyncError, UnreviewedError
from sacctsync.log import logger
from sacctsync.monitoring.announced import Tally, read_tally, write_tally
from sacctsync.monitoring.health import Report
from sacctsync.run.lock import LockError
from sacctsync.run.outcome import Outcome
from sacctsync.run.reconcile import Run
from sacctsync.store.files import replace_text

if TYPE_CHECKING:
    from sacctsync.monitoring.metrics import Exposition


class Reporter:
    def __init__(self, served: "Exposition | None" = None, *, dry_run: bool = False) -> None:
        """`served` is what a daemon's HTTP server shows."""
        # A dry run that goes well says nothing of the runs that write.
        self._tally_file = "tally-dry-run.json" if dry_run else "tally.json"
        self._served = served
        self._changes: Counter[str] = Counter()
        self._unsaved: Tally | None = None  # a full disk must not repeat its own message on every run

    def tell(self, settings: Settings, report: Report) -> None:
        if not (self._served or settings.metrics.textfile or settings.webhook):
            return
        tally = self._unsaved or read_tally(settings.state_dir / self._tally_file)
        if report.health != "failing":
            tally = tally._replace(last_success=report.ended)
        self._changes.update(change.action for change in report.made)
        with _forgiving("the metrics were not written"):
            self._measure(settings, report, tally)
        if settings.webhook and (report.made or report.health != tally.announced):
            from sacctsync.monitoring.webhook import message, send

            with _forgiving("the webhook was not told"):
                send(settings.webhook, message(report, tally.announced))
                tally = tally._replace(announced=report.health)  # or else the next run tries again
        self._unsaved = tally
        with _forgiving("the tally was not written"):
            write_tally(settings.state_dir / self._tally_file, tally)
            self._unsaved = None

    def _measure(self, settings: Settings, report: Report, tally: Tally) -> None:
        if not (self._served or settings.metrics.textfile):
            return
        from sacctsync.monitoring.metrics import Exposition

        exposition = self._served or Exposition()
        exposition.update(report, tally.last_success, self._changes if self._served else None)
        if path := settings.metrics.textfile:
            replace_text(path, exposition.text())


def published(site: Site, run: Run, reconcile: Callable[[], Outcome]) -> Outcome:
    """Make a run by hand, and tell monitoring of it unless it was stopped by a person, a review or the lock."""
    started = time.time()
    try:
        outcome = reconcile()
    except SyncError as error:
        if not isinstance(error, UnreviewedError | LockError):
            Reporter().tell(site.settings, Report(run.id, started, error=str(error)))
        raise
    if outcome.ending in {"applied", "failed"}:
        logger().info(outcome.ending, run=run.id, **{a: outcome.plan.count(a) for a in ("add", "modify", "remove")})
    if outcome.ending != "declined":
        Reporter().tell(site.settings, Report(run.id, started, site, outcome, run.revision))
    return outcome


@contextlib.contextmanager
def _forgiving(event: str) -> Iterator[None]:
    try:
        yield
    except (SyncError, OSError) as error:
        logger().warning(event, problem=str(error))
    except Exception:
        logger().exception(event)
