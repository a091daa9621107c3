"""The planner's second stage: which of the proposed changes are made now, deferred or held."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, replace

from sacctsync.model.change import Row, Subject, changes_to
from sacctsync.model.overlays import Layered
from sacctsync.model.plan import Part
from sacctsync.model.state import Key, State
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.diff.replacements import after_their_removals, replacements
from sacctsync.planning.diff.values import carry_out
from sacctsync.planning.guards.additions import admit
from sacctsync.planning.guards.case import Case
from sacctsync.planning.guards.timing import sure_to_go, time_removals
from sacctsync.planning.guards.verdict import Verdict, judge
from sacctsync.planning.overlays.blocks import block
from sacctsync.planning.overlays.closing import closing_of_unwanted
from sacctsync.planning.overlays.newcomers import newcomers
from sacctsync.planning.proposal import Proposal
from sacctsync.planning.situation import Situation


@dataclass(frozen=True)
class Guarded:
    part: Part
    verdict: Verdict
    after: State  # once its changes are made
    removed: Set[Key]
    going: Set[Key]  # sure to be removed by a later run
    replaced: frozenset[Key]  # see Plan
    ignored: frozenset[Key]
    overlaid: Mapping[Row, Layered]


def guard(proposal: Proposal, allow_removals: int) -> Guarded:
    """It also gives the proposal's resolver the overlays that depend on what the guards decide."""
    situation = proposal.situation
    live, resolver = situation.live, situation.resolver

    # How much would go? While that is in doubt, what is added is noted, and edits may have to wait.
    case = _case(proposal)
    verdict = judge(case, allow_removals)
    resolver.follow(newcomers(situation, verdict))
    additions_and_edits = [change for change in resolver.changes() if not _is_unwanted(situation, change.subject)]
    admitted = admit([*additions_and_edits, *proposal.records], case, verdict)

    # Which removals can be made now? Those that wait are blocked.
    if admitted.held:
        resolver.withdraw(item.change for item in admitted.held)
        case = replace(case, with_additions=carry_out(live.state, admitted.changes))
    timed = time_removals(case, verdict)
    going = sure_to_go(case, timed)
    resolver.follow(block(situation, going))
    removals = _with_later_holds(timed, resolver.take_remarks())

    # What stays although it is not wanted still gets its blocks and closings, whatever else is held.
    removed = {change.subject for change in changes_to(Key, timed.changes)}
    resolver.follow(closing_of_unwanted(situation, removed))
    staying = [row for row in resolver.overlaid if _is_unwanted(situation, row) and row not in removed]
    part = after_their_removals(admitted.changes, case.replaced, removals) + replace(admitted, changes=())
    part += removals + Part(changes=tuple(resolver.changes_of(staying))) + resolver.take_remarks()

    after = carry_out(live.state, part.changes)
    replaced = frozenset(case.replaced.keys() & removed)
    overlaid = {row: layered for row, layered in resolver.overlaid.items() if row not in removed}
    return Guarded(part, verdict, after, removed, going.keys(), replaced, _ignored(situation, after), overlaid)


def _case(proposal: Proposal) -> Case:
    situation, as_asked = proposal.situation, proposal.as_asked
    live = situation.live
    replaced = replacements(live, situation.resolver.own_changes, proposal.removals.keys())
    orphaned = situation.orphans.newly_closed(live, as_asked)
    return Case(situation.site, situation.wanted, live, as_asked, proposal.roles, proposal.removals, replaced, orphaned)


def _is_unwanted(situation: Situation, subject: Subject) -> bool:
    """An orphan's closing is not among these: it counts as a removal, and waits with the others."""
    if not isinstance(subject, Key):
        return False
    return subject not in situation.wanted.sources and subject not in situation.orphans.in_grace


def _with_later_holds(timed: Part, of_blocks: Part) -> Part:
    """A removal that is held because its block does not hold is no longer listed for its first cause."""
    held = {item.change.subject for item in of_blocks.held}
    deferred = tuple(item for item in timed.deferred if item.change.subject not in held)
    others = tuple(item for item in timed.held if item.change.subject not in held)
    return replace(timed, deferred=deferred, held=others) + of_blocks


def _ignored(situation: Situation, state: State) -> frozenset[Key]:
    """Plain members are passed over: they are neither blocked nor closed, and no refresh writes to them."""
    keys = [key for key, own in state.associations.items() if not key.user or "grpsubmitjobs" in own or "qos" in own]
    return frozenset(key for key in keys if is_ignored(situation.site, key))
