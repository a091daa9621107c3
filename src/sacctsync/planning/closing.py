"""The limits that stop an association's jobs. A QOS overrides each group limit that it sets itself."""

from collections.abc import Iterable

from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.state import Key, State, Values

BLOCK: Values = {"grpsubmitjobs": 0}  # sbatch is refused, and queued jobs still run


def usable_qos(key: Key, effective: Effective, live: Live) -> set[str]:
    controller = live.controllers.get(key.cluster)
    return {*effective[key].get("qos", ()), *(controller.partition_qos if controller else ())}


def overriding(state: State, qos: Iterable[str], field: str, tres: str = "") -> list[str]:
    limits = {name: state.qos.get(name, {}).get(field) for name in qos}
    return sorted(name for name, limit in limits.items() if limit is not None and (not tres or tres in limit))


def stopping_limits(own: Values, state: State, qos: set[str]) -> Values | None:
    """Limits under which no job starts and running ones go on, or None if these QOS override them all."""
    if not overriding(state, qos, "grpjobs"):
        return {**BLOCK, "grpjobs": 0}
    if not overriding(state, qos, "grptres", "node"):
        return {**BLOCK, "grptres": dict(sorted({**own.get("grptres", {}), "node": 0}.items()))}
    return None
