"""Removals with which Slurm would delete something else."""

from collections.abc import Set
from typing import NamedTuple

from sacctsync.model.plan import Code, Obstacle
from sacctsync.model.state import Key, State
from sacctsync.planning.diff.replacements import at_deletion
from sacctsync.planning.guards.case import Case, Holds
from sacctsync.quirks.prediction import DeleteAssociation, last_associations, side_effects


class Risks(NamedTuple):
    held: Holds
    waits: Holds  # these need no person, only a later run
    takes_along: dict[Key, frozenset[Key]]  # other removals, which must be ready too


def bystanders(case: Case, held: Set[Key]) -> Risks:
    """A replaced association goes first, before any account moves. The others go after every addition."""
    risks, replaced = (
        _risks(case, case.with_additions, held, case.removals.keys() - case.replaced),
        case.replaced.keys(),
    )
    if replaced:
        first = _risks(case, at_deletion(case.live.state, case.replaced), held, replaced)
        once_moved = _risks(case, case.at_deletion, held, replaced)
        too_early = Obstacle(Code.BYSTANDER, "waits until the accounts have moved: Slurm would delete more with it now")
        risks.held.update({key: cause for key, cause in first.held.items() if key in once_moved.held})
        risks.waits.update(first.waits | dict.fromkeys(first.held.keys() - once_moved.held.keys(), too_early))
        risks.takes_along.update(first.takes_along)
    return risks


def _risks(case: Case, state: State, held: Set[Key], judged: Set[Key]) -> Risks:
    unwanted = case.removals.keys()
    risks, going = Risks({}, {}, {}), unwanted - held
    effects = side_effects(state, case.live.release, [DeleteAssociation(key) for key in going])
    leavers = last_associations(state, [key for key in unwanted if key.user])
    for key in going & judged:
        effect = effects[DeleteAssociation(key)]
        others = {other for other in effect.associations if key not in state.lineage(other)}
        # What goes in the same commands is safe. Another member's removal may yet be refused, so it goes a run earlier.
        along = {other for other in others if other in unwanted and (not key.user or other[:3] == key[:3])}
        if staying := others - along - going:
            risks.held[key] = _cause(state, key, min(staying), key.user in leavers)
        elif idle := effect.users - {key.user} - {other.user for other in others}:
            words = f"Slurm would delete user {min(idle)} too, who has no association"
            risks.held[key] = Obstacle(Code.NAMESAKE, f"{words}; rename user {key.user} in Slurm first")
        elif others - along:
            risks.waits[key] = Obstacle(
                Code.NAMESAKE, f"waits for {min(others - along)}, which Slurm would delete with it"
            )
        elif along:
            risks.takes_along[key] = frozenset(along)
    return risks


def _cause(state: State, key: Key, other: Key, leaves: bool) -> Obstacle:
    """Only a user who `leaves` Slurm can be renamed without harm."""
    is_namesake = key.user and other.user != key.user
    upgrade = "upgrade slurmdbd to 24.05.4 or later"
    if other in state.misfiled:
        advice = f"it still files that under {_old_path(state, other)}"
    elif key in state.misfiled:
        advice = f"it still files this one under {_old_path(state, key)}"
    elif other[:3] == key[:3]:
        kept = key.partition or "'*'"
        advice = f"this release cannot delete the one alone; {upgrade}, or keep {kept} among the member's partitions"
    elif is_namesake and not leaves:
        advice = f"this release cannot delete the one alone; {upgrade}"
    elif is_namesake:
        advice = f"rename user {key.user} in Slurm first"
    else:
        advice = f"it reads _ as any character; move account {key.account} under another parent first"
    where = f" on {other.cluster}" if is_namesake else ""
    return Obstacle(
        Code.NAMESAKE if is_namesake else Code.BYSTANDER, f"Slurm would delete {other}{where} too: {advice}"
    )


def _old_path(state: State, key: Key) -> str:
    """With its cure. A move renews only the paths that start with the account's own."""
    path = state.misfiled[key]
    if path.startswith(state.path(key.of_account)):
        return f"{path}, from before a rename; move account {key.account} away and back"
    return f"{path}, from before a move; undo that move by hand, and let sacctsync make it"
