"""The record of the last apply. Marks in Slurm come first; this holds what they cannot."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from sacctsync.model.change import Subject
from sacctsync.model.state import Key, Values

# Oldest first. There are several while a run writes, since it may be cut off before or after any command.
Versions = tuple[Values, ...]


class Displaced(NamedTuple):
    """A default account that took no jobs, and the one that took its place."""

    account: str
    substitute: str


@dataclass(frozen=True)
class Applied:
    clusters: frozenset[str] = frozenset()  # those of which it knows
    values: Mapping[Subject, Versions] = field(default_factory=dict)  # what lines of the files have set
    rows: Mapping[Subject, Versions] = field(default_factory=dict)  # those with overlays, with their marks
    failure: str = ""  # why the record could not be read
    terms: Mapping[Key, Values] = field(default_factory=dict)  # each account's grants and prices
    displaced: Mapping[tuple[str, str], Displaced] = field(default_factory=dict)  # by cluster and user

    def on_the_way_to(self, intended: "Applied") -> "Applied":
        """What Slurm can have while a run is on its way from this record to the intended one."""
        values, rows = _both(self.values, intended.values), _both(self.rows, intended.rows)
        displaced = {**self.displaced, **intended.displaced}
        return Applied(self.clusters | intended.clusters, values, rows, terms=intended.terms, displaced=displaced)


def _both(old: Mapping[Subject, Versions], new: Mapping[Subject, Versions]) -> dict[Subject, Versions]:
    both = {**old, **new}
    for subject in old.keys() & new.keys():
        both[subject] = (*(version for version in old[subject] if version not in new[subject]), *new[subject])
    return both
