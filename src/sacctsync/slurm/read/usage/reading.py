"""Brings a cluster's daily sums up to date, by reading only the days that can still change."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import cache, cached_property
from itertools import pairwise

from sacctsync.errors import SlurmError
from sacctsync.model.daily_sums import DailySums, Day, Payer, Unfinished, unbroken_runs
from sacctsync.model.job_usage import Gap, JobUsage, Runaway, Sums
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.usage_history import UsageHistory
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.usage import names, privacy
from sacctsync.slurm.read.usage.adding import Adder
from sacctsync.slurm.read.usage.rules import RecordRules
from sacctsync.slurm.read.usage.sacct import JobRecord, KnownJob, Sacct, Scope, known_jobs

_DAY = 86400
_CLOCK_SKEW = 60
RECORD_DELAY = 120  # seconds that a job's record may take to reach the database


class UsageReading:
    """One reading. It changes `sums`, which are worth storing afterwards if `has_news`."""

    def __init__(
        self, slurm: Slurm, live: Live, cluster: str, rules: RecordRules, sums: DailySums, scope: Scope
    ) -> None:
        self._scope = scope
        self._slurm, self._live, self._cluster, self._rules, self._sums = slurm, live, cluster, rules, sums
        self._now = int(live.time.timestamp())
        self._purged = rules.purged_before(self._now)
        self._queue = self._ask_controller()
        running = {job for job, known in (self._queue or {}).items() if known.running_since}
        watched = running | {key.partition("@")[0] for key in sums.unfinished}
        self._adder = Adder(
            Sacct(slurm, cluster, scope), sums, self._now, self._is_runaway, rules.longest_query, watched
        )
        self._since = self._now  # where the reading begins
        self.has_news = False

    def read(self, edges: Collection[int], zone: tzinfo | None, history: UsageHistory) -> JobUsage:
        """`edges` are where days are to begin. The earliest is where the reading does."""
        # A day is cut wherever a usage factor changed, so that each part has one price.
        self._since = min(edges)
        repriced = [time for time in history.factor_changes if time > self._since]
        sums, days = self._sums, self._days([*edges, *repriced])
        lost = [day for day in days if day not in sums.days and day[0] < self._purged]
        fresh = {day for day in days if day not in sums.days and day[0] >= self._purged}
        sums.drop({*lost, *fresh} | _overlapping(sums.days, fresh))
        self._adder.add(fresh)
        self._refuse_lost_answers(fresh)
        stale = self._stale_days() - fresh
        sums.drop(stale)
        self._adder.add(stale)
        has_split = self._split({day for day in days if day in sums.to_split and day[0] >= self._purged})

        doubts = list(self._doubts(days[0][0]))
        runaways = filter(self._is_runaway, self._open())
        usage = JobUsage(
            [*(start for start, _ in days), self._now],
            self._named_sums(days[0][0], history),
            (*self._purge_gaps(lost, zone), *doubts),
            tuple(Runaway(job.id, job.payer.account, job.payer.user, job.start) for job in runaways),
            history=history,
        )
        usage = self._as_shown(replace(usage, former_parents=self._former_parents(usage.sums)))
        if not doubts and not usage.hidden:
            self._settle(fresh, stale)
            self.has_news |= has_split
        return usage

    def _split(self, days: Collection[Day]) -> bool:
        """Reads days from the cache of 0.2.0 once more, for their partitions and WCKeys."""
        if not days:
            return False
        again = Adder(self._adder.sacct, DailySums(), self._now, self._is_runaway, self._rules.longest_query, ())
        again.add(days)
        self._sums.split(again.sums)
        self._sums.to_split.difference_update(days)
        return True

    def _days(self, edges: Collection[int]) -> list[Day]:
        """The stored edges stay, and a day that Slurm has purged cannot be cut anew."""
        kept = {edge for day in self._sums.days for edge in day}
        uncut = sorted(day for day in self._sums.days if day[0] < self._purged)
        new = {edge for edge in edges if not ((at := bisect_left(uncut, (edge,))) and edge < uncut[at - 1][1])}
        ordered = sorted(edge for edge in kept | new if edge < self._now)
        first = max(edge for edge in ordered if edge <= min(edges))
        return list(pairwise([*ordered[ordered.index(first) :], self._now]))

    def _ask_controller(self) -> Mapping[str, KnownJob] | None:
        if self._cluster in self._live.outages or self._cluster in self._live.without_controller:
            return None
        try:
            return known_jobs(self._slurm, self._cluster, self._scope, local=self._cluster == self._live.local_cluster)
        except SlurmError:
            return None

    def _open(self) -> list[JobRecord]:
        return [job for job in self._adder.seen.values() if job.end is None]

    def _is_runaway(self, job: JobRecord) -> bool:
        if self._queue is None or (self._rules.may_hide_queue and job.payer.user != self._rules.user):
            return not self._sums.unfinished.get(job.key, Unfinished(0, True)).counted
        known = self._queue.get(job.id)  # with a later submit time, it has been requeued since
        return job.start < self._now - _CLOCK_SKEW and not (known and known.submit <= job.submit)

    def _refuse_lost_answers(self, read: Iterable[Day]) -> None:
        """If its query fails, slurmdbd answers that there are no jobs. The newest that was seen must still be there."""
        expected = self._sums.latest_end
        is_missing = self._adder.latest_end < expected and any(start <= expected <= end for start, end in read)
        if is_missing and not self._may_be_hidden():
            raise SlurmError(
                "sacct no longer shows the newest job that it showed before: see slurmdbd's log, "
                "or delete the usage cache in state_dir if the database was restored"
            )

    def _stale_days(self) -> set[Day]:
        """The final days of a job that has turned out to be a runaway, or has stopped being one."""
        starts = []
        for key, (start, counted) in self._sums.unfinished.items():
            job = self._adder.seen.get(key)
            is_runaway = job is not None and job.end is None and self._is_runaway(job)
            if (job is None or is_runaway) if counted else not is_runaway:
                starts.append(start)
        since = min(starts, default=self._now)
        return {day for day in self._sums.days if day[1] > since and day[0] >= self._purged}

    def _doubts(self, since: int) -> Iterator[Gap]:
        if self._queue is None:
            if jobs := [job for job in self._open() if not self._is_runaway(job)]:
                which = some("job", [job.id for job in jobs])
                cause = f"the controller does not answer, and the database has no end for {which}"
                yield Gap(min(job.start for job in jobs), self._now, cause)
        elif not self._may_be_hidden():
            # The controller sends its records in order. So a missing one is on its way unless a later one has come.
            recorded, latest = {job.id for job in self._adder.seen.values()}, self._adder.latest_start
            latest = max(latest, self._adder.latest_end)
            if late := [
                job
                for job, known in self._queue.items()
                if job not in recorded and latest < (known.running_since or 0) < self._now - RECORD_DELAY
            ]:
                cause = f"the controller's records have not reached the database, which lacks {some('job', late)}"
                yield Gap(max(since, latest), self._now, cause)

    def _purge_gaps(self, lost: Collection[Day], zone: tzinfo | None) -> Iterator[Gap]:
        for run in unbroken_runs(lost):
            end = datetime.fromtimestamp(run[-1][1], zone)
            cause = f"Slurm has purged job records from before {end:%Y-%m-%d} (PurgeJobAfter={self._rules.purge_after})"
            yield Gap(run[0][0], run[-1][1], cause)

    @cached_property
    def _coordinated(self) -> frozenset[str]:
        roles = self._live.state.coordinators if self._rules.trusts_coordinators else {}
        return frozenset(account for account, users in roles.items() if self._rules.user in users)

    def _is_own(self, payer: Payer) -> bool:
        """Whether PrivateData=jobs would show these jobs too."""
        return payer.user == self._rules.user or payer.account in self._coordinated

    @property
    def _reads_only_own_jobs(self) -> bool:
        """PrivateData never hides those."""
        return bool(self._scope.user) and self._scope.user == self._rules.user

    def _may_be_hidden(self) -> bool:
        """Where the settings leave it open, one stranger's job shows that the records are not private."""
        if self._reads_only_own_jobs:
            return False
        if not self._rules.may_hide_records or not all(map(self._is_own, self._adder.payers)):
            return False
        return self._rules.may_hide_queue or not self._is_merely_quiet

    @cached_property
    def _is_merely_quiet(self) -> bool:
        """Whether sacct shows no stranger's job just because none has run."""
        user, sacct = self._rules.user, Sacct(self._slurm, self._cluster)
        unread_before = self._now if self._scope.options else self._since
        if privacy.shows_earlier_strangers(sacct, unread_before, self._rules.longest_query, self._is_own):
            return True
        has_own_records = bool(self._adder.payers)
        if not privacy.controller_knows_no_other_use(self._live, self._cluster, user, has_own_records=has_own_records):
            return False
        own = (series for payer, series in self._sums.series.items() if self._is_own(payer))
        own_seconds = sum(sum(series.seconds.get("cpu", ())) for series in own)
        try:
            return privacy.allocated_cpu_seconds(self._slurm, self._cluster, self._since) <= own_seconds
        except SlurmError:
            return False

    def _as_shown(self, usage: JobUsage) -> JobUsage:
        if self._rules.hides_accounts and not self._reads_only_own_jobs:
            cause = f"PrivateData hides accounts and their members from {self._rules.user}"
        elif self._may_be_hidden():
            cause = f"sacct shows {self._rules.user} no one else's jobs, as under PrivateData=jobs"
        else:
            return usage
        hidden = f"{cause}; a coordinator of the account or an operator sees them"
        return replace(usage, hidden=hidden, shown_accounts=self._coordinated)

    def _named_sums(self, since: int, history: UsageHistory) -> dict[str, list[Sums]]:
        """A user who is no longer in Slurm has left, or has a new name."""
        users = self._live.state.users
        gone = {payer.association_id for payer in self._sums.series if payer.user not in users}
        renamed = names.users_by_association(self._slurm, self._cluster, gone)
        qos_name = cache(history.qos_name)
        found: dict[str, list[Sums]] = {}
        for payer, series in self._sums.series.items():
            days, seconds = series.days, series.seconds
            if days and days[0] < since:
                first = bisect_left(days, since)
                days, seconds = days[first:], {tres: column[first:] for tres, column in seconds.items()}
            if days:
                user = renamed.get(payer.association_id) or payer.user
                qos = qos_name(payer.qos_id)
                found.setdefault(payer.account, []).append(Sums(user, qos, days, seconds, payer.partition, payer.wckey))
        return found

    def _former_parents(self, used: Iterable[str]) -> dict[str, str]:
        associations = self._live.state.associations.items()
        present = {k.account: v.get("parent", "") for k, v in associations if not k.user and k.cluster == self._cluster}
        if not present.keys() >= set(used):
            self._sums.parents |= names.parents_with_deleted(self._slurm, self._cluster)
        self._sums.parents |= present
        return {account: parent for account, parent in self._sums.parents.items() if account not in present}

    def _settle(self, fresh: Collection[Day], stale: Collection[Day]) -> None:
        """A day is final once the database has a job that ended a day after it, since records arrive in order.

        On an idle cluster, it is final shortly before Slurm purges it.
        """
        sums, latest = self._sums, min(self._adder.latest_end, self._now)
        soon_purged = self._rules.purged_before(self._now + 2 * _DAY)
        final = {day for day in fresh if day[1] + _DAY <= (self._now if day[0] < soon_purged else latest)}
        if final or stale:
            sums.days |= {*final, *stale}
            end = max(end for _, end in sums.days)
            unfinished = (job for job in self._open() if job.start < end)
            sums.unfinished = {job.key: Unfinished(job.start, not self._is_runaway(job)) for job in unfinished}
            sums.latest_end, self.has_news = latest, True


def _overlapping(days: Iterable[Day], others: Collection[Day]) -> set[Day]:
    runs: Sequence[Sequence[Day]] = unbroken_runs(others)
    return {day for day in days if any(day[0] < run[-1][1] and run[0][0] < day[1] for run in runs)}
