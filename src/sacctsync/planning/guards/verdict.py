"""Puts the removals to the guards, which decide what a person has to look at first."""

from dataclasses import dataclass, field

from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Obstacle
from sacctsync.model.state import Key
from sacctsync.model.stops import in_closed_account
from sacctsync.planning.guards import exports, in_use, sizes, slips
from sacctsync.planning.guards.case import Case, Holds


@dataclass(frozen=True)
class Verdict:
    holds: Holds
    allowance_needed: int = 0  # the --allow-removals that lifts what it can lift; 0 once it has
    freeze: Obstacle | None = None  # so much would go that only additions are made
    doubted: Holds = field(default_factory=dict)  # accounts whose additions would release a hold

    def on_additions_to(self, key: Key) -> Obstacle | None:
        return self.freeze or (self.doubted.get(key.of_account) if self.doubted else None)


def judge(case: Case, allowance: int) -> Verdict:
    if not case.removals and not case.orphaned:
        return Verdict({})
    # No allowance lifts these. They hold an account's members with it.
    unliftable = in_use.ignored_contents(case) | in_use.last_in_partition(case) | in_use.in_reservation(case)
    unliftable |= {
        k: unliftable[k.of_account] for k in case.removals if k.of_account in unliftable and k.user not in case.excluded
    }
    unliftable |= exports.in_a_faulty_row(case)
    rest = [key for key in case.removals if key not in unliftable]

    # An exclusion is an order, and a stand-in is ours. What is blocked passed the guards when it was blocked.
    guarded = [key for key in rest if key.user not in case.excluded and not case.has(key, Kind.STAND_IN)]
    unblocked = [key for key in guarded if not case.has(key, Kind.BLOCKED)]
    # So did a generated account, when it was closed as an orphan.
    expired = {key for key in case.removals if case.has(key, Kind.ORPHANED) and case.has(key, Kind.GENERATED)}
    new = [key for key in unblocked if key.of_account not in expired]
    counted = [*new, *(key for key in case.orphaned if key not in case.removals)]

    freeze = sizes.too_many(case, counted)
    # Closing an account first shows that its removal is meant.
    sudden = [k for k in new if not (k.of_account in case.removals and in_closed_account(case.live.state, k))]
    losses = sizes.account_loss(case, sudden)
    mistyped, successors = slips.mistyped_account(case, sudden)
    # Where several guards hold one removal, the last one's cause is shown.
    liftable = dict.fromkeys(counted, freeze) if freeze else {}
    liftable |= slips.mistyped_place(case, sudden) | losses | sizes.empty_group(case, new) | mistyped
    liftable |= in_use.last_association(case, rest)

    if len(liftable) <= allowance:
        return Verdict(unliftable)
    holds = (dict.fromkeys(guarded, freeze) if freeze else {}) | liftable | unliftable
    doubted = {key.of_account: cause for key, cause in losses.items()} | successors
    return Verdict(holds, len(liftable), freeze, doubted)
