"""The one ledger: grants and use in, a balance out. It knows nothing of Slurm, clusters, members or prices.

Use is charged to the grant, of those in force then, that ends first. What none of them covers is an overdraft. That
stays with the period in which it arose, and is never taken from a grant that starts later.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import floor, inf
from typing import NamedTuple

from sacctsync.allocations.schedule import Timing, schedule
from sacctsync.config.grant import Grant, Period
from sacctsync.model.money import MONEY

Use = Callable[[str, datetime, datetime], float]  # of a TRES between two times, in the unit of the grants
# Whether the account was there in a period of the calendar, which has periods from before any account was made.
WasThere = Callable[[Period], bool]


class Entry(NamedTuple):
    """What has become of one lot, since its own start."""

    grant: Grant
    period: Period
    granted: float  # with the extras; `inf` if it is unlimited
    carried: float
    used: float  # with the overdraft, if it was the first in turn
    left: float  # these add up to what the balance has left


class Amounts(NamedTuple):
    """The balance of one TRES in one period, in TRES-minutes or cents."""

    granted: float  # by the grants that start in the period. One that is over counts only with what was used of it.
    carried: float  # from the period before, and what older grants had left at the period's start
    used: float
    left: float  # granted + carried - charged use, but an overdraft counts only while nothing else is left
    overdraft: float = 0
    entries: tuple[Entry, ...] = ()  # in the order in which they are charged
    uncharged: float = 0  # of what was used, while only other TRES had a grant in force
    runs_out: datetime | None = None  # at the recent rate; None if it lasts the period, or is used up already

    @property
    def total(self) -> float:
        return self.granted + self.carried

    @property
    def is_used_up(self) -> bool:
        return self.left < 1  # Slurm counts whole minutes

    @property
    def counted(self) -> float:
        """The use that lowers what is left."""
        charged = self.used - self.uncharged
        return charged if self.left < 0 else charged - self.overdraft

    @property
    def percent(self) -> float:
        """How much of the total is used. It is at least 100 once nothing is left."""
        if not self.total:
            return 100
        percent = 100 * self.counted / self.total
        return max(percent, 100) if self.is_used_up else percent


@dataclass(slots=True)
class _Page:
    """A lot's figures while use is charged to it."""

    granted: float
    carried: float
    covered: float = 0
    overdraft: float = 0

    @property
    def room(self) -> float:
        return max(0, self.granted + self.carried - self.covered)


_UNOPENED = _Page(0, 0)


class Ledger:
    """For the balance of one period, as it stands just before `until`."""

    def __init__(
        self, grants: Sequence[Grant], period: Period, until: datetime, was_there: WasThere = lambda _: True
    ) -> None:
        self._grants, self._period, self._until = grants, period, until
        timings = tuple(Timing(it.dates, it.carry_over > 0, it.lasts, inf in it.amounts.values()) for it in grants)
        self._schedule = schedule(timings, period, until, frozenset())
        barren = []
        for number in self._schedule.carriers.values():
            lot = self._schedule.lots[number]
            if not (grants[lot.position].dates.first or was_there(lot.period)):
                barren.append(lot)
        if barren:
            self._schedule = schedule(timings, period, until, frozenset(barren))

    @property
    def bounds(self) -> list[datetime]:
        """Use must be known from the first of these on, and is cut at each."""
        return [span.start for span in self._schedule.spans]

    def amounts(self, tres: str, use: Use) -> Amounts:
        pages: dict[int, _Page] = {}  # by the lot's number
        earlier: dict[int, _Page] = {}  # as they stood at the period's start
        used = overdraft = uncharged = 0.0
        for start, end, opening, in_force in self._schedule.spans:
            if pages and start == self._period.start:
                earlier = {
                    number: _Page(it.granted, it.carried, it.covered, it.overdraft) for number, it in pages.items()
                }
            for number in opening:
                self._open(number, tres, pages)
            amount, payers = use(tres, start, end), [pages[number] for number in in_force if number in pages]
            uncovered = _charge(amount, payers)
            if start < self._period.start:
                continue
            used += amount
            if payers:
                overdraft += uncovered
            else:
                uncharged += amount
        return self._summed(pages, earlier, used, overdraft, uncharged)

    def _open(self, number: int, tres: str, pages: dict[int, _Page]) -> None:
        lot = self._schedule.lots[number]
        grant = self._grants[lot.position]
        if tres not in grant.amounts:
            return
        granted = grant.granted(tres, lot.period)
        carried: float = 0
        if number in self._schedule.carriers and granted != inf:
            before = pages[self._schedule.carriers[number]]
            carried = max(0, min(before.granted - before.covered, before.granted * grant.carry_over / 100))
        pages[number] = _Page(granted, floor(carried) if tres == MONEY else carried)

    def _summed(
        self, pages: dict[int, _Page], earlier: dict[int, _Page], used: float, overdraft: float, uncharged: float
    ) -> Amounts:
        rooms = {number: pages[number].room for number in self._schedule.spans[-1].in_force if number in pages}
        is_overdrawn = overdraft > 0 and not any(rooms.values())
        granted: float = 0
        carried: float = 0
        entries = []
        for number, page in sorted(pages.items()):
            _, position, period = self._schedule.lots[number]
            if period.end and period.end <= self._period.start:
                continue
            before = earlier.get(number, _UNOPENED)
            if number in earlier:
                carried += before.room if number in rooms else page.covered - before.covered
            elif number in rooms:
                granted, carried = granted + page.granted, carried + page.carried
            else:
                granted += page.covered
            left = before.overdraft - page.overdraft if is_overdrawn else rooms.get(number, 0)
            charged = page.covered + page.overdraft
            entries.append(Entry(self._grants[position], period, page.granted, page.carried, charged, left))
        left = -overdraft if is_overdrawn else sum(rooms.values())
        return Amounts(granted, carried, used, left, overdraft, tuple(entries), uncharged)


def _charge(amount: float, pages: Sequence[_Page]) -> float:
    """Returns what they cannot cover."""
    # While a TRES is unlimited, its use costs no other grant anything.
    for page in [page for page in pages if page.granted == inf] or pages:
        if amount < page.room:
            page.covered += amount
            return 0
        amount -= page.room
        page.covered = page.granted + page.carried
    if pages:
        pages[0].overdraft += amount
    return amount
