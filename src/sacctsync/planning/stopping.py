"""The limits that stop an association's jobs. A QOS overrides each group limit that it sets itself."""

from collections.abc import Iterable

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
