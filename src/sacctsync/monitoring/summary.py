"""A run as monitoring sees it."""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from sacctsync.config.revision import Revision
from sacctsync.config.site import Site
from sacctsync.model.change import Change
from sacctsync.model.names import counted, some
from sacctsync.model.plan import Code, Waiting
from sacctsync.monitoring.steering_dates import steering_dates
from sacctsync.run.outcome import Outcome

Health = Literal["ok", "held", "failing"]
HEALTHS: tuple[Health, ...] = ("ok", "held", "failing")


@dataclass(frozen=True)
class RunSummary:
    run_id: str
    started: float
    site: Site | None = None  # the files that were in force
    outcome: Outcome | None = None  # None if the run did not get to its end
    revision: Revision = field(default_factory=Revision)
    error: str = ""  # why it did not
    broken: str = ""  # what is wrong with the newest files
    unfetched: str = ""  # why the repository could not be fetched
    next_run: float | None = None
    ended: float = field(default_factory=time.time)

    @cached_property
    def made(self) -> list[Change]:
        return self.outcome.made if self.outcome else []

    @property
    def news(self) -> list[Change]:
        return [change for change in self.made if not change.is_routine]

    @property
    def pending(self) -> tuple[Change, ...]:
        return self.outcome.final.changes if self.outcome else ()

    @property
    def deferred(self) -> tuple[Waiting, ...]:
        return self.outcome.final.deferred if self.outcome else ()

    @property
    def held(self) -> tuple[Waiting, ...]:
        return self.outcome.held if self.outcome else ()

    @property
    def impact(self) -> list[str]:
        """What the changes, made or pending, do to jobs."""
        return [item.message for item in self.outcome.plan.impact if item.code != "share-shift"] if self.outcome else []

    @property
    def next_date(self) -> datetime | None:
        """When the files next say something else than they did in this run, or an allocation needs new limits."""
        if self.site is None:
            return None
        live = self.outcome.live if self.outcome else None
        seen = live.time if live else datetime.fromtimestamp(self.started, UTC)
        dates = [due.time for due in self.site.due if due.time > seen]
        dates += steering_dates(self.site, live, seen)
        return min(dates, default=None)

    @property
    def paused(self) -> bool:
        return self.outcome is not None and self.outcome.ending == "paused"

    @property
    def failures(self) -> list[str]:
        meanwhile = "the last good files are in force, without removals" if self.site else "nothing is applied"
        causes = [self.error or (self.outcome.failure if self.outcome else "")]
        causes += [f"{meanwhile}: {cause}" for cause in (self.unfetched, self.broken) if cause]
        return list(filter(None, causes))

    @property
    def health(self) -> Health:
        return "failing" if self.failures else "held" if self.held else "ok"

    @property
    def problems(self) -> list[str]:
        """Each cause once: a directory that is down is one cause, however many groups it holds."""
        if self.outcome is None:
            return self.failures
        groups: dict[str, list[str]] = {}
        for name, cause in self.outcome.groups.failures.items():
            groups.setdefault(cause, []).append(name)
        held: dict[str, list[Change]] = {}
        for item in self.held:
            if item.code != Code.GROUP_UNREADABLE:
                held.setdefault(item.cause, []).append(item.change)
        outages = self.outcome.live.outages
        return [
            *self.failures,
            *(f"{some('group', names)}: {cause}" for cause, names in groups.items()),
            *(f"held: {_named(changes)}: {cause}" for cause, changes in held.items()),
            *(f"the controller of {cluster} does not answer: {cause}" for cluster, cause in outages.items()),
        ]

    @property
    def counts(self) -> str:
        """Such as "2 changes made, 1 deferred"."""
        rest = {"pending": self.pending, "deferred": self.deferred, "held": self.held}
        words = [f"{counted(len(self.made), 'change')} made"]
        words += [f"{len(items):,} {word}" for word, items in rest.items() if items]
        return ", ".join(words + ["paused"] * self.paused) if self.outcome else "the run did not finish"


def _named(changes: list[Change]) -> str:
    return f"{changes[0]} and {len(changes) - 1:,} more" if len(changes) > 1 else str(changes[0])
