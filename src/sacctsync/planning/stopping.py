"""The limits that stop an association's jobs. A QOS overrides each group limit that it sets itself."""

from collections.abc import Iterable, Set

from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.state import Key, State, Values

NO_SUBMITTING: Values = {"grpsubmitjobs": 0}  # sbatch is refused, and queued jobs still run


def usable_qos(key: Key, effective: Effective, live: Live) -> set[str]:
    controller = live.controllers.get(key.cluster)
    return {*effective[key].get("qos", ()), *(controller.partition_qos if controller else ())}


def overriding(state: State, qos: Iterable[str], field: str, tres: str = "") -> list[str]:
    limits = {name: state.qos.get(name, {}).get(field) for name in qos}
    return sorted(name for name, limit in limits.items() if limit is not None and (not tres or tres in limit))


def no_starting(own: Values, state: State, qos: set[str]) -> Values | None:
    """Limits under which no job starts and running ones go on, or None if these QOS override them all."""
    if not overriding(state, qos, "grpjobs"):
        return {"grpjobs": 0}
    if not overriding(state, qos, "grptres", "node"):
        return {"grptres": dict(sorted({**own.get("grptres", {}), "node": 0}.items()))}
    return None


def why_unstoppable(key: Key, limits: Values | None, qos: set[str], live: Live) -> str:
    """`limits` is what `no_starting` gave."""
    if key.cluster in live.controllers and not live.controllers[key.cluster].enforces_limits:
        return "AccountingStorageEnforce lacks limits"
    return f"every limit that stops them is overridden by qos {', '.join(sorted(qos))}" if limits is None else ""


def is_closed(values: Values) -> bool:
    """By its limits, since Slurm 22.05 has no marks."""
    no_starting = values.get("grpjobs") == 0 or values.get("grptres", {}).get("node") == 0
    return no_starting and values.get("grpsubmitjobs") == 0


def in_closed_account(state: State, key: Key) -> bool:
    return any(is_closed(state.associations.get(link, {})) for link in state.lineage(key.of_account))


def shut_members(state: State, keys: Iterable[Key]) -> set[Key]:
    """Those that are closed, or in a closed account. `keys` holds every association that may be closed itself."""
    closed = {key for key in keys if is_closed(state.associations.get(key, {}))}
    return closed | with_all_below(state, {key for key in closed if not key.user})


def with_all_below(state: State, accounts: Set[Key]) -> set[Key]:
    """The associations that a closing of these accounts binds."""
    if not accounts:
        return set()
    bound = {key[:2] for key in state.associations if not key.user and not accounts.isdisjoint(state.lineage(key))}
    return {key for key in state.associations if key[:2] in bound}


def qos_within_reach(keys: Set[Key], state: State, live: Live) -> dict[Key, set[str]]:
    """The QOS that a job of each association, or of one below it, can have."""
    effective = Effective(state)
    found = {key: usable_qos(key, effective, live) for key in keys}
    for key, values in state.associations.items() if any(not key.user for key in keys) else ():
        for link in state.lineage(key) if "qos" in values else ():
            if link in found:
                found[link].update(effective[key].get("qos", ()))
    return found
