"""Notes what is added while removals are held for their number.

Otherwise it would swell the base of the next run's percentages, and release the hold with no one having looked.
"""

from sacctsync.model.causes import Why, because
from sacctsync.model.overlays import Kind
from sacctsync.planning.guards.verdict import Verdict
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation


def newcomers(situation: Situation, verdict: Verdict) -> Wishes:
    wanted = situation.wanted
    if verdict.freeze or verdict.doubted:
        for key in wanted.sources:
            if key not in situation.live.state.associations and verdict.on_additions_to(key):
                yield Lay(key, Kind.NEWCOMER)
    # Keep the note while any hold lasts. If a source could not be read, a hold may be hidden, so keep it then too.
    if wanted.unreadable or situation.orphans.undecided:
        return
    for key in situation.before.associations_with(Kind.NEWCOMER):
        if key in wanted.sources and not verdict.on_additions_to(key):
            yield Lift(key, Kind.NEWCOMER, because(Why.HOLD_OVER))
