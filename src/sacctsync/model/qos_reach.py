"""Which QOS a job can have, and which of an association's limits they override."""

from collections.abc import Iterable, Set
from functools import lru_cache

from sacctsync.model.inheritance import Effective
from sacctsync.model.state import Key, State


def qos_within_reach(keys: Set[Key], state: State) -> dict[Key, frozenset[str]]:
    """The QOS that a job of each association, or of one below it, may ask for."""
    effective = Effective(state)
    found = {key: _shared(effective.heritable(key).get("qos", ())) for key in keys}
    if all(key.user for key in keys):
        return found
    for key, values in state.associations.items():
        if "qos" not in values:
            continue
        for link in state.lineage(key):
            if link in found:
                found[link] = found[link].union(effective.heritable(key).get("qos", ()))
    return found


@lru_cache(maxsize=256)  # thousands of accounts have the same list
def _shared(qos: tuple[str, ...]) -> frozenset[str]:
    return frozenset(qos)


def overriding(state: State, qos: Iterable[str], field: str, tres: str = "") -> list[str]:
    """Those of these QOS that set this limit. For their jobs it takes the place of the association's."""
    limits = {name: state.qos.get(name, {}).get(field) for name in qos}
    return sorted(name for name, limit in limits.items() if limit is not None and (not tres or tres in limit))


def usage_factor(state: State, qos: str) -> float:
    factor: float = state.qos.get(qos, {}).get("usagefactor", 1.0)
    return factor
