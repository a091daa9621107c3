"""Burst buffers against the limits of those who hold them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from sacctsync.model.controller import Buffer, Controller
from sacctsync.model.state import Key, State
from sacctsync.model.units import format_size
from sacctsync.status.findings import Finding, about
from sacctsync.status.report import NEARLY, BufferUse

_MIB = 1024**2


def holder(cluster: str, buffer: Buffer, state: State) -> Key:
    """The association that a buffer is charged to."""
    key = Key(cluster, buffer.account, buffer.user, buffer.partition)
    return key if key in state.associations else key._replace(partition="")


def buffer_use(cluster: str, controller: Controller, state: State) -> tuple[BufferUse, ...]:
    """Every account that holds a buffer or has a limit, and every user who has a limit."""
    used: Counter[tuple[Key, str]] = Counter()
    for buffer in controller.buffers:
        if buffer.account:
            for key in state.lineage(holder(cluster, buffer, state)):
                used[key, f"bb/{buffer.plugin}"] += buffer.size
    limits = {
        (key, tres): limit * _MIB
        for key, enforced in controller.associations.items()
        if "grptres" in enforced.limits
        for tres, limit in enforced.limits["grptres"].items()
        if tres.startswith("bb/")
    }
    shown = sorted({*limits, *((key, tres) for key, tres in used if not key.user)})
    return tuple(BufferUse(*key[1:], tres, used[key, tres], limits.get((key, tres))) for key, tres in shown)


def limit_findings(cluster: str, uses: Iterable[BufferUse]) -> Iterator[Finding]:
    for use in uses:
        if use.limit is not None and use.used and use.used >= NEARLY * use.limit:
            code = "buffer-limit-reached" if use.used >= use.limit else "buffer-limit-near"
            text = f"burst buffers take {format_size(use.used)} of the {format_size(use.limit)} that grptres allows"
            yield about(Key(cluster, use.account, use.user, use.partition), code, text, use.tres)


def unwanted_findings(
    cluster: str, buffers: Iterable[Buffer], state: State, unwanted: Mapping[Key, str]
) -> Iterator[Finding]:
    for buffer in buffers:
        key = holder(cluster, buffer, state)
        if not buffer.account:
            cause = "" if buffer.user in state.users else f"{buffer.user} is not in the database"
        elif key not in state.associations:
            cause = "the database has no such association"
        else:
            cause = f"its holder is no longer wanted: {unwanted[key]}" if key in unwanted else ""
        if cause:
            text = f"burst buffer {buffer.name} takes {format_size(buffer.size)}, but {cause}"
            yield about(key, "buffer-unwanted", text) if buffer.account else Finding("buffer-unwanted", text, *key)
