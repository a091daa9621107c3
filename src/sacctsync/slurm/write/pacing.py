"""Keeps edits of QOS lists in order on a controller that can apply waiting updates in any order.

A limit that arrives out of turn is found by reading back. A QOS list is not, since assoc_mgr does not print it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from sacctsync.model.live import Live
from sacctsync.quirks.table import Quirk
from sacctsync.slurm.write.creation import Load
from sacctsync.syntax.commands import Command, select


@dataclass(frozen=True)
class Pause:
    """Until this cluster's controller has worked off what it was sent."""

    cluster: str
    is_local: bool


def paced(steps: Iterable[Load | Command], live: Live) -> Iterator[Load | Command | Pause]:
    clusters = live.controllers if Quirk.UPDATES_OUT_OF_ORDER.applies(live.release) else ()
    for step in steps:
        if not isinstance(step, Load) and any(word.startswith(("qos=", "defaultqos=")) for word in step):
            yield from (Pause(name, name == live.local_cluster) for name in clusters if select("cluster", name) in step)
        yield step
