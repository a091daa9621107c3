"""Lets the controller answer the longest call of a plan while we start up and read the files."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING

from sacctsync.config.settings import Settings
from sacctsync.errors import SlurmError
from sacctsync.run.inputs import Inputs
from sacctsync.slurm.client import ASSOC_MGR, LOCAL, Slurm, Started

if TYPE_CHECKING:
    from sacctsync.config.site import Site


@contextmanager
def site_with_head_start(inputs: Inputs) -> Iterator[tuple["Site", Started]]:
    """Not for a run that writes, which must read under the lock. A call that no one has taken up is killed."""
    started: Started = {}
    with ExitStack() as calls:

        def start(settings: Settings) -> None:
            # Clusters that are named may not include the local one.
            if not inputs.state and not settings.clusters:
                call = ("scontrol", LOCAL, *ASSOC_MGR)
                with suppress(SlurmError):  # the reading says so in its turn
                    started[call] = calls.enter_context(Slurm(settings.slurm.bin_dir).start(*call))

        yield inputs.site(meanwhile=start), started
