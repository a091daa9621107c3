"""What balances need to know of the past beside the job records: earlier usage factors, and when accounts began."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Literal, NamedTuple

DEFAULT_FACTOR = 1.0
BUILT_IN_QOS = "normal"  # made with the database, so the log has no row that adds it


class FactorChange(NamedTuple):
    """From this time on, a QOS had this usage factor."""

    time: int  # seconds since 1970
    factor: float
    source: Literal["added", "modified", "seen"]  # the first two are rows of the log; "seen" is a run's own reading
    row: int = 0  # its number in the log


class QosHistory(NamedTuple):
    name: str
    changes: tuple[FactorChange, ...]  # oldest first, and at least one

    @property
    def first_factor(self) -> float:
        """Before the first change. The log has no old values, so before a modification it is taken as the default."""
        first = self.changes[0]
        return DEFAULT_FACTOR if first.source == "modified" else first.factor

    @property
    def guessed_until(self) -> int:
        """The time before which the factor is only assumed, or 0."""
        first = self.changes[0]
        if first.source == "modified" and self.name != BUILT_IN_QOS:
            return first.time
        return 0

    def spans(self) -> Iterator[tuple[float, float, float]]:
        """All of time, as the start, the end and the factor of each span in which the factor stayed the same."""
        start, factor = -inf, self.first_factor
        for change in self.changes:
            if change.factor != factor:
                yield start, change.time, factor
                start, factor = change.time, change.factor
        yield start, inf, factor


@dataclass(frozen=True)
class UsageHistory:
    qos: Mapping[str, QosHistory] = field(default_factory=dict)  # by id, as in job records; with the deleted ones
    accounts_added: Mapping[str, int] = field(default_factory=dict)  # when, in seconds since 1970

    @property
    def factor_changes(self) -> Sequence[int]:
        """The times at which any factor changed."""
        return [int(end) for qos in self.qos.values() for _, end, _ in qos.spans() if end != inf]

    @cached_property
    def qos_by_name(self) -> Mapping[str, QosHistory]:
        return {self.qos_name(qos_id): qos for qos_id, qos in self.qos.items()}

    def qos_name(self, qos_id: str) -> str:
        """A deleted QOS whose name was given to a new one is told apart by its id, as in "urgent#7"."""
        if qos_id not in self.qos:
            return ""
        name = self.qos[qos_id].name
        return name if self._newest_ids[name] == qos_id else f"{name}#{qos_id}"

    @cached_property
    def _newest_ids(self) -> Mapping[str, str]:
        return {self.qos[qos_id].name: qos_id for qos_id in sorted(self.qos, key=int)}
