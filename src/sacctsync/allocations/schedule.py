"""Which periods of which grants a balance depends on, and in what order they are charged. No use decides that."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from sacctsync.config.grant import Dates, Period


class Timing(NamedTuple):
    """What counts here of a grant."""

    dates: Dates
    carries: bool
    lasts: bool
    is_unlimited: bool  # in any TRES, whose use it then takes out of turn


class Lot(NamedTuple):
    """One period of one grant."""

    turn: tuple[float, ...]  # the lot that sorts first is charged first
    position: int  # of its grant
    period: Period


class Span(NamedTuple):
    """A time in which no lot starts or ends. Lots are given by their numbers in the schedule."""

    start: datetime
    end: datetime
    opening: Sequence[int]
    in_force: Sequence[int]


class Schedule(NamedTuple):
    lots: Sequence[Lot]  # in their turn
    carriers: dict[int, int]  # each lot that is carried into, with the one before it
    spans: Sequence[Span]  # from the start of the earliest lot on


@lru_cache(maxsize=4096)  # thousands of accounts have the same dates
def schedule(timings: tuple[Timing, ...], period: Period, until: datetime, barren: frozenset[Lot]) -> Schedule:
    """For the balance of this period just before `until`. The `barren` lots carry nothing over."""
    found, carriers = _lots_that_matter(timings, period.start, until, barren)
    lots = sorted(found)
    numbers = {lot: number for number, lot in enumerate(lots)}
    bounds = {bound for lot in lots for bound in lot.period if bound and bound < until}
    spans = [
        Span(
            start,
            end,
            [number for lot, number in numbers.items() if lot.period.start == start],
            [number for lot, number in numbers.items() if lot.period.holds(start)],
        )
        for start, end in pairwise(sorted({*bounds, period.start, until}))
    ]
    return Schedule(lots, {numbers[lot]: numbers[carrier] for lot, carrier in carriers.items()}, spans)


def _lots_that_matter(
    timings: Sequence[Timing], since: datetime, until: datetime, barren: frozenset[Lot]
) -> tuple[set[Lot], dict[Lot, Lot]]:
    """Those of this span, those that carry into them, and those that were charged before any of these."""
    whole: set[Lot] = set()
    unlimited: set[Lot] = set()
    carriers = {}
    waiting = _overlapping(timings, since, until)
    while waiting:
        lot = waiting.pop()
        if lot in whole:
            continue
        whole.add(lot)
        if (carrier := _carrier(timings[lot.position], lot)) and carrier not in barren:
            carriers[lot] = carrier
        # Nothing is carried twice, so what was carried into the carrier does not matter for this lot.
        for it in filter(None, (lot, carriers.get(lot))):
            others = _overlapping(timings, it.period.start, min(it.period.end or until, until))
            waiting += [other for other in others if other < it]
            unlimited.update(other for other in others if timings[other.position].is_unlimited)
    return {*whole, *unlimited, *carriers.values()}, carriers


def _overlapping(timings: Sequence[Timing], since: datetime, until: datetime) -> list[Lot]:
    return [
        Lot(timing.dates.turn(period, lasts=timing.lasts), position, period)
        for position, timing in enumerate(timings)
        for period in timing.dates.periods(since, until)
    ]


def _carrier(timing: Timing, lot: Lot) -> Lot | None:
    if timing.carries and (previous := timing.dates.before(lot.period)):
        return Lot(timing.dates.turn(previous, lasts=timing.lasts), lot.position, previous)
    return None
