"""Closes and reopens associations. A closed one starts no job, and keeps its id, its usage and its limits."""

from collections.abc import Iterator, Mapping, Set

from sacctsync.model.causes import Why, because
from sacctsync.model.change import Change
from sacctsync.model.overlays import CLOSINGS, Kind, Overlay
from sacctsync.model.plan import Code, Held, Notice
from sacctsync.model.state import Key
from sacctsync.model.stops import SUBMITTED_JOBS, Stops, is_closed
from sacctsync.planning.diff.leavers import is_ignored, stays_a_member
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation
from sacctsync.planning.unmarked import why_irreversible
from sacctsync.planning.wanted import Closing

_OPEN = Closing(False, None)


def closing(situation: Situation) -> Wishes:
    """Closes the declared associations that should be closed, and accounts whose group or row has gone."""
    return _close_or_reopen(situation, _of_wanted(situation) | situation.orphans.closings)


def closing_of_unwanted(situation: Situation, removed: Set[Key]) -> Wishes:
    """The same for associations that stay although the files do not want them."""
    closings = dict(_of_unwanted(situation)) | situation.orphans.renamed
    yield from _close_or_reopen(situation, {key: said for key, said in closings.items() if key not in removed})
    yield from _about_ignored(situation)


def _close_or_reopen(situation: Situation, closings: Mapping[Key, Closing]) -> Wishes:
    closed = {key for key, said in closings.items() if said.reason}
    site, stops = situation.site, Stops(closed, situation.planned, situation.live)
    for key, said in closings.items():
        if said.reason:
            yield from _close(situation, key, said, stops)
        elif site.users_doubt and key.user not in site.users and situation.before.has(key, Kind.SUSPENDED):
            yield Held(Change("modify", key, {}, because(Why.REOPENED)), Code.SOURCE_UNREADABLE, site.users_doubt)
        else:
            yield from (Lift(key, kind, because(Why.REOPENED, place=said.place)) for kind in CLOSINGS)


def _close(situation: Situation, key: Key, said: Closing, stops: Stops) -> Wishes:
    [other_kind] = CLOSINGS - {said.kind}
    present = situation.before.overlay(key, said.kind) or situation.before.overlay(key, other_kind)
    causes, stop = because(Why.CLOSED, str(said.reason), said.place), stops.of_starts(key, present)
    asked, sets = Change("modify", key, {}, causes), {SUBMITTED_JOBS: 0, **stop.sets}
    if stop.leak:
        yield Held(asked, Code.UNSTOPPABLE, f"its jobs can still start: {stop.leak}")
    loss = why_irreversible(situation.wanted, situation.live, key, situation.resolver.layered(key), sets)
    if loss and not situation.wanted.delegation.leaves_values_of(key):  # or a coordinator's limit would keep it open
        yield Held(asked, Code.NO_MARK, loss)
        return
    yield Lift(key, other_kind)
    yield Lay(key, said.kind, Overlay(sets, present.since if present else None), causes)


def _of_wanted(situation: Situation) -> dict[Key, Closing]:
    """A wanted association of which the files say nothing is open."""
    wanted = situation.wanted
    closings = dict.fromkeys(situation.before.associations_with(*CLOSINGS), _OPEN) | dict(wanted.closed)
    return {key: said for key, said in closings.items() if key in wanted.sources}


def _of_unwanted(situation: Situation) -> Iterator[tuple[Key, Closing]]:
    """The closing of a member binds all their associations in that account, and a suspension all that they have."""
    site, wanted, before = situation.site, situation.wanted, situation.before
    members = {key[:3]: said for key, said in wanted.closed.items() if key.user and said.kind == Kind.CLOSED}
    for key in _unwanted(situation):
        if _is_ignored(situation, key) or key in situation.orphans.closings:
            continue
        of_member, of_user = members.get(key[:3], _OPEN), wanted.suspended.get(key.user, _OPEN)
        if of_member.reason:
            yield key, of_member
        elif before.has(key, Kind.CLOSED) and not (key[:3] in members or stays_a_member(site, wanted, key)):
            yield key, Closing("it was closed before it left the files", None)
        elif of_user.reason or before.has(key, *CLOSINGS):
            yield key, of_user


def _about_ignored(situation: Situation) -> Iterator[Notice]:
    for key in _unwanted(situation):
        if not _is_ignored(situation, key):
            continue
        is_suspended = situation.wanted.suspended.get(key.user, _OPEN).reason
        if is_suspended and not is_closed(situation.live.state.associations[key]):
            yield Notice(f"{key.user} is closed, but the ignored {key} on {key.cluster} is not")
        elif not is_suspended and situation.before.has(key, *CLOSINGS):
            yield Notice(f"{key} on {key.cluster} is ignored, so it stays closed: to reopen it, declare it for one run")


def _unwanted(situation: Situation) -> list[Key]:
    """Slurm's associations that the files do not want, and that are closed or belong to someone who may be."""
    wanted = situation.wanted
    users = {*wanted.suspended, *(key.user for key in wanted.closed if key.user)}
    keys = situation.before.associations_with(*CLOSINGS)
    if users:
        keys += [key for key in situation.live.state.associations if key.user in users]
    return [key for key in dict.fromkeys(keys) if key not in wanted.sources and key.cluster in wanted.clusters]


def _is_ignored(situation: Situation, key: Key) -> bool:
    """Someone whose rename is under way is ignored in everything but closings."""
    return is_ignored(situation.site, key.of_account if key.user in situation.wanted.renaming else key)
