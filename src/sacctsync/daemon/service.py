"""The process: a worker thread makes the runs, while the main thread answers signals and feeds the watchdog."""

import contextlib
import gc
import os
import queue
import signal
import sys
import threading
import time
from dataclasses import replace

from structlog.contextvars import bound_contextvars

from sacctsync import __version__
from sacctsync.daemon.clock import Clock
from sacctsync.daemon.cycle import Cycle
from sacctsync.daemon.extra_runs import LOOK_EVERY, ExtraRuns
from sacctsync.daemon.listener import Listener
from sacctsync.daemon.run_log import RunLog, Systemd, status_line
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.monitoring.publisher import Publisher
from sacctsync.monitoring.summary import Health, RunSummary
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import new_run_id

_WAIT_FOR_READ = 5  # seconds that a stop waits for a run that only reads
_STOP_EXTENSION = 60  # seconds that systemd is asked for, again and again, while a write goes on


class Service:
    def __init__(self, inputs: Inputs, *, once: bool, dry_run: bool, allow_removals: int) -> None:
        self._once, self._dry_run = once, dry_run
        self._systemd = Systemd()
        self._events = queue.SimpleQueue[int]()  # signals, or 0 from the worker; only SimpleQueue is safe in a handler
        for number in (signal.SIGHUP, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda number, frame: self._events.put(number))
        self._cycle = Cycle(
            inputs, self._may_write, self._expect, serving=not once, allow_removals=allow_removals, is_dry=dry_run
        )
        self._due = threading.Event()  # however often it is set during a run, one run follows
        self._clock = None if once else Clock(self._due.set)
        self._extra_runs = ExtraRuns()
        self._listener = None if once else Listener()
        self._publisher = Publisher(self._listener.exposition if self._listener else None, dry_run=dry_run)
        self._log = RunLog()
        self._worker = threading.Thread(target=self._work, daemon=True)
        self._stop_lock = threading.Lock()  # decides between a stop and the start of a write
        self._stopping = self._writing = self._finished = self._stuck = False
        self._deadline: float | None = None  # the run counts as stuck if its current step lasts beyond this
        self._health: Health = "failing"

    def serve(self) -> Health:
        """Return how the run of --once went; "ok" after a stop."""
        self._follow_settings()
        settings = self._cycle.settings
        if not self._once:
            logger().info("started", version=__version__, dry_run=self._dry_run, state_dir=str(settings.state_dir))
            if "state_dir" not in settings.model_fields_set:
                logger().warning("state_dir is not set, so an apply by hand may use another history")
        self._systemd.notify(READY=1, STATUS="making the first run")
        self._due.set()
        self._worker.start()
        while not self._finished:
            event = self._next_event()
            if self._clock:
                self._clock.notice_step()
            if event == signal.SIGHUP:
                logger().info("reloading")
                self._due.set()
            elif event:
                self._stop()
                return "ok"
        return self._health if self._once else "failing"

    def _next_event(self) -> int:
        if self._systemd.watchdog and self._is_alive():
            self._systemd.notify(WATCHDOG=1)
        with contextlib.suppress(queue.Empty):
            return self._events.get(timeout=min(self._systemd.watchdog / 4 or 5, 5))
        return 0

    def _is_alive(self) -> bool:
        deadline = self._deadline
        stuck = deadline is not None and time.monotonic() > deadline
        if stuck and not self._stuck:
            logger().error("the run is stuck past its time limits, so the watchdog is no longer fed")
            self._systemd.notify(STATUS="stuck past its time limits")
        self._stuck = stuck
        return not stuck

    def _stop(self) -> None:
        with self._stop_lock:
            self._stopping, writing = True, self._writing
        self._due.set()
        self._systemd.notify(STOPPING=1, STATUS="finishing the write in hand" if writing else "stopping")
        while writing and not self._finished:
            if self._is_alive():
                self._systemd.notify(EXTEND_TIMEOUT_USEC=_STOP_EXTENSION * 10**6)
            self._next_event()
        self._worker.join(_WAIT_FOR_READ)
        logger().info("stopped")
        if self._worker.is_alive():
            # It waits for Slurm, git or the lock, and may not write any more. A normal exit would wait with it.
            sys.stderr.flush()
            os._exit(0)

    def _may_write(self) -> bool:
        with self._stop_lock:
            self._writing = not (self._dry_run or self._stopping)
            return self._writing

    def _expect(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def _work(self) -> None:
        try:
            while True:
                while not self._due.wait(LOOK_EVERY):
                    self._look_at_jobs()
                self._due.clear()
                if self._stopping:
                    break
                # The collector would slow a run down, so the few cycles that it leaves are freed after it.
                gc.disable()
                self._run()
                self._writing, self._deadline = False, None
                if self._once:
                    break
                gc.collect()
                gc.enable()
        finally:
            self._finished = True
            self._events.put(0)

    def _look_at_jobs(self) -> None:
        settings = self._cycle.settings
        self._expect(settings.slurm.timeout * max(1, len(settings.clusters)))
        if self._extra_runs.look(settings) and self._clock:
            self._clock.also_at(self._extra_runs.moment)
        self._deadline = None

    def _run(self) -> None:
        run_id, started = new_run_id(), time.time()
        with bound_contextvars(run=run_id):
            try:
                summary = self._cycle.run(run_id)
            except Exception as error:
                logger().exception("a fault in sacctsync")
                summary = RunSummary(
                    run_id, started, error=f"a fault in sacctsync ({type(error).__name__}); see the log"
                )
            settings = self._cycle.settings
            self._expect(settings.slurm.timeout + sum(it.timeout for it in (settings.webhook, settings.mail) if it))
            try:
                self._follow_settings()
            except SyncError as error:
                logger().error("the metrics are not served", problem=str(error))
            if self._clock and summary.site:
                self._extra_runs.follow(summary)
                self._clock.also_at(self._extra_runs.moment)
            summary = replace(summary, ended=time.time(), next_run=self._clock.next_run if self._clock else None)
            self._health = summary.health
            self._publisher.tell(settings, summary)
            self._systemd.notify(STATUS=status_line(summary))
            self._log.write(summary)

    def _follow_settings(self) -> None:
        if self._clock and self._listener:
            self._clock.follow(self._cycle.settings.schedule)
            self._listener.follow(self._cycle.settings.metrics.listen)
