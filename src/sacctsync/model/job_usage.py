"""What a cluster's jobs have used, by slurmdbd's records, and what that costs each account."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from sacctsync.model.state import State


class Sums(NamedTuple):
    """What one user's jobs have used in one account and QOS. Days without use are left out."""

    user: str
    qos: str
    days: Sequence[float]  # the start of each, in order; see JobUsage.edges
    seconds: Mapping[str, Sequence[float]]  # by TRES: unweighted TRES-seconds on each of those days


class Gap(NamedTuple):
    """A span whose use is not wholly known."""

    start: float
    end: float
    cause: str


class Runaway(NamedTuple):
    """A job that the database has as running and the controller does not know. It is not counted."""

    id: str
    account: str
    user: str


@dataclass(frozen=True)
class JobUsage:
    """Times are seconds since 1970. Nothing here is ever changed in place."""

    # Where the days begin, then the time of the reading. A period that starts at noon cuts its day in two.
    edges: Sequence[float] = ()
    sums: Mapping[str, Sequence[Sums]] = field(default_factory=dict)  # by account
    gaps: tuple[Gap, ...] = ()
    runaways: tuple[Runaway, ...] = ()
    former_parents: Mapping[str, str] = field(default_factory=dict)  # of deleted accounts, whose use still counts
    failure: str = ""  # why nothing could be read
    hidden: str = ""  # why the sums may hold only the reader's own jobs
    shown_accounts: frozenset[str] = frozenset()  # those of which they hold all jobs nonetheless

    def of_account(self, account: str) -> "JobUsage":
        return replace(self, hidden="") if account in self.shown_accounts else self

    def why_unknown(self, since: datetime, until: datetime | None = None) -> str:
        """Why the use in this span cannot be told, or "". Sums over such a span are too low: ask this first."""
        if self.failure or self.hidden or not self.edges:
            return self.failure or self.hidden or "the job records were not read"
        start, end = since.timestamp(), min(until.timestamp(), self.edges[-1]) if until else self.edges[-1]
        if start >= end:
            return ""
        if start < self.edges[0]:
            first = datetime.fromtimestamp(self.edges[0], since.tzinfo)
            return f"the job records were read only from {first:%Y-%m-%d} on; take the snapshot with --usage-since"
        return next((gap.cause for gap in self.gaps if gap.start < end and start < gap.end), "")


NOT_READ = JobUsage()


@dataclass(frozen=True)
class Charges:
    """Use as allocations count it: weighed by each QOS's factor, and summed over an account and all below it."""

    usage: JobUsage
    parents: Mapping[str, str]  # of the cluster's accounts
    factors: Mapping[str, float]  # by QOS; 1 for any other

    @classmethod
    def of(cls, usage: JobUsage, cluster: str, *states: State) -> "Charges":
        """With the tree and the factors of these states. A later one, such as the wanted state, overrides."""
        parents, factors = dict(usage.former_parents), {}
        for state in states:
            for key, values in state.associations.items():
                if not key.user and key.cluster == cluster and values.get("parent"):
                    parents[key.account] = values["parent"]
            for name, values in state.qos.items():
                if "usagefactor" in values:
                    factors[name] = 1.0 if values["usagefactor"] is None else values["usagefactor"]
        return cls(usage, parents, factors)

    @cached_property
    def children(self) -> Mapping[str, Sequence[str]]:
        children = defaultdict(list)
        for account, parent in self.parents.items():
            children[parent].append(account)
        return dict(children)

    def subtree(self, account: str) -> list[str]:
        accounts = [account]
        for name in accounts:
            accounts += (child for child in self.children.get(name, ()) if child != account)  # a cycle ends here
        return accounts

    def used(self, account: str, tres: str, since: datetime, until: datetime | None = None) -> float:
        """In TRES-seconds. It means something only if `usage.why_unknown` has no objection to the span."""
        return sum(self.by_user(account, tres, since, until).values())

    def by_user(self, account: str, tres: str, since: datetime, until: datetime | None = None) -> dict[str, float]:
        parts = self._parts(since, until)
        users: dict[str, float] = defaultdict(float)
        for sums, seconds, factor in self._weighted(account, tres):
            for first, last, share in parts:
                days = seconds[bisect_left(sums.days, first) : bisect_left(sums.days, last)]
                users[sums.user] += sum(days) * share * factor
        return {user: seconds for user, seconds in users.items() if seconds}

    def by_day(self, account: str, tres: str) -> dict[float, float]:
        """By the edge at which the day starts."""
        days: dict[float, float] = defaultdict(float)
        for sums, seconds, factor in self._weighted(account, tres):
            for day, amount in zip(sums.days, seconds, strict=True):
                days[day] += amount * factor
        return dict(days)

    def _weighted(self, account: str, tres: str) -> Iterator[tuple[Sums, Sequence[float], float]]:
        for name in self.subtree(account):
            for sums in self.usage.sums.get(name, ()):
                if tres in sums.seconds:
                    yield sums, sums.seconds[tres], self.factors.get(sums.qos, 1.0)

    def _parts(self, since: datetime, until: datetime | None) -> list[tuple[float, float, float]]:
        """The span as runs of days, each with the share that counts. A day that it cuts counts in proportion."""
        if not (edges := self.usage.edges):
            return []
        start, end = max(since.timestamp(), edges[0]), min(until.timestamp(), edges[-1]) if until else edges[-1]
        if start >= end:
            return []
        first, last = bisect_left(edges, start), bisect_right(edges, end) - 1
        parts = [(edges[first], edges[last], 1.0)] if first < last else []
        for day in {first - 1, last} & {bisect_right(edges, start) - 1, bisect_left(edges, end) - 1}:
            begins, ends = edges[day], edges[day + 1]
            parts.append((begins, ends, (min(end, ends) - max(start, begins)) / (ends - begins)))
        return parts
