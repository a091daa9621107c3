"""An account that moves takes its usage along, from its old ancestors to its new ones."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from sacctsync.model.state import Key, State

T = TypeVar("T")


def moving_loads(before: State, counts: Mapping[Key, Mapping[T, int]]) -> dict[Key, Counter[T]]:
    """What each account that moves takes along: its count, less that of the accounts below that move by themselves."""
    loads = {key: Counter(count) for key, count in counts.items()}
    for key, count in counts.items():
        if above := next((link for link in before.lineage(key) if link != key and link in loads), None):
            loads[above].subtract(count)
    return loads
