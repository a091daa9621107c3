"""What a cluster's jobs have used, by slurmdbd's records, and what that costs each account."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from math import inf
from typing import NamedTuple

from sacctsync.model.qos_reach import usage_factor
from sacctsync.model.state import State
from sacctsync.model.usage_history import UsageHistory


class Sums(NamedTuple):
    """What one user's jobs have used in one account, QOS, partition and WCKey. Days without use are left out."""

    user: str
    qos: str
    days: Sequence[float]  # the start of each, in order; see JobUsage.edges
    seconds: Mapping[str, Sequence[float]]  # by TRES: unweighted TRES-seconds on each of those days
    partition: str | None = None  # both are None in what 0.2.0 added up, if Slurm no longer has those jobs
    wckey: str | None = None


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
    start: float = 0


@dataclass(frozen=True)
class JobUsage:
    """Times are seconds since 1970. Nothing here is ever changed in place."""

    # Where the days begin, then the time of the reading.
    # A period that starts at noon cuts its day in two, and so does a usage factor that changes then.
    edges: Sequence[float] = ()
    sums: Mapping[str, Sequence[Sums]] = field(default_factory=dict)  # by account
    gaps: tuple[Gap, ...] = ()
    runaways: tuple[Runaway, ...] = ()
    former_parents: Mapping[str, str] = field(default_factory=dict)  # of deleted accounts, whose use still counts
    failure: str = ""  # why nothing could be read
    hidden: str = ""  # why the sums may hold only the reader's own jobs
    shown_accounts: frozenset[str] = frozenset()  # those of which they hold all jobs nonetheless
    history: UsageHistory = field(default_factory=UsageHistory)

    @cached_property
    def read_at(self) -> datetime:
        return datetime.fromtimestamp(self.edges[-1], UTC)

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


class _Days(NamedTuple):
    """The days from the edge `first` to the edge `last`, and what their use is multiplied by."""

    first: float
    last: float
    weight: float


@dataclass(frozen=True)
class Charges:
    """Use as allocations count it: each second at its QOS's factor then, summed over an account and all below it."""

    usage: JobUsage
    parents: Mapping[str, str]  # of the cluster's accounts
    factors: Mapping[str, float]  # by QOS, for use from now on; 1 for any other
    present: State  # Slurm at the time of the reading
    is_weighted: bool = True

    @classmethod
    def of(cls, usage: JobUsage, cluster: str, present: State, *planned: State) -> "Charges":
        """A planned state overrides the tree, which moves past use, and the factors, which price none of it."""
        parents, factors = dict(usage.former_parents), {}
        for state in (present, *planned):
            for key, values in state.associations.items():
                if not key.user and key.cluster == cluster and values.get("parent"):
                    parents[key.account] = values["parent"]
            for name in state.qos:
                factors[name] = usage_factor(state, name)
        return cls(usage, parents, factors, present)

    @cached_property
    def children(self) -> Mapping[str, Sequence[str]]:
        children = defaultdict(list)
        for account, parent in self.parents.items():
            children[parent].append(account)
        return dict(children)

    def subtree(self, account: str) -> list[str]:
        return self.down_to(account, ())

    def down_to(self, account: str, others: Container[str]) -> list[str]:
        """The account and those below it, without these others and what is below them."""
        accounts = [account]
        for name in accounts:
            below = (child for child in self.children.get(name, ()) if child != account)  # a cycle ends here
            accounts += (child for child in below if child not in others)
        return accounts

    def lineage(self, account: str) -> list[str]:
        """From the top down to the account."""
        names = [account]
        while (parent := self.parents.get(names[0])) and parent not in names:
            names.insert(0, parent)
        return names

    @cached_property
    def unweighted(self) -> "Charges":
        return replace(self, is_weighted=False)

    def of_member(self, user: str, accounts: Sequence[str]) -> "Charges":
        """Of one person's jobs in these accounts: one, with its earlier names. Sub-accounts do not count."""
        sums = {name: self._by_member.get((name, user), ()) for name in accounts}
        return _MemberCharges(replace(self.usage, sums=sums), self.parents, self.factors, self.present)

    @cached_property
    def _by_member(self) -> Mapping[tuple[str, str], Sequence[Sums]]:
        found = defaultdict(list)
        for account, of_account in self.usage.sums.items():
            for sums in of_account:
                found[account, sums.user].append(sums)
        return found

    def existed_before(self, account: str, time: datetime) -> bool:
        """An account that Slurm does not have yet counts as added now. One that its log does not name is old."""
        if account not in self.present.accounts:
            return bool(self.usage.edges) and self.usage.read_at < time
        return self.usage.history.accounts_added.get(account, 0) < time.timestamp()

    def used(self, account: str, tres: str, since: datetime, until: datetime | None = None) -> float:
        """In TRES-seconds. It means something only if `usage.why_unknown` has no objection to the span."""
        return sum(self.by_user(account, tres, since, until).values())

    def by_user(self, account: str, tres: str, since: datetime, until: datetime | None = None) -> dict[str, float]:
        users: dict[str, float] = defaultdict(float)
        for _, sums, seconds in self.of_each(self.subtree(account), tres, since, until):
            users[sums.user] += seconds
        return dict(users)

    def of_each(
        self, accounts: Iterable[str], tres: str, since: datetime, until: datetime | None
    ) -> Iterator[tuple[str, Sums, float]]:
        """The TRES-seconds of just these accounts, where there are any. The same sums can come more than once."""
        start, end = since.timestamp(), until.timestamp() if until else inf
        for name, sums, positions, weight in self._weighted(accounts, tres, start, end):
            if seconds := sum(sums.seconds[tres][positions]) * weight:
                yield name, sums, seconds

    def by_day(self, account: str, tres: str) -> dict[float, float]:
        """By the edge at which the day starts."""
        days: dict[float, float] = defaultdict(float)
        for _, sums, positions, weight in self._weighted(self.subtree(account), tres, -inf, inf):
            for day, seconds in zip(sums.days[positions], sums.seconds[tres][positions], strict=True):
                days[day] += seconds * weight
        return dict(days)

    def _weighted(
        self, accounts: Iterable[str], tres: str, start: float, end: float
    ) -> Iterator[tuple[str, Sums, slice, float]]:
        """The use in this span, as slices of each account's sums, each with what it is multiplied by."""
        priced = self._priced.setdefault((start, end), {})
        for name in accounts:
            for sums in self.usage.sums.get(name, ()):
                if tres not in sums.seconds:
                    continue
                if sums.qos not in priced:
                    priced[sums.qos] = self._priced_days(sums.qos, start, end)
                for first, last, weight in priced[sums.qos]:
                    yield name, sums, slice(bisect_left(sums.days, first), bisect_left(sums.days, last)), weight

    @cached_property
    def _priced(self) -> dict[tuple[float, float], dict[str, list[_Days]]]:
        """By span and QOS. Most accounts ask for the same few spans."""
        return {}

    def _priced_days(self, qos: str, start: float, end: float) -> list[_Days]:
        if not self.is_weighted:
            return _days_between(self.usage.edges, start, end)
        if history := self.usage.history.qos_by_name.get(qos):
            spans = list(history.spans())
        else:  # as in a snapshot from 0.2.0
            spans = [(-inf, inf, usage_factor(self.present, qos))]
        return [
            days._replace(weight=days.weight * factor)
            for since, until, factor in spans
            for days in _days_between(self.usage.edges, max(start, since), min(end, until))
        ]


class _MemberCharges(Charges):
    def subtree(self, account: str) -> list[str]:
        return list(self.usage.sums)


def _days_between(edges: Sequence[float], start: float, end: float) -> list[_Days]:
    """The whole days of a span, and the days that it cuts. Those count in proportion."""
    if not edges:
        return []
    start, end = max(start, edges[0]), min(end, edges[-1])
    if start >= end:
        return []
    first, last = bisect_left(edges, start), bisect_right(edges, end) - 1  # the outermost edges inside the span
    found = [_Days(edges[first], edges[last], 1.0)] if first < last else []
    cut_days = set()
    if start < edges[first]:
        cut_days.add(first - 1)
    if edges[last] < end:
        cut_days.add(last)
    for day in sorted(cut_days):
        begins, ends = edges[day], edges[day + 1]
        found.append(_Days(begins, ends, (min(end, ends) - max(start, begins)) / (ends - begins)))
    return found
