"""A member's change from a plain association to ones for partitions, where deleting the first takes the others along.

Adding before removing would then never be safe, so the plain one goes first, and the additions wait for it.
"""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace

from sacctsync.model.change import Change, Subject, changes_to
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT
from sacctsync.model.plan import Item, Part, Waiting, stage
from sacctsync.model.state import Key, State, Values
from sacctsync.quirks.table import Quirk

Replacements = Mapping[Key, list[Change[Key]]]  # a plain association to the additions that take its place


def replacements(live: Live, changes: Sequence[Change], going: Set[Key]) -> Replacements:
    if not (Quirk.MEMBERS_DELETED_BY_PREFIX.applies(live.release) and live.has_comments):
        return {}
    keeping = {key._replace(partition="") for key in live.state.associations if key.partition and key not in going}
    found: dict[Key, list[Change[Key]]] = {}
    for change in changes_to(Key, changes, "add"):
        plain = change.subject._replace(partition="")
        if plain in going and plain not in keeping and plain.account != ROOT:
            found.setdefault(plain, []).append(change)
    return found


def at_deletion(with_additions: State, replaced: Replacements) -> State:
    """The state when the plain associations go: stand-ins are there, and the new associations are not."""
    if not replaced:
        return with_additions
    later = {change.subject for additions in replaced.values() for change in additions}
    stand_ins: dict[Key, Values] = {Key(key.cluster, ROOT, key.user): {} for key in replaced}
    rest = {key: values for key, values in with_additions.associations.items() if key not in later}
    return replace(with_additions, associations=stand_ins | rest)


@stage
def after_their_removals(changes: Sequence[Change], replaced: Replacements, removals: Part) -> Iterable[Item]:
    """The changes, of which each addition waits as long as the association that it replaces."""
    waiting: dict[Subject, Waiting] = {
        change.subject: type(item)(change, item.code, f"on this Slurm, {key} must go first: {item.cause}")
        for item in removals.waiting
        if isinstance(key := item.change.subject, Key)
        for change in replaced.get(key, ())
    }
    return (waiting.get(change.subject, change) for change in changes)
