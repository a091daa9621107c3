"""The planner's first stage: everything that the files ask for, before any guard has seen it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from sacctsync.config.site import Site
from sacctsync.model.change import Change, changes_to
from sacctsync.model.live import Live
from sacctsync.model.plan import Part
from sacctsync.model.state import Key, State
from sacctsync.objects.kind import Planning
from sacctsync.planning.checks import refuse_unfit
from sacctsync.planning.diff.associations import additions_and_edits
from sacctsync.planning.diff.coordinators import settle_roles
from sacctsync.planning.diff.leavers import unwanted_associations
from sacctsync.planning.diff.records import record_edits
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.guards.maxwall import without_stranding_maxwalls
from sacctsync.planning.guards.moves import without_blind_moves
from sacctsync.planning.orphans import find_orphans
from sacctsync.planning.overlays.allocation import allocation
from sacctsync.planning.overlays.blocks import unblock
from sacctsync.planning.overlays.closing import closing
from sacctsync.planning.overlays.dear_qos import dear_qos
from sacctsync.planning.overlays.delegated import delegated
from sacctsync.planning.overlays.free_qos import free_qos
from sacctsync.planning.overlays.generated import generated
from sacctsync.planning.overlays.reduced import reduced
from sacctsync.planning.overlays.standing_stops import standing_stops
from sacctsync.planning.overlays.temporary import temporary
from sacctsync.planning.resolver import Resolver, Wishes
from sacctsync.planning.situation import Situation
from sacctsync.planning.unmarked import recognise
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.roles import Roles

Feature = Callable[[Situation], Wishes]

# Each sees the values that those before it have set. The QOS come before the stops, since they decide which one holds.
# Those that depend on the guards, such as a leaver's block, follow in `guard`.
FEATURES: tuple[Feature, ...] = (
    temporary,
    reduced,
    free_qos,
    dear_qos,
    generated,
    delegated,
    unblock,
    closing,
    allocation,
    standing_stops,
)


@dataclass(frozen=True)
class Proposal:
    situation: Situation  # its resolver holds the additions and edits of associations and QOS
    records: Sequence[Change]  # of other kinds of object
    removals: Mapping[Key, Change[Key]]
    roles: Roles  # the coordinators that accounts are to have
    as_asked: State  # with all additions and edits, and no removal
    remarks: Part  # with no changes


def resolve(site: Site, wanted: Wanted, live: Live) -> tuple[Situation, Part]:
    """Gives associations and QOS their own values, and then their overlays. Also returns what there is to say."""
    decoded, orphans = recognise(site, wanted, live), find_orphans(site, wanted, live)
    own = record_edits(Planning(site, live, wanted.state, decoded.own, {}), before_associations=True)
    own += additions_and_edits(site, wanted, live, decoded.own)
    own = without_blind_moves(without_stranding_maxwalls(own, wanted, live), site, live, decoded)
    resolver = Resolver(wanted, live, decoded, own.changes)
    situation = Situation(site, wanted, live, orphans, resolver)
    for feature in FEATURES:
        resolver.follow(feature(situation))
    return situation, replace(own, changes=()) + resolver.take_remarks() + orphans.remarks


def propose(site: Site, wanted: Wanted, live: Live) -> Proposal:
    situation, about_rows = resolve(site, wanted, live)
    roles, about_roles = settle_roles(site, wanted, live, situation.planned)
    records = record_edits(Planning(site, live, wanted.state, situation.planned, roles), before_associations=False)
    as_asked = carry_out(situation.planned, records.changes)
    refuse_unfit(site, wanted, live, as_asked)

    unwanted = unwanted_associations(site, wanted, live, site.settings.prune, situation.orphans.staying)
    removals = {change.subject: change for change in changes_to(Key, unwanted.changes)}
    remarks = about_rows + unwanted + about_roles + records
    return Proposal(situation, records.changes, removals, roles, as_asked, replace(remarks, changes=()))
