"""What a cluster's jobs have used, by slurmdbd's records, and what that costs each account."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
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

    @cached_property
    def by_qos(self) -> Mapping[str, Mapping[str, Sequence[Sums]]]:
        """By account, then by QOS."""
        found: dict[str, dict[str, list[Sums]]] = {}
        for account, of_account in self.sums.items():
            by_qos = found[account] = {}
            for sums in of_account:
                by_qos.setdefault(sums.qos, []).append(sums)
        return found

    def total(self, account: str, qos: str, tres: str, first: float, last: float) -> float:
        """The account's own unweighted TRES-seconds between two edges."""
        key = (account, qos, tres, first, last)
        if key not in self._totals:
            self._totals[key] = sum(
                sum(seconds[tres][bisect_left(days, first) : bisect_left(days, last)])
                for _, _, days, seconds, _, _ in self.by_qos[account][qos]
                if tres in seconds
            )
        return self._totals[key]

    @cached_property
    def _totals(self) -> dict[tuple[str, str, str, float, float], float]:
        """The accounts above ask for the same, and so does each plan and status of a run."""
        return {}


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
        usage, priced = self.usage, self._priced(since, until)
        return sum(
            usage.total(name, qos, tres, first, last) * weight
            for name in self.subtree(account)
            for qos in usage.by_qos.get(name, ())
            for first, last, weight in priced(qos)
        )

    def by_user(self, account: str, tres: str, since: datetime, until: datetime | None = None) -> dict[str, float]:
        users: dict[str, float] = defaultdict(float)
        for _, sums, seconds in self.of_each(self.subtree(account), tres, since, until):
            users[sums.user] += seconds
        return dict(users)

    def of_each(
        self, accounts: Iterable[str], tres: str, since: datetime, until: datetime | None
    ) -> Iterator[tuple[str, Sums, float]]:
        """The TRES-seconds of just these accounts, where there are any. The same sums can come more than once."""
        priced = self._priced(since, until)
        for name in accounts:
            for qos, of_qos in self.usage.by_qos.get(name, {}).items():
                for first, last, weight in priced(qos):
                    for sums in of_qos:
                        if column := sums.seconds.get(tres):
                            days = sums.days
                            if seconds := sum(column[bisect_left(days, first) : bisect_left(days, last)]) * weight:
                                yield name, sums, seconds

    def by_day(self, account: str, tres: str) -> dict[float, float]:
        """By the edge at which the day starts."""
        days: dict[float, float] = defaultdict(float)
        priced = self._priced(None, None)
        for name in self.subtree(account):
            for sums in self.usage.sums.get(name, ()):
                for first, last, weight in priced(sums.qos) if tres in sums.seconds else ():
                    part = slice(bisect_left(sums.days, first), bisect_left(sums.days, last))
                    for day, seconds in zip(sums.days[part], sums.seconds[tres][part], strict=True):
                        days[day] += seconds * weight
        return dict(days)

    def _priced(self, since: datetime | None, until: datetime | None) -> Callable[[str], list[_Days]]:
        """For each QOS, the days of this span with their weights. Most accounts ask for the same few spans."""
        start, end = since.timestamp() if since else -inf, until.timestamp() if until else inf
        known = self._priced_spans.setdefault((start, end), {})

        def priced(qos: str) -> list[_Days]:
            if qos not in known:
                known[qos] = self._priced_days(qos, start, end)
            return known[qos]

        return priced

    @cached_property
    def known_costs(self) -> dict[Hashable, int]:
        """For allocations/costs.py, which prices a month only once."""
        return {}

    @cached_property
    def _priced_spans(self) -> dict[tuple[float, float], dict[str, list[_Days]]]:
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
    # As floats, like the days of the sums, which are then searched twice as fast.
    found = [_Days(float(edges[first]), float(edges[last]), 1.0)] if first < last else []
    cut_days = set()
    if start < edges[first]:
        cut_days.add(first - 1)
    if edges[last] < end:
        cut_days.add(last)
    for day in sorted(cut_days):
        begins, ends = float(edges[day]), float(edges[day + 1])
        found.append(_Days(begins, ends, (min(end, ends) - max(start, begins)) / (ends - begins)))
    return found
