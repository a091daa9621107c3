"""What Slurm makes of an association's own values and its ancestors'."""

from collections.abc import Mapping
from typing import Any

from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.state import Key, State, Values, once_per_record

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
        self._accounts: dict[tuple[str, str], Values] = {}
        self._inherit = once_per_record(inherit)

    def __getitem__(self, key: Key) -> Values:
        if (values := self._accounts.get(key[:2])) is None:
            values = {}
            for link in reversed(list(self._state.lineage(key.of_account))):
                if link[:2] not in self._accounts:
                    self._accounts[link[:2]] = inherit(self._state.associations.get(link, {}), values)
                values = self._accounts[link[:2]]
        return self._inherit(self._state.associations[key], values) if key.user else values
