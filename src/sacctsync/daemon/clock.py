"""Rings when a run is due."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import count

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger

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
        days = (after.astimezone().date() + timedelta(days) for days in count())
        later = ([moment for moment in self._moments(day) if moment > after] for day in days if self._fits(day))
        return min(next(filter(None, later)))

    def _fits(self, day: date) -> bool:
        cron = self._cron
        matches = (day.day in cron.days, day.isoweekday() % 7 in cron.weekdays)
        return day.month in cron.months and (any if cron.either_day else all)(matches)

    def _moments(self, day: date) -> Iterator[datetime]:
        """When the clocks go back, only a schedule for every hour runs in the repeated one."""
        for fold in (0, 1) if len(self._cron.hours) == 24 else (0,):
            for hour in self._cron.hours:
                for minute in self._cron.minutes:
                    local = datetime(day.year, day.month, day.day, hour, minute, fold=fold)  # noqa: DTZ001
                    yield datetime.fromtimestamp(local.timestamp(), UTC)


def due_after_step(schedule: Schedule, due: datetime, step: timedelta, now: datetime) -> datetime:
    """When the next run is due, once the host's clock has been stepped to `now`."""
    if schedule.cron is None:
        return min(due + step, now + timedelta(seconds=schedule.every))
    if len(schedule.cron.hours) == 24 or step < -_LONGEST_REPEAT:
        return min(due, CrontabTrigger(schedule.cron).get_next_fire_time(None, now))
    return due


def _wall_clock_offset() -> timedelta:
    return timedelta(seconds=time.time() - time.monotonic())


class Clock:
    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._schedule: Schedule | None = None
        self._offset = _wall_clock_offset()
        # Ringing takes no time, so it needs no pool. However late it is, it rings, and once.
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
            self._scheduler.add_job(self._ring, trigger, id="run", replace_existing=True)

    def notice_step(self) -> None:
        """Call this every few seconds. APScheduler goes by the host's clock, and would sit out a step back."""
        step = _wall_clock_offset() - self._offset
        if self._schedule and abs(step) >= _SMALLEST_STEP:
            self._offset += step
            job = self._scheduler.get_job("run")
            now = datetime.fromtimestamp(time.time(), UTC)
            job.modify(next_run_time=due_after_step(self._schedule, job.next_run_time, step, now))

    @property
    def next_run(self) -> float:
        seconds: float = self._scheduler.get_job("run").next_run_time.timestamp()
        return seconds
