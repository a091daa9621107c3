"""Answers the question of `sacctsync usage`: which accounts are shown, and with which figures."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple

from sacctsync.allocations import words
from sacctsync.allocations.above import LimitAbove, limits_above
from sacctsync.allocations.account_usage import AccountUsage, Use
from sacctsync.allocations.balance import Balance, Books, bounds_of
from sacctsync.allocations.posted import PostedBalance
from sacctsync.allocations.running import Enforced, Held, how_enforced, possible_overdraft
from sacctsync.config.allocation import Allocation
from sacctsync.config.dates import When
from sacctsync.config.grant import Period
from sacctsync.errors import SyncError
from sacctsync.model.job_usage import Charges
from sacctsync.model.live import Live
from sacctsync.model.money import MONEY
from sacctsync.model.names import ROOT, nearest, some
from sacctsync.model.state import Key

GPU = "gres/gpu"


class Question(NamedTuple):
    at: datetime
    zone: tzinfo | None  # None for the host's
    span: Period | None = None  # in place of the periods that hold `at`
    accounts: Sequence[str] = ()
    tres: Sequence[str] = ()  # beside those that are shown anyway
    member: str = ""  # without `accounts`, only this user's are wanted
    raw: bool = False  # unweighted hours, which no balance counts
    by: Sequence[str] = ()  # the keys of a flat table
    depth: int | None = None  # the level of the tree up to which its accounts are rolled
    with_summary: bool = False
    with_credit: bool = False  # at both ends of the span

    @property
    def month(self) -> Period:
        """The period of an account without an allocation."""
        first_day = self.at.astimezone(self.zone).date().replace(day=1)
        next_month = (first_day + timedelta(days=31)).replace(day=1)
        return Period(When(first_day).start(self.zone), When(next_month).start(self.zone))

    @property
    def cuts_days(self) -> bool:
        """A span such as "the last 7 days" starts anew each time, and would cut the cache's days ever finer."""
        return any(bound and bound.astimezone(self.zone).time() != time() for bound in self.span or ())

    def bounds(self, allocations: Iterable[Allocation], now: datetime) -> set[datetime]:
        """The times between which use must be known."""
        bounds = {bound for bound in self.span or self.month if bound}
        ends = {min(bound or now, now) - datetime.resolution for bound in self.span or ()}
        for allocation in allocations:
            if not self.span:
                bounds |= bounds_of(allocation, self.at, now)
            if self.with_summary:
                bounds |= bounds_of(allocation, now)
            if self.with_credit and MONEY in allocation.tres:
                bounds.update(*(bounds_of(allocation, end) for end in ends))
        return bounds


class UsageReport(NamedTuple):
    time: datetime
    zone: tzinfo | None
    accounts: Sequence[AccountUsage]
    is_detailed: bool  # whether the accounts were named
    warnings: Sequence[str]
    errors: Sequence[str]  # why some use is unknown
    balances: Sequence[PostedBalance] = ()  # as Slurm tells them, where there are no files
    is_raw: bool = False


def usage_report(question: Question, books: Books, live: Live) -> UsageReport:
    clusters = [_Cluster(name, question, books, live) for name in live.clusters]
    shown: list[AccountUsage] = []
    warnings: list[str] = []
    unknown: dict[str, list[str]] = defaultdict(list)  # accounts, by the cause
    for cluster in clusters:
        for name in cluster.candidates():
            entry = cluster.usage_of(name)
            has_used_anything = any(use.used for use in entry.tres.values())
            if cluster.asked_for or name in cluster.allocations or entry.member_balances or has_used_anything:
                shown.append(entry)
            if entry.unknown:
                unknown[entry.unknown].append(name)
        since = min((entry.period.start for entry in shown), default=live.time)
        warnings += usage_warnings(cluster.name, books.charges(cluster.name), cluster.asked_for, since, question.zone)
    errors = [f"the use of {some('account', names)} is unknown: {cause}" for cause, names in unknown.items()]
    return UsageReport(live.time, question.zone, shown, bool(question.accounts), warnings, errors, is_raw=question.raw)


def usage_warnings(
    cluster: str, charges: Charges, accounts: Sequence[str], since: datetime, zone: tzinfo | None
) -> Iterator[str]:
    """About the use of these accounts and of all below them; with none, about all use."""
    usage, start = charges.usage, since.timestamp()
    concerned = {below for name in accounts for below in charges.subtree(name)} or usage.sums.keys()
    if runaways := [job for job in usage.runaways if job.account in concerned or not accounts]:
        yield words.not_counted(cluster, runaways)
    for name, qos in usage.history.qos_by_name.items():
        if qos.guessed_until <= start:
            continue
        used_days = (sums.days for account in concerned for sums in usage.sums.get(account, ()) if sums.qos == name)
        if any(start <= day < qos.guessed_until for days in used_days for day in days):
            yield words.guessed_factor(name, datetime.fromtimestamp(qos.guessed_until, zone))


def _accounts_on(cluster: str, books: Books) -> set[str]:
    charges = books.charges(cluster)
    allocated = (key.account for key in books.allocations if key.cluster == cluster)
    return {ROOT, *charges.parents, *charges.usage.sums, *allocated}


def refuse_unknown_names(question: Question, books: Books, live: Live) -> None:
    for tres in question.tres:
        if tres not in live.tres:
            raise SyncError(f"Slurm does not track {tres!r}{nearest(tres, live.tres)}")
    known = {name for cluster in live.clusters for name in _accounts_on(cluster, books)}
    known.update(key.account for key in live.state.associations if key.cluster in live.clusters)
    for name in question.accounts:
        if name not in known:
            raise SyncError(f"there is no account {name!r} on {', '.join(live.clusters)}{nearest(name, known)}")


class _Cluster:
    """One cluster's part of the report. What its accounts share is worked out once."""

    def __init__(self, name: str, question: Question, books: Books, live: Live) -> None:
        self.name, self._question, self._live = name, question, live
        here = {key: allocation for key, allocation in books.allocations.items() if key.cluster == name}
        self._books = books
        self._enforced = how_enforced(here, live)
        self._held = Held(live)
        self._balances: dict[str, Balance] = {}
        self._members = self._member_balances()
        self.allocations = {key.account: allocation for key, allocation in here.items()}
        own = self._accounts_of(question.member)  # PrivateData can hide even these from the tree
        self.accounts = _accounts_on(name, books) | own
        self.asked_for = list(question.accounts) or sorted(own)  # none means all

    def candidates(self) -> list[str]:
        """The accounts to look at, in the order in which they are shown."""
        if self.asked_for:
            return [name for name in self.asked_for if name in self.accounts]
        return sorted(self.accounts)

    def _accounts_of(self, user: str) -> set[str]:
        """The user's accounts, those that they coordinate, and those above whose allocations they draw on."""
        if not user:
            return set()
        state = self._live.state
        own = {key.account for key in state.associations if key.user == user and key.cluster == self.name}
        for account, coordinators in state.coordinators.items():
            if user in coordinators and Key(self.name, account) in state.associations:
                own.add(account)
        return own | {above for account in own for above in self._allocated_ancestors(account)}

    def _allocated_ancestors(self, account: str) -> list[str]:
        """The accounts above it that have an allocation, the nearest first."""
        _, *ancestors = self._live.state.lineage(Key(self.name, account))
        return [key.account for key in ancestors if key.account in self.allocations]

    def usage_of(self, account: str) -> AccountUsage:
        meter, own = self._books.meter(Key(self.name, account)), self._balance(account)
        if not own:  # a span's use is told for each cluster by itself
            meter = meter._replace(charges={self.name: meter.charges[self.name]})
        period = self._question.span or self._question.month
        if self._question.raw:
            meter, period, own = meter.unweighted(), (own and own.period) or period, None
        extras, note, enforced = [], "", None
        if own and own.period:
            period, extras = own.period, own.allocation.extras_in(own.period)
            if self._is_present(own):
                enforced = self._enforced.get(Key(self.name, account))
        elif own:
            note = f"its allocation {words.outside_its_dates(own.allocation, self._question.at)}"
        unknown = meter.why_unknown(*period)
        if own and not unknown:
            unknown = own.unknown

        by_tres = {}
        for tres in self._shown_tres(account):
            if own and own.period and tres in own.granted:
                by_tres[tres] = self._granted_use(account, tres, own, enforced)
            elif unknown:
                by_tres[tres] = Use(None)
            else:
                by_tres[tres] = Use(meter.used(tres, *period))
        # GPU hours are shown unasked only where there are any.
        is_plain = account not in self.allocations and account not in self._members
        if is_plain and GPU not in self._question.tres and not by_tres[GPU].used:
            del by_tres[GPU]

        above = self._limits_above(account, own) if period.holds(self._live.time) else []
        title = self._title(account)
        currency = self._books.currency if MONEY in by_tres else ""
        entry = AccountUsage(
            self.name, account, title, period, by_tres, unknown, note, meter, extras, enforced, above, currency
        )
        return replace(entry, member_balances=self._members.get(account, {}))

    def _member_balances(self) -> dict[str, dict[str, Balance]]:
        """By account and user. Those that PrivateData hides from the reader are left out."""
        found: dict[str, dict[str, Balance]] = defaultdict(dict)
        if self._question.span or self._question.raw:
            return found
        for key, balance in self._books.member_balances(self._question.at).items():
            is_hidden = balance.unknown and self._question.member not in ("", key.user)
            if key.cluster == self.name and not is_hidden:
                found[key.account][key.user] = balance
        return found

    def _balance(self, account: str) -> Balance | None:
        """None without an allocation, and for a span, since what was granted belongs to a period."""
        if account not in self.allocations or self._question.span:
            return None
        if account not in self._balances:
            self._balances[account] = self._books.balance(Key(self.name, account), self._question.at)
        return self._balances[account]

    def _is_present(self, found: Balance) -> bool:
        """Whether it is the balance that binds jobs now, and not that of another period."""
        return found.period == found.allocation.period(self._live.time)

    def _shown_tres(self, account: str) -> list[str]:
        usual = self.allocations[account].tres if account in self.allocations else ("cpu", GPU)
        of_members = (tres for it in self._members.get(account, {}).values() for tres in it.allocation.tres)
        shown = dict.fromkeys([*usual, *of_members, *self._question.tres])
        if self._question.raw:  # what a job costs is always weighted
            return [tres for tres in shown if tres != MONEY] or ["cpu"]
        return list(shown)

    def _title(self, account: str) -> str:
        description: str = self._live.state.accounts.get(account, {}).get("description", "")
        return "" if description == account else description

    def _granted_use(self, account: str, tres: str, own: Balance, enforced: Enforced | None) -> Use:
        amounts = own.tres.get(tres)
        if not amounts:
            return Use(None, own.granted[tres])
        granted = amounts.granted
        if not enforced or self.name not in self._live.controllers:
            return Use(amounts.used, granted, amounts)
        held = self._held.of(self._books.meter(Key(self.name, account)), tres)
        if enforced.by == "nothing":
            return Use(amounts.used, granted, amounts, held)
        overdraft = possible_overdraft(amounts, held, by_limit=enforced.of(tres).by == "limit")
        return Use(amounts.used, granted, amounts, held, overdraft)

    def _limits_above(self, account: str, own: Balance | None) -> list[LimitAbove]:
        ancestors = {}
        for name in self._allocated_ancestors(account):
            found = self._balance(name)
            if found and self._is_present(found):
                ancestors[name] = found
        return limits_above(own.tres if own else {}, ancestors, self._live.time)
