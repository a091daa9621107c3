"""What `sacctsync usage` tells of each account, whatever the format."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, tzinfo
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from sacctsync.allocations.balance import Amounts, balance, counted_periods
from sacctsync.allocations.lost_records import doubting_lost_records
from sacctsync.allocations.words import not_counted
from sacctsync.config.allocation import Allocation, Period
from sacctsync.config.dates import When
from sacctsync.errors import SyncError
from sacctsync.model.job_usage import Charges
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, nearest, some
from sacctsync.model.state import Key

_GPU = "gres/gpu"


class Question(NamedTuple):
    at: datetime
    zone: tzinfo | None  # None for the host's
    span: Period | None = None  # in place of the periods that hold `at`
    accounts: Sequence[str] = ()
    tres: Sequence[str] = ()  # beside those that are shown anyway
    member: str = ""  # without `accounts`, only this user's are wanted

    @property
    def month(self) -> Period:
        """The period of an account without an allocation."""
        first = self.at.astimezone(self.zone).date().replace(day=1)
        return Period(When(first).start(self.zone), When((first + timedelta(31)).replace(day=1)).start(self.zone))

    def bounds(self, allocations: Iterable[Allocation]) -> set[datetime]:
        """The times between which use must be known."""
        periods = [self.span] if self.span else [p for each in allocations for p in counted_periods(each, self.at)]
        return {bound for period in (*periods, self.span or self.month) for bound in period if bound}


class Use(NamedTuple):
    """Of one TRES, in TRES-minutes."""

    used: float | None  # None if it is unknown
    granted: float | None = None  # None without an allocation
    amounts: Amounts | None = None  # if there are both


@dataclass(frozen=True)
class AccountUsage:
    cluster: str
    account: str
    title: str
    period: Period
    tres: Mapping[str, Use]
    unknown: str  # why the use cannot be told
    note: str
    charges: Charges = field(repr=False)

    @cached_property
    def users(self) -> Mapping[str, Mapping[str, float]]:
        """Minutes by user and TRES, with what they used in sub-accounts. Under PrivateData, only the reader's own."""
        if replace(self.charges.usage, hidden="").why_unknown(*self.period):
            return {}
        return self._parts({tres: self.charges.by_user(self.account, tres, *self.period) for tres in self.tres})

    @cached_property
    def sub_accounts(self) -> Mapping[str, Mapping[str, float]]:
        children = () if self.unknown else self.charges.children.get(self.account, ())
        used = self.charges.used
        return self._parts({tres: {child: used(child, tres, *self.period) for child in children} for tres in self.tres})

    def _parts(self, seconds: Mapping[str, Mapping[str, float]]) -> dict[str, dict[str, float]]:
        """Those that have used anything, the largest first."""
        names = {name for by_name in seconds.values() for name, amount in by_name.items() if amount}
        parts = {name: {tres: seconds[tres].get(name, 0) / 60 for tres in self.tres} for name in names}
        return dict(sorted(parts.items(), key=lambda part: ([-minutes for minutes in part[1].values()], part[0])))

    def curve(self, tres: str) -> list[tuple[float, float]]:
        """Seconds since 1970 and the minutes used by then, from the period's start to its end or the reading."""
        edges, (start, end) = self.charges.usage.edges, self.period
        if self.unknown or start.timestamp() >= edges[-1]:
            return []
        first, last = start.timestamp(), min(end.timestamp(), edges[-1]) if end else edges[-1]
        inner, days = [edge for edge in edges if first < edge < last], self.charges.by_day(self.account, tres)
        if not inner:
            return [(first, 0), (last, self.tres[tres].used or 0)]
        opening = self.charges.used(self.account, tres, start, datetime.fromtimestamp(inner[0], start.tzinfo))
        sums = accumulate((days.get(edge, 0) / 60 for edge in inner[:-1]), initial=opening / 60)
        return [(first, 0), *zip(inner, sums, strict=True), (last, self.tres[tres].used or 0)]


class UsageReport(NamedTuple):
    time: datetime
    zone: tzinfo | None
    accounts: Sequence[AccountUsage]
    is_detailed: bool  # whether the accounts were named
    warnings: Sequence[str]
    errors: Sequence[str]  # why some use is unknown


def usage_report(question: Question, allocations: Mapping[Key, Allocation], live: Live) -> UsageReport:
    if untracked := [tres for tres in question.tres if tres not in live.tres]:
        raise SyncError(f"Slurm does not track {untracked[0]!r}{nearest(untracked[0], live.tres)}")
    live = doubting_lost_records(live, allocations)
    accounts: list[AccountUsage] = []
    warnings: list[str] = []
    errors: dict[str, list[str]] = defaultdict(list)
    known: set[str] = set()
    for cluster in live.clusters:
        charges = live.charges(cluster)
        names = {ROOT, *charges.parents, *charges.usage.sums, *(k.account for k in allocations if k.cluster == cluster)}
        known |= names
        own = _own_accounts(question.member, cluster, allocations, live)
        for name in filter(names.__contains__, question.accounts or sorted(own or names)):
            allocation = allocations.get(Key(cluster, name))
            entry = _account(question, Key(cluster, name), allocation, charges, live)
            if question.accounts or own or allocation or any(use.used for use in entry.tres.values()):
                accounts.append(entry)
            if entry.unknown:
                errors[entry.unknown].append(name)
        subtrees = {below for name in question.accounts or own for below in charges.subtree(name)}
        if runaways := [job for job in charges.usage.runaways if not subtrees or job.account in subtrees]:
            warnings.append(not_counted(cluster, runaways))
    if missing := [name for name in question.accounts if name not in known]:
        raise SyncError(f"there is no account {missing[0]!r} on {', '.join(live.clusters)}{nearest(missing[0], known)}")
    causes = [f"the use of {some('account', names)} is unknown: {cause}" for cause, names in errors.items()]
    return UsageReport(live.time, question.zone, accounts, bool(question.accounts), warnings, causes)


def _own_accounts(user: str, cluster: str, allocations: Mapping[Key, Allocation], live: Live) -> set[str]:
    """The user's accounts, those that they coordinate, and those above whose allocations they draw on."""
    if not user:
        return set()
    state = live.state
    own = {key.of_account for key in state.associations if key.user == user and key.cluster == cluster}
    roles = {Key(cluster, account) for account, users in state.coordinators.items() if user in users}
    own |= roles & state.associations.keys()
    return {link.account for key in own for link in state.lineage(key) if link == key or link in allocations}


def _account(question: Question, key: Key, allocation: Allocation | None, charges: Charges, live: Live) -> AccountUsage:
    if (usage := charges.usage.of_account(key.account)) is not charges.usage:
        charges = replace(charges, usage=usage)
    found = balance(allocation, key.account, charges, question.at) if allocation and not question.span else None
    period = (found and found.period) or question.span or question.month
    unknown = usage.why_unknown(*period) or (found.unknown if found else "")
    tres = {}
    for name in dict.fromkeys([*(allocation.minutes if allocation else ["cpu", _GPU]), *question.tres]):
        if found and found.period and name in found.allocation.minutes:
            amounts = found.tres.get(name)
            tres[name] = Use(amounts.used if amounts else None, found.allocation.granted(name, period), amounts)
            continue
        used = None if unknown else charges.used(key.account, name, *period) / 60
        if used or allocation or name != _GPU or name in question.tres:
            tres[name] = Use(used)
    title = live.state.accounts.get(key.account, {}).get("description", "")
    note = _dates(found.allocation, question.at) if found and not found.period else ""
    return AccountUsage(key.cluster, key.account, title * (title != key.account), period, tres, unknown, note, charges)


def _dates(allocation: Allocation, at: datetime) -> str:
    if allocation.start and at < allocation.start:
        return f"its allocation starts on {allocation.first}"
    return f"its allocation ended on {allocation.last}"
