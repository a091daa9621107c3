"""The accounting database's contents. The wanted state and the live one share these types."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from sacctsync.model.names import ROOT

# Field name to value (see kinds.Value). A live record lacks what is not set. A wanted one holds the
# fields that the files own, with None for those that must not be set. Records are shared: never change one.
Values = Mapping[str, Any]
Records = Mapping[str, Values]  # the objects of one kind, by their key


T = TypeVar("T")


def once_per_record(function: Callable[..., T]) -> Callable[..., T]:
    """Remembers results by which objects the arguments are.

    Members with equal values share one record, so a large site has few. Their results are then shared too.
    """
    results: dict[tuple[int, ...], tuple[T, object]] = {}

    def remembered(*records: object) -> T:
        identity = (*map(id, records),)
        if (found := results.get(identity)) is None:
            found = results[identity] = function(*records), records  # kept, so that no other object gets their ids
        return found[0]

    return remembered


class Key(NamedTuple):
    """Names an association, in lower case. An account's own has no user."""

    cluster: str
    account: str
    user: str = ""
    partition: str = ""

    @property
    def kind(self) -> str:
        return "user" if self.user else "account"

    @property
    def of_account(self) -> "Key":
        return Key(self.cluster, self.account)

    @property
    def below_account(self) -> str:
        """The end of its path; see State.path."""
        return (self.user and f"0-{self.user}/") + (self.partition and f"{self.partition}/")

    def __str__(self) -> str:
        if not self.user:
            return f"account {self.account}"
        return f"user {self.user} in {self.account}" + (f" (partition {self.partition})" if self.partition else "")


@dataclass(frozen=True)
class State:
    # Own values, not inherited ones. An account's include "parent", except root's.
    associations: Mapping[Key, Values] = field(default_factory=dict)
    defaults: Mapping[tuple[str, str], str] = field(default_factory=dict)  # (cluster, user) to account
    accounts: Mapping[str, Values] = field(default_factory=dict)
    users: Mapping[str, Values] = field(default_factory=dict)
    # Account to users. Live, it includes the coordinators of ancestors: sacctmgr does not tell them apart.
    coordinators: Mapping[str, frozenset[str]] = field(default_factory=dict)
    qos: Mapping[str, Values] = field(default_factory=dict)
    misfiled: Mapping[Key, str] = field(default_factory=dict)  # associations whose Lineage is out of date
    spellings: Mapping[str, str] = field(default_factory=dict)  # of users, where that is not lower case
    others: Mapping[str, Records] = field(default_factory=dict)  # the kinds of object that have no field above

    def has(self, part: str) -> bool:
        """Whether a kind of object was read. An older snapshot lacks some."""
        return part in vars(self) or part in self.others

    def records(self, part: str) -> Records:
        records: Records = vars(self).get(part) or self.others.get(part, {})
        return records

    def with_parts(self, parts: Mapping[str, Mapping[Any, Any]]) -> "State":
        own = {name: part for name, part in parts.items() if name in vars(self)}
        others = {name: part for name, part in parts.items() if name not in own}
        return replace(self, **own, others={**self.others, **others})

    def parent(self, key: Key) -> Key | None:
        """The association that this one inherits from."""
        if key.user:
            return key.of_account
        return None if key.account == ROOT else Key(key.cluster, self.associations.get(key, {}).get("parent", ROOT))

    def lineage(self, key: Key) -> Iterator[Key]:
        """The association, then its ancestors up to root, or until a cycle closes."""
        seen = set()
        current: Key | None = key
        while current is not None and current not in seen:
            yield current
            seen.add(current)
            current = self.parent(current)

    def path(self, key: Key) -> str:
        """What Slurm's Lineage column should hold, such as /physics/quantum/0-alice/debug/."""
        accounts = [link.account for link in reversed(list(self.lineage(key.of_account)))][1:]
        return "".join(f"/{name}" for name in accounts) + "/" + key.below_account

    def depth(self, key: Key) -> int:
        return sum(1 for _ in self.lineage(key))
