"""Tells the metrics and the webhook how a run went. Nothing here can fail the run."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from sacctsync.config.settings import Settings
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.run.report import Report
from sacctsync.run.state_files import replace_text
from sacctsync.run.tally import Tally, read_tally, write_tally

if TYPE_CHECKING:
    from sacctsync.run.metrics import Exposition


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
            from sacctsync.run.webhook import message, send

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
        from sacctsync.run.metrics import Exposition

        exposition = self._served or Exposition()
        exposition.update(report, tally.last_success, self._changes if self._served else None)
        if path := settings.metrics.textfile:
            replace_text(path, exposition.text())


@contextlib.contextmanager
def _forgiving(event: str) -> Iterator[None]:
    try:
        yield
    except (SyncError, OSError) as error:
        logger().warning(event, problem=str(error))
    except Exception:
        logger().exception(event)
