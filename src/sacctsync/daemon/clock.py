"""Rings when a run is due."""

from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from itertools import count

from apscheduler.executors.debug import DebugExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger

from sacctsync.config.cron import Cron
from sacctsync.config.service_settings import Schedule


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
                    local = datetime.combine(day, time(hour, minute, fold=fold))
                    yield datetime.fromtimestamp(local.timestamp(), UTC)


class Clock:
    def __init__(self, ring: Callable[[], None]) -> None:
        self._ring = ring
        self._followed: tuple[int, Cron | None] | None = None
        # Ringing takes no time, so it needs no pool. However late it is, it rings, and once.
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": DebugExecutor()},
            job_defaults={"misfire_grace_time": None, "coalesce": True},
        )
        self._scheduler.start()

    def follow(self, schedule: Schedule) -> None:
        if self._followed != (schedule.every, schedule.cron):
            self._followed = schedule.every, schedule.cron
            cron = schedule.cron
            trigger = CrontabTrigger(cron) if cron else IntervalTrigger(seconds=schedule.every, timezone=UTC)
            self._scheduler.add_job(self._ring, trigger, id="run", replace_existing=True)

    @property
    def next_run(self) -> float:
        seconds: float = self._scheduler.get_job("run").next_run_time.timestamp()
        return seconds
