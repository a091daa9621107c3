"""What `sacctsync usage` tells of one account, whatever the format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from sacctsync.allocations.above import LimitAbove
from sacctsync.allocations.balance import Balance
from sacctsync.allocations.ledger import Amounts
from sacctsync.allocations.meter import Meter
from sacctsync.allocations.running import Enforced
from sacctsync.config.grant import Extra, Period

Parts = Mapping[str, Mapping[str, float]]  # minutes, by the name of a user or an account and then by TRES


class Use(NamedTuple):
    """The figures of one TRES, in TRES-minutes; or of money, in cents."""

    used: float | None  # None if it is unknown
    granted: float | None = None  # None without an allocation
    amounts: Amounts | None = None  # if there are both
    # These two are told only of the present period, and are `inf` while a job without a time limit runs.
    held: float | None = None  # what running jobs may still use
    overdraft: float | None = None  # how far below zero that can take the balance


@dataclass(frozen=True)
class AccountUsage:
    cluster: str
    account: str
    title: str
    period: Period
    tres: Mapping[str, Use]
    unknown: str  # why the use cannot be told
    note: str  # why the account's allocation has no period at this time
    meter: Meter = field(repr=False)
    extras: Sequence[Extra] = ()  # of this period
    enforced: Enforced | None = None  # None without an allocation in force, or without a controller to ask
    limits_above: Sequence[LimitAbove] = ()
    currency: str = ""  # of its money
    member_balances: Mapping[str, Balance] = field(default_factory=dict)  # of those who have an allocation, by user

    @cached_property
    def users(self) -> Parts:
        """Each member's use, with what they used in sub-accounts. Under PrivateData, only the reader's own."""
        if any(replace(it.usage, hidden="").why_unknown(*self.period) for it in self.meter.charges.values()):
            return {}
        parts = self._parts({tres: self.meter.by_user(tres, *self.period) for tres in self.tres})
        return {**parts, **{user: dict.fromkeys(self.tres, 0) for user in self.member_balances if user not in parts}}

    @cached_property
    def sub_accounts(self) -> Parts:
        if self.unknown:
            return {}
        below = self.meter.below().items()
        return self._parts({tres: {name: it.used(tres, *self.period) for name, it in below} for tres in self.tres})

    def _parts(self, minutes: Mapping[str, Mapping[str, float]]) -> Parts:
        """Turns use by TRES and name into the parts of those that have used anything, the largest first."""
        names = {name for by_name in minutes.values() for name, amount in by_name.items() if amount}
        parts = {name: {tres: minutes[tres].get(name, 0) for tres in self.tres} for name in names}
        largest_first = sorted(names, key=lambda name: ([-amount for amount in parts[name].values()], name))
        return {name: parts[name] for name in largest_first}

    def is_limited_above(self, tres: str) -> bool:
        """If so, the account's own balance does not tell whether its hours last."""
        return any(limit.may_cut_short(tres) for limit in self.limits_above)

    def curve(self, tres: str) -> list[tuple[float, float]]:
        """Seconds since 1970 and the minutes used by then, from the period's start to its end or the reading."""
        start, read_at = self.period.start, self.meter.read_at
        if self.unknown or not read_at or start >= read_at:
            return []
        end = min(self.period.end or read_at, read_at)
        edges = self.meter.charges[self.cluster].usage.edges
        day_starts = [edge for edge in edges if start.timestamp() < edge < end.timestamp()]
        points = [(start.timestamp(), 0.0)]
        if day_starts:
            # The period may begin in the middle of its first day.
            used = self.meter.used(tres, start, datetime.fromtimestamp(day_starts[0], start.tzinfo))
            by_day = self.meter.by_day(tres)
            for day in day_starts:
                points.append((day, used))
                used += by_day.get(day, 0)
        return [*points, (end.timestamp(), self.tres[tres].used or 0)]
