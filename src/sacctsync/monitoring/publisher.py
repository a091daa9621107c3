"""Tells the metrics, the webhook and the accounts' contacts how a run went. Nothing here can fail the run."""

import contextlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.errors import SyncError, UnreviewedError
from sacctsync.log import logger
from sacctsync.model.change import ACTIONS
from sacctsync.monitoring.summary import RunSummary
from sacctsync.run.lock import LockError
from sacctsync.run.outcome import Outcome
from sacctsync.run.reconcile import Run
from sacctsync.store.files import read_stored, replace_text

if TYPE_CHECKING:
    from sacctsync.monitoring.metrics import Exposition


FORMAT = 1


class Announced(NamedTuple):
    """What is carried from one run to the next, also across restarts and one-shot runs."""

    last_success: float = 0
    announced: str = "ok"  # the health that the webhook last heard of


class Publisher:
    def __init__(self, served: "Exposition | None" = None, *, dry_run: bool = False) -> None:
        """`served` is what a daemon's HTTP server shows."""
        # A dry run that goes well says nothing of the runs that write.
        self._file = "tally-dry-run.json" if dry_run else "tally.json"
        self._served, self._dry_run = served, dry_run
        self._changes: Counter[str] = Counter()
        self._unsaved: Announced | None = None  # a full disk must not repeat its own message on every run

    def tell(self, settings: Settings, summary: RunSummary) -> None:
        unsent_mail = self._mail(settings, summary)
        if not (self._served or settings.metrics.textfile or settings.webhook):
            return
        last = self._unsaved or read_announced(settings.state_dir / self._file)
        if summary.health != "failing":
            last = last._replace(last_success=summary.ended)
        self._changes.update(change.action for change in summary.made)
        with _forgiving("the metrics were not written"):
            self._measure(settings, summary, last, unsent_mail)
        if settings.webhook and (summary.news or summary.health != last.announced):
            from sacctsync.monitoring.webhook import message, send

            with _forgiving("the webhook was not told"):
                send(settings.webhook, message(summary, last.announced))
                last = last._replace(announced=summary.health)  # or else the next run tries again
        self._unsaved = last
        with _forgiving("the announced state was not written"):
            write_announced(settings.state_dir / self._file, last)
            self._unsaved = None

    def _mail(self, settings: Settings, summary: RunSummary) -> int:
        """Returns how many messages are left unsent."""
        if not (settings.mail and summary.site and summary.outcome) or self._dry_run or summary.paused:
            return 0
        from sacctsync.monitoring.mail import mail_contacts

        with _forgiving("mail was not sent"):
            site = summary.site.with_groups(summary.outcome.groups)
            return mail_contacts(settings.mail, settings.state_dir, site, summary.outcome.live)
        return 1

    def _measure(self, settings: Settings, summary: RunSummary, last: Announced, unsent_mail: int) -> None:
        if not (self._served or settings.metrics.textfile):
            return
        from sacctsync.monitoring.metrics import Exposition

        exposition = self._served or Exposition()
        exposition.update(summary, last.last_success, self._changes if self._served else None, unsent_mail)
        if path := settings.metrics.textfile:
            replace_text(path, exposition.text())


def published(site: Site, run: Run, reconcile: Callable[[], Outcome]) -> Outcome:
    """Make a run by hand, and tell monitoring of it unless it was stopped by a person, a review or the lock."""
    started = time.time()
    try:
        outcome = reconcile()
    except SyncError as error:
        if not isinstance(error, UnreviewedError | LockError):
            Publisher().tell(site.settings, RunSummary(run.id, started, error=str(error)))
        raise
    if outcome.ending in {"applied", "failed"}:
        logger().info(outcome.ending, run=run.id, **{a: outcome.plan.count(a) for a in ACTIONS})
    if outcome.ending != "declined":
        Publisher().tell(site.settings, RunSummary(run.id, started, site, outcome, run.revision))
    return outcome


@contextlib.contextmanager
def _forgiving(event: str) -> Iterator[None]:
    try:
        yield
    except (SyncError, OSError) as error:
        logger().warning(event, problem=str(error))
    except Exception:
        logger().exception(event)


def read_announced(path: Path) -> Announced:
    """A missing or damaged file costs at most one repeated message."""
    try:
        document = read_stored(path, "tally", FORMAT)
        return Announced(float(document["last_success"]), str(document["announced"]))
    except (SyncError, LookupError, TypeError, ValueError):
        return Announced()


def write_announced(path: Path, last: Announced) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_text(path, json.dumps({"format": FORMAT, "kind": "tally", **last._asdict()}))
