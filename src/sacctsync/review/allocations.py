"""What a reviewed allocation may do without a further review: move its limits as hours are used."""

from collections.abc import Mapping

from sacctsync.model.change import Qos, Subject
from sacctsync.model.state import Key


def allocation_name(key: Key) -> str:
    return f"allocation {key.cluster} {key.account}"


class AllocationReview:
    """The limits were other numbers at the review, so the allocations are compared in their place."""

    def __init__(self, then: Mapping[str, str], now: Mapping[str, str]) -> None:
        names = (name for name in {*then, *now} if name.startswith("allocation "))
        self._edited = {name for name in names if then.get(name) != now.get(name)}

    def is_reviewed(self, subject: Subject) -> bool:
        if isinstance(subject, Key):
            return allocation_name(subject) not in self._edited
        return isinstance(subject, Qos) and not self._edited
