"""Notes which accounts are delegated, and what the files have put into them."""

from collections import defaultdict
from collections.abc import Iterator

from sacctsync.model.causes import Why, because
from sacctsync.model.names import listed
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Notice
from sacctsync.model.state import Key
from sacctsync.planning.diff.leavers import is_ignored
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation
from sacctsync.planning.wanted import why_not_admitted

_MOST_NAMES = 20


def delegated(situation: Situation) -> Wishes:
    yield from _marks(situation, Kind.DELEGATED, situation.wanted.delegation.accounts, Why.DELEGATED, Why.UNDELEGATED)
    yield from _marks(situation, Kind.DECLARED, situation.wanted.delegation.declared, Why.DECLARED, Why.UNMARKED)
    yield from _leaving(situation)
    yield from _unblocked(situation)
    yield from _about_unknown_origins(situation)
    yield from _about_leavers_below(situation)
    yield from _about_renamed(situation)


def _marks(situation: Situation, kind: Kind, keys: frozenset[Key], laid: Why, lifted: Why) -> Wishes:
    """What has left the files keeps its mark, since that is how it is known to have come from them."""
    for key in sorted(keys):
        exists = key in situation.live.state.associations
        yield Lay(key, kind, causes=because(laid) if exists else ())
    for key in situation.before.associations_with(kind):
        if key in situation.wanted.sources and key not in keys:
            yield Lift(key, kind, because(lifted))


def _leaving(situation: Situation) -> Wishes:
    """One partition's association can wait for its jobs after the marked one has gone, and must still follow it."""
    wanted = situation.wanted
    for key in sorted(wanted.delegation.leaving):
        is_known = key.of_account in wanted.sources and key.of_account not in wanted.unreadable
        if is_known and not is_ignored(situation.site, key):
            yield Lay(key, Kind.LEAVING, causes=because(Why.LEAVING))
    for key in situation.before.associations_with(Kind.LEAVING):
        if key in wanted.sources:
            yield Lift(key, Kind.LEAVING, because(Why.UNMARKED))


def _unblocked(situation: Situation) -> Wishes:
    """In and of coordinators' sub-accounts. The rest is wanted, and is unblocked for that."""
    wanted = situation.wanted
    for key in situation.before.associations_with(Kind.BLOCKED):
        is_refused = key.user and why_not_admitted(situation.site.settings, wanted.admitted, key.user)
        if wanted.delegation.keeps(key, situation.orphans.staying) and not is_refused:
            yield Lift(key, Kind.BLOCKED, because(Why.UNBLOCKED, "left to coordinators"))


def _about_leavers_below(situation: Situation) -> Iterator[Notice]:
    wanted = situation.wanted
    members = {key[:3] for key in wanted.delegation.declared}
    leavers = {key[:3] for key in situation.before.associations_with(Kind.DECLARED) if key.user} - members
    for key, holder in sorted(wanted.delegation.made.items()):
        if (*holder[:2], key.user) not in leavers or holder in wanted.unreadable:
            continue
        if not why_not_admitted(situation.site.settings, wanted.admitted, key.user):
            yield Notice(f"{key.user} has left {holder.account}, but {key} on {key.cluster} is left to coordinators")


def _about_renamed(situation: Situation) -> Iterator[Notice]:
    before = situation.before
    for old, closing in situation.orphans.renamed.items():
        if not before.has(old, Kind.DELEGATED) or before.has(old, Kind.CLOSED):
            continue
        inside = (key for key in before.own.associations if before.own.parent(key) == old)
        if names := {key.user or str(key) for key in inside if not before.has(key, Kind.DECLARED, Kind.DELEGATED)}:
            theirs = listed(sorted(names), most=_MOST_NAMES)
            yield Notice(f"{old} on {old.cluster} is closed with what coordinators made in it: {theirs}", closing.place)


def _about_unknown_origins(situation: Situation) -> Iterator[Notice]:
    """The lack of a mark means nothing where none was ever set, or where it may have been overwritten."""
    wanted, live, before = situation.wanted, situation.live, situation.before
    members = {key[:3] for key in wanted.delegation.declared}
    unknown: dict[Key, set[str]] = defaultdict(set)
    for key, holder in wanted.delegation.made.items():
        if holder not in wanted.delegation.accounts or before.own.parent(key) != holder or key[:3] in members:
            continue
        may_be_overwritten = key.cluster not in live.applied.clusters and "comment" in before[key].own
        if may_be_overwritten or not before.has(holder, Kind.DELEGATED):
            unknown[holder].add(key.user or str(key))
    for holder, names in sorted(unknown.items()):
        yield Notice(
            f"{holder} on {holder.cluster} leaves {listed(sorted(names), most=_MOST_NAMES)} to its coordinators: no "
            "mark or record says whether they came from the files, so remove with sacctmgr any that should have left",
            situation.site.places["accounts"].get(holder.account),
        )
