"""Tells the daemon when a run is due."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import groupby

from apscheduler.executors.debug import DebugExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger
from cronsim import CronSim

from sacctsync.config.cron import Cron
from sacctsync.config.service_settings import Schedule

_SMALLEST_STEP = timedelta(seconds=1)
_LONGEST_REPEAT = timedelta(hours=3)  # as in cron(8): a larger step back corrects a clock that was wrong


class CrontabTrigger(BaseTrigger):  # type: ignore[misc]
    """In the host's time zone. APScheduler's CronTrigger wants both day fields to match, where cron takes either."""

    def __init__(self, cron: Cron) -> None:
        self._cron = cron

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        after = previous_fire_time or now
        # cronsim gets no time zone. With one, it would skip or repeat the runs of `*/15 2 * * *` as the clocks change.
        midnight = after.astimezone().replace(hour=0, minute=0, second=0, tzinfo=None)
        days = groupby(CronSim(self._cron.expression, midnight - timedelta(seconds=1)), key=datetime.date)
        later = ([moment for moment in self._moments(times) if moment > after] for _, times in days)
        return min(next(filter(None, later)))

    def _moments(self, local_times: Iterable[datetime]) -> Iterator[datetime]:
        """When the clocks go back, only a schedule for every hour runs again in the repeated hour."""
        for local in local_times:
            for fold in (0, 1) if self._cron.every_hour else (0,):
                yield datetime.fromtimestamp(local.replace(fold=fold).timestamp(), UTC)


def due_after_step(schedule: Schedule, due: datetime, step: timedelta, now: datetime) -> datetime:
    """When the next run is due, once the host's clock has been stepped to `now`."""
    if schedule.cron is None:
        return min(due + step, now + timedelta(seconds=schedule.every))
    if schedule.cron.every_hour or step < -_LONGEST_REPEAT:
        return min(due, CrontabTrigger(schedule.cron).get_next_fire_time(None, now))
    return due


def _wall_clock_offset() -> timedelta:
    return timedelta(seconds=time.time() - time.monotonic())


class Clock:
    def __init__(self, on_due: Callable[[], None]) -> None:
        self._on_due = on_due
        self._schedule: Schedule | None = None
        self._offset = _wall_clock_offset()
        # The callback returns at once, so it needs no thread pool. Overdue runs are never dropped, but become one.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )
        self._scheduler.start()

    def follow(self, schedule: Schedule) -> None:
        old, self._schedule = self._schedule, schedule
        if old is None or (old.every, old.cron) != (schedule.every, schedule.cron):
            cron = schedule.cron
            trigger = CrontabTrigger(cron) if cron else IntervalTrigger(seconds=schedule.every, timezone=UTC)
            self._scheduler.add_job(self._on_due, trigger, id="run", replace_existing=True)

    def notice_step(self) -> None:
        """Call this every few seconds. APScheduler goes by the host's clock, so a step back would delay a run."""
        step = _wall_clock_offset() - self._offset
        if self._schedule and abs(step) >= _SMALLEST_STEP:
            self._offset += step
            job = self._scheduler.get_job("run")
            now = datetime.fromtimestamp(time.time(), UTC)
            job.modify(next_run_time=due_after_step(self._schedule, job.next_run_time, step, now))

    def also_at(self, moment: datetime | None) -> None:
        """One run besides those of the schedule, in place of any that was asked for before."""
        with suppress(JobLookupError):
            self._scheduler.remove_job("date")
        if moment:
            self._scheduler.add_job(self._on_due, DateTrigger(moment, UTC), id="date")

    @property
    def next_run(self) -> float:
        seconds: float = min(job.next_run_time.timestamp() for job in self._scheduler.get_jobs())
        return seconds
