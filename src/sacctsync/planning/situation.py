"""What every feature is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sacctsync.allocations.balance import allocations_of
from sacctsync.config.allocation import Allocation
from sacctsync.config.site import Site
from sacctsync.model.decoded import Decoded
from sacctsync.model.live import Live
from sacctsync.model.state import Key, State
from sacctsync.planning.orphans import Orphans
from sacctsync.planning.resolver import Resolver
from sacctsync.planning.wanted import Wanted


@dataclass(frozen=True)
class Situation:
    site: Site
    wanted: Wanted
    live: Live
    orphans: Orphans
    resolver: Resolver

    @property
    def before(self) -> Decoded:
        """Slurm's rows with the overlays that they have now."""
        return self.resolver.decoded

    @property
    def planned(self) -> State:
        """The values that Slurm will enforce, with what earlier features have laid over them."""
        return self.resolver.state

    @cached_property
    def allocations(self) -> Mapping[Key, Allocation]:
        allocations = allocations_of(self.site, self.wanted.clusters)
        return {key: allocation for key, allocation in allocations.items() if key in self.wanted.sources}
