"""What every guard is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sacctsync.config.site import Site
from sacctsync.model import marks
from sacctsync.model.change import Change
from sacctsync.model.live import Live
from sacctsync.model.marks import Purpose
from sacctsync.model.plan import Cause
from sacctsync.model.state import Key, State
from sacctsync.planning.diff.replacements import Replacements, at_deletion
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.roles import Roles

Holds = dict[Key, Cause]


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

    def has_mark(self, key: Key, purpose: Purpose) -> bool:
        return bool(marks.find(self.live.state.associations[key], purpose))
