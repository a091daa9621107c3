"""What was read for one question about use, and the reports that can be made of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sacctsync.allocations.balance import Books
from sacctsync.allocations.breakdown import Breakdown, breakdown
from sacctsync.allocations.posted import PostedBalance
from sacctsync.allocations.report import Question, UsageReport, refuse_unknown_names, usage_report, usage_warnings
from sacctsync.allocations.statement import Statement, statement
from sacctsync.allocations.summary import Summary, summary
from sacctsync.config.site import Site
from sacctsync.errors import SyncError
from sacctsync.model.live import Live


@dataclass(frozen=True)
class Reading:
    question: Question
    site: Site | None
    books: Books
    live: Live
    balances: Sequence[PostedBalance] = ()  # as Slurm tells them, where there are no files

    def __post_init__(self) -> None:
        refuse_unknown_names(self.question, self.books, self.live)

    def report(self) -> UsageReport:
        report = usage_report(self.question, self.books, self.live)
        missing = [f"the allocations of {generator} are not shown: {cause}" for generator, cause in self._failures]
        return report._replace(errors=[*report.errors, *missing], balances=self.balances)

    def summary(self, report: UsageReport) -> Summary | None:
        if len({entry.account for entry in report.accounts}) < 2:
            return None
        question = self.question
        if question.member:  # the page holds only their own accounts
            question = question._replace(accounts=[entry.account for entry in report.accounts])
        return summary(question, [entry.period for entry in report.accounts], self.books, self.live)

    def breakdown(self) -> tuple[Breakdown, list[str]]:
        question = self.question
        if question.member and not question.accounts:
            question = question._replace(accounts=sorted(accounts_of(self.live, question.member)))
        found = breakdown(question, self.books, self.live)
        return found, [*self._warnings(question.accounts, found.period.start), *found.warnings]

    def statement(self) -> tuple[Statement, list[str]]:
        if not self.site:
            raise SyncError("a statement needs the files with the prices; name them with -c")
        for generator, cause in self._failures:
            raise SyncError(f"there is no statement, because the accounts of {generator} are unknown: {cause}")
        found = statement(self.question, self.site, self.books, self.live)
        return found, self._warnings([customer.account for customer in found.customers], found.since)

    @property
    def _failures(self) -> list[tuple[str, str]]:
        """The `for_each` entries whose source could not be read, and why."""
        failures = self.site.generated.failures if self.site else {}
        return [(str(generator), cause) for generator, cause in failures.items()]

    def _warnings(self, accounts: Sequence[str], since: datetime) -> list[str]:
        return [
            warning
            for cluster in self.live.clusters
            for warning in usage_warnings(cluster, self.books.charges(cluster), accounts, since, self.question.zone)
        ]


def accounts_of(live: Live, user: str) -> set[str]:
    """Their own and those that they coordinate, or all for someone from whom Slurm hides nothing."""
    own = {key.account for key in live.state.associations if key.user == user}  # an account's own row has no user
    return own | {account for account, users in live.state.coordinators.items() if user in users}
