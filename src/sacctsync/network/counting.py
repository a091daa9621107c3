"""Network traffic by account, added up from the samples of job profiles."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

Span = tuple[int, int]  # Unix seconds


class Amounts(NamedTuple):
    packets_in: float = 0
    packets_out: float = 0
    mib_in: float = 0
    mib_out: float = 0

    def plus(self, other: "Amounts", part: float = 1) -> "Amounts":
        return Amounts(*(mine + theirs * part for mine, theirs in zip(self, other, strict=True)))


class Series(NamedTuple):
    """What one step of a job saw on one node. Each sample has its time, and the amounts since the one before."""

    node: str
    samples: Sequence[tuple[int, Amounts]]
    corrected: bool = False


@dataclass
class AccountTraffic:
    jobs: int = 0
    profiled_jobs: int = 0
    amounts: Amounts = field(default_factory=Amounts)
    _counted: dict[str, list[Span]] = field(default_factory=dict)  # by node; disjoint

    def add_profile(self, profile: Iterable[Series], since: int) -> None:
        """Steps and jobs that share a node read the same counters, so each second of a node is counted once."""
        self.profiled_jobs += 1
        for node, samples, _ in sorted(profile, key=lambda series: (series.samples[0][0], -series.samples[-1][0])):
            first, last = samples[0][0], samples[-1][0]
            counted = self._counted.get(node, [])
            overlaps = [(start, end) for start, end in counted if start <= last and first <= end]
            excluded = [(0, since), *((max(start, since), end) for start, end in overlaps if end > since)]
            previous = first
            for time, amounts in samples:
                self.amounts = self.amounts.plus(amounts, _part_outside((previous, time), excluded))
                previous = time
            ends = [first, last, *(time for span in overlaps for time in span)]
            self._counted[node] = [*(span for span in counted if span not in overlaps), (min(ends), max(ends))]


def _part_outside(span: Span, others: Sequence[Span]) -> float:
    start, end = span
    if start == end:
        return 0 if any(low <= start < high for low, high in others) else 1
    return 1 - sum(max(0, min(end, high) - max(start, low)) for low, high in others) / (end - start)


@dataclass
class Traffic:
    since: datetime
    accounts: dict[tuple[str, str], AccountTraffic] = field(default_factory=lambda: defaultdict(AccountTraffic))
    running_jobs: int = 0  # left out, since their profiles are still being written
    corrections: set[str] = field(default_factory=set)  # why the numbers differ from sh5util's
    unreadable: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
