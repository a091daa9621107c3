"""Adds job records to the sums of the days on which they ran."""

from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from sacctsync.model.daily_sums import DailySums, Day, Payer, unbroken_runs
from sacctsync.slurm.read.usage.sacct import ALL_JOBS, Answer, JobRecord, Sacct

# sacct holds a whole answer in memory, at about 5 KiB a job. But each call can cost a scan of the job table.
_JOBS_PER_CALL = 40_000
_DAY = 86400
_FIRST_DAYS, _MOST_DAYS = 3, 32
# Quiet days may follow busy ones, so calls grow by steps. A few accounts get their month in two calls.
_GROWTH, _GROWTH_FOR_A_FEW = 4, 10


@dataclass
class Adder:
    sacct: Sacct
    sums: DailySums
    now: int
    is_runaway: Callable[[JobRecord], bool]
    longest_query: float  # in seconds
    watched: Collection[str]  # ids of the jobs to note in `seen`
    # What the records have shown so far:
    seen: dict[str, JobRecord] = field(default_factory=dict)  # by key: the watched jobs, and all without an end
    payers: set[Payer] = field(default_factory=set)
    latest_end: int = 0
    latest_start: int = 0

    def add(self, days: Collection[Day]) -> None:
        """sacct works on the next answer while one is added up."""
        answers = self._answers(days)
        with ThreadPoolExecutor(1) as pool:
            coming = pool.submit(next, answers, None)
            while found := coming.result():
                coming = pool.submit(next, answers, None)
                self._add_answer(*found)

    def _answers(self, days: Collection[Day]) -> Iterator[tuple[Answer, Sequence[Day]]]:
        """From the newest day back, so that each answer's size tells how many days the next call can take."""
        count, growth = _FIRST_DAYS, _GROWTH if self.sacct.scope == ALL_JOBS else _GROWTH_FOR_A_FEW
        for run in reversed(unbroken_runs(days)):
            while run:
                end, longest = run[-1][1], min((count + 0.5) * _DAY, self.longest_query)
                window = [day for day in run[:-1] if end - day[0] <= longest] + run[-1:]
                del run[-len(window) :]
                answer = self.sacct.ask(window[0][0], end)
                yield answer, window
                # By their length, since today may have only just begun.
                fitting = (end - window[0][0]) / _DAY * _JOBS_PER_CALL / max(answer.rows, 1)
                count = max(1, min(growth * count, _MOST_DAYS, round(fitting)))

    def _add_answer(self, answer: Answer, days: Sequence[Day]) -> None:
        starts, (first, last) = [start for start, _ in days], (days[0][0], days[-1][1])
        paused = []
        for job in answer.records():
            self._note(job)
            start, end = max(job.start, first), min(self.now if job.end is None else job.end, last)
            if start >= end or (job.end is None and self.is_runaway(job)):
                continue
            if job.suspended:
                paused.append(job)
                continue
            series, at = self.sums.of(job.payer), bisect_right(starts, start) - 1
            while start < end:
                day, stop = days[at]
                series.add(day, job.tres, min(stop, end) - start)
                start, at = stop, at + 1
        if paused:
            self._add_paused(paused, days)

    def _note(self, job: JobRecord) -> None:
        self.payers.add(job.payer)
        if job.end is None or job.id in self.watched:
            self.seen[job.key] = job
        if job.end and job.end > self.latest_end:
            self.latest_end = job.end
        if job.start > self.latest_start:
            self.latest_start = job.start

    def _add_paused(self, jobs: Sequence[JobRecord], days: Sequence[Day]) -> None:
        """A record says for how long its job was suspended. Only a call for each day tells when."""
        dated: dict[str, int] = {}  # the seconds of all suspensions that have ended, and that Slurm has not purged
        first, last = min(job.start for job in jobs), max(job.end or self.now for job in jobs)
        step = int(min(self.longest_query, last - first))
        for start in range(first, last, step):
            for key, part in self.sacct.suspended({job.id for job in jobs}, start, min(start + step, last)).items():
                dated[key] = dated.get(key, 0) + part
        ends = {
            job.key: job.start + job.elapsed + dated.get(job.key, 0) if job.is_suspended else job.end or self.now
            for job in jobs
        }
        for start, end in days:
            today = [job for job in jobs if job.start < end and start < ends[job.key]]
            pauses = self.sacct.suspended({job.id for job in today}, start, end)
            for job in today:
                seconds: float = min(ends[job.key], end) - max(job.start, start) - pauses.get(job.key, 0)
                if seconds > 0:
                    # What Slurm can no longer date is spread over the whole job.
                    undated = 0 if job.is_suspended else max(0, job.suspended - dated.get(job.key, 0))
                    seconds *= 1 - undated / max(ends[job.key] - job.start - dated.get(job.key, 0), undated, 1)
                    self.sums.of(job.payer).add(start, job.tres, seconds)
