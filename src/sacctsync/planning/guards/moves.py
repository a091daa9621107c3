"""Holds moves into an allocation whose limit cannot be worked out now.

An account that moves in brings its usage along. Under the old limit, that could stop or end the jobs that are there.
"""

from dataclasses import replace

from sacctsync.allocations.balance import balances
from sacctsync.config.site import Site
from sacctsync.model.change import Change, changes_to
from sacctsync.model.decoded import Decoded
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Code, Held, Obstacle, Part, part_of
from sacctsync.model.state import Key
from sacctsync.planning.diff.values import carry_out, split_off


def without_blind_moves(own: Part, site: Site, live: Live, decoded: Decoded) -> Part:
    """All moves on such a cluster wait, since some of them alone could make a cycle."""
    moving = {change.subject for change in changes_to(Key, own.changes, "modify") if "parent" in change.fields}
    steered = {key for key in decoded.associations_with(Kind.ALLOCATION) if decoded[key].overlays[Kind.ALLOCATION].sets}
    if not moving or not steered:
        return own
    before, after = decoded.own, carry_out(decoded.own, own.changes)
    entered = {link for key in moving for link in set(after.lineage(key)) - set(before.lineage(key))}
    unknown = {key for key, balance in balances(site, live.first_reading or live).items() if balance.unknown}
    obstacles = {}
    for key in sorted(entered & steered, reverse=True):
        words = f"the limit of {key} cannot be raised now, and usage that moves in could end its running jobs"
        if key.cluster not in live.controllers:
            obstacles[key.cluster] = Obstacle(Code.CONTROLLER_DOWN, words)
        elif key in unknown:
            obstacles[key.cluster] = Obstacle(Code.USAGE_UNKNOWN, words)
    items: list[Change | Held] = []
    for change in own.changes:
        if change.subject in moving and (obstacle := obstacles.get(change.names.cluster)):
            move, rest = split_off(change, "parent")
            items += [Held(move, *obstacle), *rest]
        else:
            items.append(change)
    return replace(own, changes=()) + part_of(items)
