"""What Slurm makes of an association's own values and its ancestors'."""

from sacctsync.model.fields import ASSOCIATION_FIELDS, in_order_of
from sacctsync.model.names import ROOT
from sacctsync.model.state import Key, State, Values, once_per_record

_INHERITED = frozenset(name for name, field in ASSOCIATION_FIELDS.items() if field.inherited)


def is_relative(qos: tuple[str, ...] | None) -> bool:
    return bool(qos) and any(name[0] in "+-" for name in qos or ())


def inherit(own: Values, parents: Values) -> Values:
    """An association's effective values, from its own and its parent's effective ones."""
    values = {name: parents[name] for name in in_order_of(parents, _INHERITED)}
    for name, value in own.items():
        if isinstance(value, dict):
            values[name] = dict(sorted({**values[name], **value}.items())) if name in values else value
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
        self._heritable: dict[tuple[str, str], Values] = {}  # by cluster and account
        self._inherit = once_per_record(inherit)

    def __getitem__(self, key: Key) -> Values:
        if key.user:
            return self._inherit(self._state.associations[key], self._handed_down(key[:2]))
        own, above = self._state.associations.get(key, {}), self._from_parent(key)
        if _INHERITED.isdisjoint(own):  # its members, who are mostly asked for next, get the same
            self._heritable[key[:2]] = above
        return inherit(own, above)

    def heritable(self, key: Key) -> Values:
        """At least those of its values that can be inherited. Rows that set none share their parent's record."""
        if _INHERITED.isdisjoint(self._state.associations.get(key, ())):
            return self._handed_down(key[:2]) if key.user else self._from_parent(key)
        return self[key]

    def _from_parent(self, account: Key) -> Values:
        if account.account == ROOT:
            return {}
        return self._handed_down((account.cluster, self._state.associations.get(account, {}).get("parent", ROOT)))

    def _handed_down(self, account: tuple[str, str]) -> Values:
        if account in self._heritable:
            return self._heritable[account]
        values: Values = {}
        unknown = []
        for link in self._state.lineage(Key(*account)):
            if link[:2] in self._heritable:
                values = self._heritable[link[:2]]
                break
            unknown.append(link)
        for link in reversed(unknown):
            own = self._state.associations.get(link, {})
            if not _INHERITED.isdisjoint(own):
                values = inherit({name: own[name] for name in in_order_of(own, _INHERITED)}, values)
            self._heritable[link[:2]] = values
        return values
