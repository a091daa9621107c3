"""The one ledger: grants and use in, a balance out. It knows nothing of Slurm, clusters, members or prices.

Use is charged to the grant, of those in force then, that ends first. What none of them covers is an overdraft. That
stays with the period in which it arose, and is never taken from a grant that starts later.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from math import floor, inf
from typing import NamedTuple

from sacctsync.config.grant import Grant, Period
from sacctsync.model.money import MONEY

Use = Callable[[str, datetime, datetime], float]  # of a TRES between two times, in the unit of the grants
# Whether the account was there in a period of the calendar, which has periods from before any account was made.
WasThere = Callable[[Period], bool]


class Lot(NamedTuple):
    """One period of one grant."""

    turn: tuple[float, ...]  # the lot that sorts first is charged first
    position: int  # of its grant
    period: Period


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
    left: float  # granted + carried - used, but an overdraft counts only while nothing else is left
    overdraft: float = 0
    entries: tuple[Entry, ...] = ()  # in the order in which they are charged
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
        return self.used if self.left < 0 else self.used - self.overdraft

    @property
    def percent(self) -> float:
        """How much of the total is used. It is at least 100 once nothing is left."""
        if not self.total:
            return 100
        percent = 100 * self.counted / self.total
        return max(percent, 100) if self.is_used_up else percent


@dataclass
class _Page:
    """A lot's figures while use is charged to it."""

    granted: float
    carried: float
    covered: float = 0
    overdraft: float = 0

    @property
    def room(self) -> float:
        return max(0, self.granted + self.carried - self.covered)


class Ledger:
    """For the balance of one period, as it stands just before `until`."""

    def __init__(
        self, grants: Sequence[Grant], period: Period, until: datetime, was_there: WasThere = lambda _: True
    ) -> None:
        self._grants, self._period, self._until, self._was_there = grants, period, until, was_there
        self._carriers: dict[Lot, Lot] = {}  # each lot that is carried into, with the one before it
        self._lots = sorted(self._lots_that_matter())
        bounds = {bound for lot in self._lots for bound in lot.period if bound and bound < until}
        self.bounds = sorted({*bounds, period.start})  # use must be known from the first, and is cut at each

    def _overlapping(self, since: datetime, until: datetime) -> list[Lot]:
        return [
            Lot(grant.turn(period), position, period)
            for position, grant in enumerate(self._grants)
            for period in grant.dates.periods(since, until)
        ]

    def _lots_that_matter(self) -> set[Lot]:
        """Those of the period, those that carry into them, and those that were charged before any of these."""
        found: set[Lot] = set()
        whole: set[Lot] = set()
        waiting = self._overlapping(self._period.start, self._until)
        while waiting:
            lot = waiting.pop()
            if lot in whole:
                continue
            whole.add(lot)
            # Nothing is carried twice, so what was carried into the carrier does not matter for this lot.
            for it in filter(None, (lot, self._note_carrier(lot))):
                found.add(it)
                if len(self._grants) > 1:
                    end = min(it.period.end or self._until, self._until)
                    waiting += [other for other in self._overlapping(it.period.start, end) if other < it]
        return found

    def _note_carrier(self, lot: Lot) -> Lot | None:
        grant = self._grants[lot.position]
        previous = grant.dates.before(lot.period) if grant.carry_over else None
        if not previous or not (grant.dates.first or self._was_there(previous)):
            return None
        self._carriers[lot] = Lot(grant.turn(previous), lot.position, previous)
        return self._carriers[lot]

    def amounts(self, tres: str, use: Use) -> Amounts:
        lots = [lot for lot in self._lots if tres in self._grants[lot.position].amounts]
        # While a TRES is unlimited, its use costs no other grant anything.
        lots.sort(key=lambda lot: self._grants[lot.position].amounts[tres] != inf)
        pages: dict[Lot, _Page] = {}
        earlier: dict[Lot, _Page] = {}  # as they stood at the period's start
        used = overdraft = 0.0
        for start, end in pairwise([*self.bounds, self._until]):
            if start == self._period.start:
                earlier = {lot: _Page(**vars(page)) for lot, page in pages.items()}
            pages |= {lot: self._opened(lot, tres, pages) for lot in lots if lot.period.start == start}
            if not pages:  # the TRES is not granted yet
                continue
            amount = use(tres, start, end)
            uncovered = _charge(amount, [pages[lot] for lot in lots if lot.period.holds(start)])
            if start >= self._period.start:
                used, overdraft = used + amount, overdraft + uncovered
        shown = {lot: pages[lot] for lot in lots if not lot.period.end or lot.period.end > self._period.start}
        return self._summed(shown, earlier, used, overdraft)

    def _opened(self, lot: Lot, tres: str, pages: dict[Lot, _Page]) -> _Page:
        grant = self._grants[lot.position]
        granted = grant.granted(tres, lot.period)
        carried: float = 0
        if lot in self._carriers and granted != inf:
            before = pages[self._carriers[lot]]
            carried = max(0, min(before.granted - before.covered, before.granted * grant.carry_over / 100))
        return _Page(granted, floor(carried) if tres == MONEY else carried)

    def _summed(self, pages: dict[Lot, _Page], earlier: dict[Lot, _Page], used: float, overdraft: float) -> Amounts:
        rooms = {lot: page.room for lot, page in pages.items() if not lot.period.end or lot.period.end >= self._until}
        is_overdrawn = overdraft > 0 and not any(rooms.values())
        granted: float = 0
        carried: float = 0
        entries = []
        for lot, page in pages.items():
            before = earlier.get(lot, _Page(0, 0))
            if lot in earlier:
                carried += before.room if lot in rooms else page.covered - before.covered
            elif lot in rooms:
                granted, carried = granted + page.granted, carried + page.carried
            else:
                granted += page.covered
            left = before.overdraft - page.overdraft if is_overdrawn else rooms.get(lot, 0)
            grant, charged = self._grants[lot.position], page.covered + page.overdraft
            entries.append(Entry(grant, lot.period, page.granted, page.carried, charged, left))
        left = -overdraft if is_overdrawn else sum(rooms.values())
        return Amounts(granted, carried, used, left, overdraft, tuple(entries))


def _charge(amount: float, pages: Sequence[_Page]) -> float:
    """Returns what they cannot cover."""
    for page in pages:
        if amount < page.room:
            page.covered += amount
            return 0
        amount -= page.room
        page.covered = page.granted + page.carried
    if pages:
        pages[0].overdraft += amount
    return amount
