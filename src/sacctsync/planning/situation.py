"""What every feature is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from sacctsync.allocations.balance import Balance, Books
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
    def books(self) -> Books:
        """Under the planned tree. All through a run, the job records are those of its first reading."""
        return Books(self.site, self.live.first_reading or self.live, self.planned)

    @cached_property
    def allocations(self) -> Mapping[Key, Allocation]:
        """Of accounts, and of each association of a member who has one."""
        of_accounts = {key: it for key, it in self.books.allocations.items() if key in self.wanted.sources}
        return {**of_accounts, **self.books.of_members}

    def balance(self, key: Key) -> Balance | None:
        """None while its controller cannot be asked."""
        if key.cluster not in (self.live.first_reading or self.live).controllers:
            return None
        return self.books.balance(key, self.site.now.time)
