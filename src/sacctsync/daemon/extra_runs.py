"""When a run is needed besides those of the schedule: on a date of the files, or as an allocation is used up."""

import time
from datetime import UTC, datetime
from math import inf

from sacctsync.config.settings import Settings
from sacctsync.daemon.countdown import Countdown, countdowns
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.monitoring.summary import RunSummary
from sacctsync.run.observe import slurm_of
from sacctsync.slurm.read.jobs import read_running_jobs

LOOK_EVERY = 30  # seconds between two looks at the running jobs
_SHORTEST_PAUSE = 5  # seconds; slurmdbd may learn of a job that much later than the controller
_FARTHEST = 366 * 86400  # seconds; jobs without a time limit can put the moment beyond any calendar


class ExtraRuns:
    def __init__(self) -> None:
        self._countdowns: list[Countdown] = []
        self._date = self._used_up = inf

    @property
    def moment(self) -> datetime | None:
        soonest = min(self._date, self._used_up)
        return None if soonest == inf else datetime.fromtimestamp(soonest, UTC)

    def follow(self, summary: RunSummary) -> None:
        """Starts afresh from what a run has read."""
        date = summary.next_date
        self._date = date.timestamp() if date else inf
        if summary.site and summary.outcome:
            self._countdowns = countdowns(summary.site, summary.outcome.live)
        # After a failed run the old countdowns go on, but the next try waits for a look.
        pause = _SHORTEST_PAUSE if summary.outcome else LOOK_EVERY
        self._used_up = max(self._soonest_end(), time.time() + pause)

    def look(self, settings: Settings) -> bool:
        """Asks which jobs run. Returns whether that has brought the moment forward."""
        for countdown in self._countdowns:
            try:
                jobs = read_running_jobs(slurm_of(settings), countdown.cluster, local=countdown.is_local)
            except SyncError as error:  # the next run reports an outage
                logger().debug("the running jobs could not be read", cluster=countdown.cluster, problem=str(error))
            else:
                countdown.see(jobs, time.time())
        before = self.moment
        self._used_up = min(self._used_up, self._soonest_end())
        return self.moment != before

    def _soonest_end(self) -> float:
        soonest = min((countdown.runs_out for countdown in self._countdowns), default=inf)
        return soonest if soonest < time.time() + _FARTHEST else inf
