"""What Slurm makes of an association's own values and its ancestors'."""

from collections.abc import Mapping
from typing import Any

from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.state import Key, State, Values

_INHERITED = frozenset(name for name, field in ASSOCIATION_FIELDS.items() if field.inherited)


def is_relative(qos: tuple[str, ...] | None) -> bool:
    return bool(qos) and any(name[0] in "+-" for name in qos or ())


def inherit(own: Values, parents: Values) -> Values:
    """An association's effective values, from its own and its parent's effective ones."""
    values: dict[str, Any] = {name: value for name, value in parents.items() if name in _INHERITED}
    for name, value in own.items():
        if isinstance(value, Mapping):
            values[name] = dict(sorted({**values.get(name, {}), **value}.items()))
        elif name == "qos" and is_relative(value):
            added = {item.lstrip("+") for item in value if item[0] != "-"}
            dropped = {item[1:] for item in value if item[0] == "-"}
            values[name] = tuple(sorted((set(values.get(name, ())) | added) - dropped))
        elif value is not None:
            values[name] = value
    return values


class Effective:
    """The effective values of a state's associations: `Effective(state)[key]`."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._accounts: dict[Key, Values] = {}
        # Members share their records, so an account has few distinct results however many members it has.
        self._members: dict[tuple[str, str, int], Values] = {}

    def __getitem__(self, key: Key) -> Values:
        if key.user:
            own = self._state.associations[key]
            alike = (key.cluster, key.account, id(own))
            if alike not in self._members:
                self._members[alike] = inherit(own, self[key.of_account])
            return self._members[alike]
        if key not in self._accounts:
            values: Values = {}
            for link in reversed(list(self._state.lineage(key))):
                if link not in self._accounts:
                    self._accounts[link] = inherit(self._state.associations.get(link, {}), values)
                values = self._accounts[link]
        return self._accounts[key]
