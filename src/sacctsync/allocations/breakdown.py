"""`usage --by`: use as one flat table. Each hour stands in one row, so the rows add up to the total."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, tzinfo
from itertools import pairwise
from typing import NamedTuple

from sacctsync.allocations.balance import Books
from sacctsync.allocations.costs import month_starts
from sacctsync.allocations.report import GPU, Question
from sacctsync.config.grant import Period
from sacctsync.model.job_usage import Charges
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT, some

KEYS = ("month", "cluster", "account", "user", "qos", "partition", "wckey")
Names = tuple[str | None, ...]  # None for a partition or a WCKey that 0.2.0 did not keep


class Unknown(NamedTuple):
    cluster: str
    period: Period
    cause: str


class Breakdown(NamedTuple):
    time: datetime
    zone: tzinfo | None
    period: Period
    keys: Sequence[str]
    tres: Sequence[str]
    rows: Mapping[Names, Mapping[str, float]]  # TRES-minutes, by the value of each key
    is_raw: bool
    unknown: Sequence[Unknown]  # what the rows lack

    @property
    def total(self) -> dict[str, float | None]:
        if self.unknown:
            return dict.fromkeys(self.tres)
        return {tres: sum(row[tres] for row in self.rows.values()) for tres in self.tres}

    @property
    def warnings(self) -> list[str]:
        if any(None in names for names in self.rows):
            return ["some use is not split by partition and WCKey, since all that is left of it are sums from 0.2.0"]
        return []

    @property
    def errors(self) -> list[str]:
        places: dict[tuple[str, str], list[str]] = defaultdict(list)
        for cluster, period, cause in self.unknown:
            places[cluster, cause].append(f"{period.start.astimezone(self.zone):%Y-%m}")
        errors = []
        for (cluster, cause), months in places.items():
            when = f" in {some('month', months)}" if "month" in self.keys else ""
            errors.append(f"the use on {cluster}{when} is unknown: {cause}")
        return errors


def breakdown(question: Question, books: Books, live: Live) -> Breakdown:
    period = question.span or question.month
    shown_tres = list(dict.fromkeys(["cpu", GPU, *question.tres]))
    seconds: dict[Names, dict[str, float]] = defaultdict(lambda: dict.fromkeys(shown_tres, 0))
    asked = [KEYS.index(key) for key in question.by]
    unknown = []
    for cluster in live.clusters:
        charges = books.charges(cluster)
        if question.raw:
            charges = charges.unweighted
        shown_as = row_accounts(charges, question.accounts, question.depth, books.successors(cluster))
        for span in _spans(period, live.time, question):
            if cause := _why_unknown(charges, question.accounts, span):
                unknown.append(Unknown(cluster, span, cause))
                continue
            month = f"{span.start.astimezone(question.zone):%Y-%m}"
            for tres in shown_tres:
                for account, sums, amount in charges.of_each(shown_as, tres, *span):
                    names = (month, cluster, shown_as[account], sums.user, sums.qos, sums.partition, sums.wckey)
                    seconds[tuple([names[at] for at in asked])][tres] += amount
    if GPU not in question.tres and not any(row[GPU] for row in seconds.values()):
        shown_tres.remove(GPU)
    in_order = sorted(seconds, key=lambda names: [(name is None, name) for name in names])
    rows = {names: {tres: seconds[names][tres] / 60 for tres in shown_tres} for names in in_order}
    return Breakdown(live.time, question.zone, period, question.by, shown_tres, rows, question.raw, unknown)


def _spans(period: Period, now: datetime, question: Question) -> Iterator[Period]:
    if "month" not in question.by:
        yield period
        return
    end = min(period.end or now, now)
    cuts = [start for start in month_starts(period.start, end, question.zone) if start > period.start]
    yield from (Period(*bounds) for bounds in pairwise([period.start, *cuts, end]))


def _why_unknown(charges: Charges, accounts: Sequence[str], span: Period) -> str:
    views = [charges.usage.of_account(name) for name in accounts] or [charges.usage]
    return next(filter(None, (usage.why_unknown(*span) for usage in views)), "")


def row_accounts(
    charges: Charges, named: Sequence[str], depth: int | None, successors: Mapping[str, str]
) -> dict[str, str]:
    """Each account with any use, at or below the named ones if there are any, and the one in whose row it counts."""
    found = {}
    for account in charges.usage.sums:
        lineage = charges.lineage(account)
        if lineage[0] != ROOT:  # Slurm has forgotten where a deleted account stood
            lineage.insert(0, ROOT)
        top = next((level for level, name in enumerate(lineage) if name in named), None)
        if named and top is None:
            continue
        # A row above the named account would bear the name of far more use than it holds.
        level = len(lineage) if depth is None else max(depth, top or 0)
        name = lineage[: level + 1][-1]
        found[account] = name if name in named else successors.get(name, name)
    return found
