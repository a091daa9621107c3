"""A member's change from a plain association to ones for partitions, where deleting the first takes the others along.

Adding before removing would then never be safe, so the plain one goes first, and the additions wait for it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from sacctsync.model.live import Live
from sacctsync.model.names import ROOT
from sacctsync.model.plan import Change, Waiting
from sacctsync.model.state import Key, State
from sacctsync.quirks.table import Quirk

Replacements = Mapping[Key, list[Change]]  # a plain association to the additions that take its place


def replacements(live: Live, changes: Sequence[Change], removals: Sequence[Change]) -> Replacements:
    if not (Quirk.MEMBERS_DELETED_BY_PREFIX.applies(live.release) and Quirk.COMMENTS.applies(live.release)):
        return {}
    going = {change.key for change in removals}
    keeping = {key._replace(partition="") for key in live.state.associations if key.partition and key not in going}
    found: dict[Key, list[Change]] = {}
    for change in changes:
        plain = change.key._replace(partition="")
        if change.action == "add" and plain in going and plain not in keeping and plain.account != ROOT:
            found.setdefault(plain, []).append(change)
    return found


def at_deletion(grown: State, replaced: Replacements) -> State:
    """The state when the plain associations go: stand-ins are there, and the new associations are not."""
    if not replaced:
        return grown
    later = {change.key for additions in replaced.values() for change in additions}
    stand_ins: dict[Key, dict[str, str]] = {Key(key.cluster, ROOT, key.user): {} for key in replaced}
    return replace(grown, associations=stand_ins | {k: v for k, v in grown.associations.items() if k not in later})


def waiting_additions(replaced: Replacements, removals: Collection[Waiting]) -> Iterator[Waiting]:
    for item in removals:
        for change in replaced.get(item.change.key, ()):
            yield Waiting(change, item.code, f"on this Slurm, {item.change.key} must go first: {item.cause}")
