"""What the files leave to coordinators."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field

from sacctsync.model.state import Key


@dataclass(frozen=True)
class Delegation:
    accounts: frozenset[Key] = frozenset()  # the wanted ones that are delegated, also through an ancestor
    declared: frozenset[Key] = frozenset()  # the other wanted associations that stand directly in one of those
    # The associations that did not come from the files, each with the nearest account above it that did.
    made: Mapping[Key, Key] = field(default_factory=dict)
    leaving: frozenset[Key] = frozenset()  # coordinators' associations of members whom the files no longer give
    free_values: frozenset[Key] = frozenset()  # wanted associations whose undeclared values are coordinators'

    def keeps(self, key: Key, staying: Set[Key]) -> bool:
        """What coordinators made lasts as long as its account. `staying` are undeclared ones that stay for now."""
        return key in self.made and (self.made[key] in self.accounts or self.made[key] in staying)

    def leaves_values_of(self, key: Key) -> bool:
        return key in self.free_values or key in self.made
