"""What every guard is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sacctsync.config.site import Site
from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Obstacle
from sacctsync.model.state import Key, State
from sacctsync.planning.diff.replacements import Replacements, at_deletion
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.roles import Roles

Holds = dict[Key, Obstacle]


@dataclass(frozen=True)
class Case:
    site: Site
    wanted: Wanted
    live: Live
    with_additions: State  # the live state with the plan's additions and edits, before any removal
    roles: Roles  # as the plan leaves them
    removals: Mapping[Key, Change[Key]]
    replaced: Replacements
    orphaned: Sequence[Key] = ()  # generated accounts that are closed now because their source lost them; members too

    @cached_property
    def at_deletion(self) -> State:
        return at_deletion(self.with_additions, self.replaced)

    @cached_property
    def excluded(self) -> frozenset[str]:
        return frozenset(self.site.settings.exclude_users)

    def has(self, key: Key, *kinds: Kind) -> bool:
        """Whether the association has such an overlay now."""
        return self.live.decoded.has(key, *kinds)
