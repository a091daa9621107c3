"""What a dean wants to know of many accounts: the totals, the months, the departments, and who runs out soon."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sacctsync.allocations.balance import Books
from sacctsync.allocations.breakdown import Breakdown, breakdown, row_accounts
from sacctsync.allocations.costs import month_start, month_starts
from sacctsync.allocations.ledger import Amounts
from sacctsync.allocations.report import Question
from sacctsync.config.grant import Period
from sacctsync.model.live import Live
from sacctsync.model.state import Key

SOON = timedelta(days=60)
_ELEVEN_MONTHS = timedelta(days=330)  # back from the first of a month, it ends in the eleventh before
_DEEPEST = 8


class Shortage(NamedTuple):
    key: Key
    tres: str
    amounts: Amounts
    currency: str


class Summary(NamedTuple):
    months: Mapping[datetime, Mapping[str, float] | None]  # TRES-minutes by the start of each; None if unknown
    departments: Breakdown
    accounts: int  # that have run jobs
    users: int
    shortages: Sequence[Shortage]  # as of now, the most urgent first
    unknown_balances: Sequence[str]  # the accounts that may be short too
    has_allocations: bool  # without the files, none is known


def summary(question: Question, periods: Sequence[Period], books: Books, live: Live) -> Summary:
    """Of the accounts that the question names, or of all. Without a span, from the earliest of `periods` on."""
    span = question.span or _usual_span(question, periods, books, live)
    question = question._replace(span=span)
    by_month = breakdown(question._replace(by=("month",)), books, live)
    unknown = {month_start(it.period.start, question.zone) for it in by_month.unknown}
    months: dict[datetime, Mapping[str, float] | None] = {}
    for start in month_starts(span.start, min(span.end or live.time, live.time), question.zone):
        used = by_month.rows.get((f"{start.astimezone(question.zone):%Y-%m}",), {})
        months[start] = None if start in unknown else used

    members = breakdown(question._replace(by=("account", "user")), books, live).rows
    depth = _depth_of_departments(question, books, live)
    departments = breakdown(question._replace(by=("account",), depth=depth), books, live)
    accounts, users = (len({names[position] for names in members}) for position in (0, 1))
    shortages, unknown_balances = [], []
    for key in _allocated(question, books):
        balance = books.balance(key, live.time)
        if balance.unknown:
            unknown_balances.append(key.account)
        for tres, amounts in balance.tres.items():
            if amounts.is_used_up or (amounts.runs_out and amounts.runs_out < live.time + SOON):
                shortages.append(Shortage(key, tres, amounts, balance.allocation.currency))
    shortages.sort(key=lambda it: (it.amounts.runs_out or live.time, it.key))
    return Summary(months, departments, accounts, users, shortages, unknown_balances, bool(books.allocations))


def _usual_span(question: Question, periods: Sequence[Period], books: Books, live: Live) -> Period:
    """Up to twelve months, as far back as the periods reach and the use is known."""
    month = question.month
    a_year = month_start(month.start - _ELEVEN_MONTHS, question.zone)
    since = max(a_year, min(period.start for period in (month, *periods)))
    usages = [books.charges(cluster).usage for cluster in live.clusters]
    for start in (since, *month_starts(since, month.start, question.zone)):
        if start >= since and not any(usage.why_unknown(start, month.start) for usage in usages):
            return Period(start, month.end)
    return month


def _depth_of_departments(question: Question, books: Books, live: Live) -> int:
    """The first level with more than one account, since many sites have a single account below root."""
    for depth in range(1, _DEEPEST):
        names: set[str] = set()
        for cluster in live.clusters:
            rows = row_accounts(books.charges(cluster), question.accounts, depth, books.successors(cluster))
            names.update(rows.values())
        if len(names) > 1:
            return depth
    return 1


def _allocated(question: Question, books: Books) -> Iterator[Key]:
    """A pool stands once, under its first cluster."""
    pools = set()
    for key, allocation in books.allocations.items():
        if question.accounts and set(question.accounts).isdisjoint(books.charges(key.cluster).lineage(key.account)):
            continue
        if not allocation.pooled or key.account not in pools:
            yield key
        if allocation.pooled:
            pools.add(key.account)
