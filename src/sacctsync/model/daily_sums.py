"""Job records added up by day and payer. Unlike the rest of the model, these are changed in place."""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from math import isclose
from typing import NamedTuple

Day = tuple[int, int]  # its start and its end, in seconds since 1970. A period that starts at noon cuts one in two.


class Payer(NamedTuple):
    """The ids outlast a rename of the user or the QOS."""

    association_id: str
    qos_id: str
    user: str
    account: str
    partition: str | None = None  # both are None in what 0.2.0 added up
    wckey: str | None = None


class Series:
    """Arrays, since a million sums as Python's numbers would take ten times the memory."""

    __slots__ = ("days", "seconds")

    def __init__(self, days: "array[float]", seconds: "dict[str, array[float]]") -> None:
        self.days = days  # the start of each that has any use, in order
        self.seconds = seconds  # by TRES, one number for each of those days

    def add(self, day: float, tres: Mapping[str, float], seconds: float) -> None:
        days, columns = self.days, self.seconds
        at = bisect_left(days, day)
        if at == len(days) or days[at] != day:
            days.insert(at, day)
            for column in columns.values():
                column.insert(at, 0)
        for name, count in tres.items():
            if name not in columns:
                columns[name] = array("d", [0]) * len(days)
            columns[name][at] += count * seconds

    def on(self, day: float) -> dict[str, float]:
        at = bisect_left(self.days, day)
        if at == len(self.days) or self.days[at] != day:
            return {}
        return {name: column[at] for name, column in self.seconds.items() if column[at]}

    def drop(self, start: float, end: float) -> None:
        first, last = bisect_left(self.days, start), bisect_left(self.days, end)
        if first < last:
            for column in (self.days, *self.seconds.values()):
                del column[first:last]


class Unfinished(NamedTuple):
    """A job that had no end when a day was added up. What becomes of it can still change that day."""

    start: int
    counted: bool  # False for a runaway


@dataclass
class DailySums:
    days: set[Day] = field(default_factory=set)  # those that are final; `series` may hold others too
    series: dict[Payer, Series] = field(default_factory=dict)
    unfinished: dict[str, Unfinished] = field(default_factory=dict)  # by JobRecord.key
    parents: dict[str, str] = field(default_factory=dict)  # the last known, since Slurm forgets deleted accounts
    latest_end: int = 0  # of any job that was seen
    to_split: set[Day] = field(default_factory=set)  # the final days of 0.2.0 that have not been read again yet

    def of(self, payer: Payer) -> Series:
        if (series := self.series.get(payer)) is None:
            series = self.series[payer] = Series(array("d"), {})
        return series

    def drop(self, days: Collection[Day]) -> None:
        self.days.difference_update(days)
        self.to_split.difference_update(days)
        for run in unbroken_runs(days):
            for series in self.series.values():
                series.drop(run[0][0], run[-1][1])

    def split(self, again: "DailySums") -> None:
        """Takes over the parts of each unsplit sum, if a new reading still has them all. So no purge can lower it."""
        parts_of = defaultdict(list)
        for payer, series in again.series.items():
            parts_of[payer._replace(partition=None, wckey=None)].append((payer, series))
        for unsplit in parts_of.keys() & self.series.keys():
            whole = self.series[unsplit]
            for day in list(whole.days):
                parts = {payer: seconds for payer, series in parts_of[unsplit] if (seconds := series.on(day))}
                if _add_up(parts.values(), whole.on(day)):
                    whole.drop(day, day + 1)
                    for payer, seconds in parts.items():
                        self.of(payer).add(day, seconds, 1)


def _add_up(parts: Collection[Mapping[str, float]], whole: Mapping[str, float]) -> bool:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return total.keys() == whole.keys() and all(isclose(total[name], whole[name]) for name in whole)


def unbroken_runs(days: Collection[Day]) -> list[list[Day]]:
    runs: list[list[Day]] = []
    for day in sorted(days):
        if runs and runs[-1][-1][1] == day[0]:
            runs[-1].append(day)
        else:
            runs.append([day])
    return runs
