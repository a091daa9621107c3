"""Asks sacct for job records, and squeue for the jobs that the controller knows."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from os import SEEK_END
from secrets import token_hex
from sys import intern
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from sacctsync.errors import SlurmError
from sacctsync.model import units
from sacctsync.model.daily_sums import Payer
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.usage.names import associations_of

_SECONDS_SINCE_1970 = {"SLURM_TIME_FORMAT": "%s", "TZ": "UTC"}
_COLUMNS = "JobIDRaw,Submit,Start,End,Suspended,ElapsedRaw,State,AllocTRES,AssocID,QOSRAW,User,Partition,WCKey,Account"
# A WCKey is a user's own text, and sacct prints a | or a line break in it as it is. No job can have guessed this.
_BETWEEN = f"|{token_hex(4)}"
_NO_TIME = "00:00:00"
_IDS_PER_CALL = 5000  # one argument holds 128 KiB


class JobRecord(NamedTuple):
    """One stretch of a job. It gets a new record, with a new submit time, when it is requeued or resized."""

    id: str
    submit: int
    start: int
    end: int | None
    suspended: int  # seconds in all
    elapsed: int  # seconds, without those
    is_suspended: bool  # at this moment
    tres: Mapping[str, int]
    payer: Payer

    @property
    def key(self) -> str:
        return f"{self.id}@{self.submit}"


class KnownJob(NamedTuple):
    submit: int
    running_since: int | None


class Answer(NamedTuple):
    """What sacct printed, in a temporary file that can be read once."""

    spool: IO[str]
    rows: int
    columns: int
    payer: Callable[[str], Payer]

    def lines(self) -> Iterator[str]:
        """One for each row, even if a WCKey breaks it."""
        with self.spool:
            self.spool.seek(0)
            row = ""
            for line in self.spool:
                row += line
                if row.count(_BETWEEN) >= self.columns - 1 and row.endswith("\n"):
                    yield row
                    row = ""
            if row:
                raise _unreadable("sacct", row)

    def records(self) -> Iterator[JobRecord]:
        """Of the jobs that have started."""
        for line in self.lines():
            try:
                job, submit, began, ended, paused, elapsed, state, tres, who = line[:-1].split(_BETWEEN, 8)
                if "\n" in job:  # a line before it was no row
                    raise _unreadable("sacct", line)
                if began.isdigit():
                    yield JobRecord(
                        job,
                        int(submit),
                        int(began),
                        None if ended == "Unknown" else int(ended),
                        0 if paused == _NO_TIME else units.parse_time(paused),
                        int(elapsed),
                        state == "SUSPENDED",
                        _amounts(tres),
                        self.payer(who),
                    )
            except (ValueError, TypeError):
                raise _unreadable("sacct", line) from None


class Scope(NamedTuple):
    """Whose jobs are read: those in these accounts, or this user's, or else all."""

    accounts: Collection[str] = ()
    user: str = ""

    @property
    def options(self) -> list[str]:
        """For squeue."""
        if self.user:
            return [f"--user={self.user}"]
        return [f"--account={','.join(sorted(self.accounts))}"] if self.accounts else []


ALL_JOBS = Scope()


@dataclass(frozen=True)
class Sacct:
    slurm: Slurm
    cluster: str
    scope: Scope = ALL_JOBS

    def ask(self, start: int, end: int) -> Answer:
        """For whole records of jobs, among them all that ran in this span."""
        return self._ask(start, end, _COLUMNS)

    def suspended(self, ids: Collection[str], start: int, end: int) -> dict[str, int]:
        """Seconds within this span, by JobRecord.key. sacct leaves out a suspension that has not ended."""
        found, ordered = {}, sorted(ids)
        for first in range(0, len(ordered), _IDS_PER_CALL):
            jobs = f"--jobs={','.join(ordered[first : first + _IDS_PER_CALL])}"
            for line in self._ask(start, end, "JobIDRaw,Submit,Suspended", "--truncate", jobs).lines():
                try:
                    job, submit, paused = line[:-1].split(_BETWEEN)
                    found[f"{job}@{submit}"] = units.parse_time(paused)
                except ValueError:
                    raise _unreadable("sacct", line) from None
        return found

    def _ask(self, start: int, end: int, columns: str, *options: str) -> Answer:
        words = (f"--starttime=uts{start}", f"--endtime=uts{end}", f"--format={columns}", *options)
        words += (f"--delimiter={_BETWEEN}",)
        with ExitStack() as on_failure:
            spool = on_failure.enter_context(TemporaryFile("w+", encoding="utf-8", errors="replace", newline="\n"))
            # If its query fails, slurmdbd answers that there are no jobs. So that answer is asked for twice.
            for _ in range(2):
                output = self.slurm.run("sacct", *self._words, *words, env=_SECONDS_SINCE_1970, into=spool)
                if output.code or ("error" in output.stderr.lower() and output.stderr != self._usual_complaints):
                    raise SlurmError(f"sacct failed: {output.complaint}")
                if spool.seek(0, SEEK_END):
                    break
            spool.seek(0)
            rows = sum(part.count("\n") for part in iter(lambda: spool.read(2**20), ""))
            on_failure.pop_all()
        return Answer(spool, rows, len(columns.split(",")), self._payer)

    @cached_property
    def _payer(self) -> Callable[[str], Payer]:
        """The same ones come in answer after answer."""
        return cache(_payer)

    @property
    def _words(self) -> tuple[str, ...]:
        return (
            f"--clusters={self.cluster}",
            "--allusers",
            *self._whose,
            "--allocations",
            "--duplicates",
            "--noconvert",
            "-nP",
        )

    @cached_property
    def _whose(self) -> list[str]:
        """--user would go by the uid, which can have changed."""
        if self.scope.user:
            return [f"--associations={','.join(associations_of(self.slurm, self.cluster, self.scope.user))}"]
        return [f"--accounts={','.join(sorted(self.scope.accounts))}"] if self.scope.accounts else []

    @cached_property
    def _usual_complaints(self) -> str:
        """Errors that come with every call, as slurm.conf's do, are harmless."""
        return self.slurm.run("sacct", "--helpformat").stderr


def known_jobs(slurm: Slurm, cluster: str, scope: Scope, *, local: bool) -> dict[str, KnownJob]:
    """By id, with those that have just ended."""
    where = "--local" if local else f"--clusters={cluster}"
    words = (where, *scope.options, "--noheader", "--all", "--states=all", "--format=%A|%V|%S|%T")
    output = slurm.run("squeue", *words, env=_SECONDS_SINCE_1970)
    if output.code:
        raise SlurmError(f"squeue failed: {output.complaint}")
    jobs = {}
    for line in output.stdout.splitlines():
        try:
            if not line.startswith("CLUSTER: "):
                job, submit, start, state = line.split("|")
                jobs[job] = KnownJob(int(submit), int(start) if state == "RUNNING" else None)
        except ValueError:
            raise _unreadable("squeue", line) from None
    return jobs


def _payer(text: str) -> Payer:
    association, qos, user, partition, wckey, account = text.split(_BETWEEN)
    wckey = wckey.removeprefix("*")  # which marks the user's default
    return Payer(*map(intern, (association, qos, user.lower(), account.lower(), partition, wckey)))


@lru_cache(maxsize=8192)
def _amounts(text: str) -> Mapping[str, int]:
    # Energy is what the job took in all, not something that it held. The controller does not count it either.
    return dict(_amount(item) for item in text.split(",") if item and not item.startswith("energy="))


@lru_cache(maxsize=8192)
def _amount(item: str) -> tuple[str, int]:
    name, amount = item.lower().split("=")
    return name, units.parse_amount(name, amount)


def _unreadable(tool: str, line: str) -> SlurmError:
    return SlurmError(f"{tool} printed a row that cannot be read: {line.replace(_BETWEEN, '|').rstrip()[:200]!r}")
