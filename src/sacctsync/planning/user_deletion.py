"""Which user records sacctmgr deletes after an association, and what else would go with them."""

import re
from collections.abc import Collection, Iterator, Set

from sacctsync.model.fields import Version
from sacctsync.model.paths import has_paths, namesakes
from sacctsync.model.state import Key, State

NAMESAKE = "namesake"  # the one hold that leaves no doubt that the member should go

# sacctmgr reads the names back from its own report of a deletion, and stops at any other character.
_AS_READ_BACK = re.compile(r"[\w.@-]*", re.ASCII)


def last_associations(state: State, members: Collection[Key]) -> dict[str, Key]:
    """For each user who would have none left, the association with which Slurm deletes the user."""
    going, users = set(members), {key.user for key in members}
    keeping = {key.user for key in state.associations if key.user in users and key not in going} if going else set()
    # Of several, the one in the default account is the last to go.
    by_rank = sorted(going, key=lambda key: (state.defaults.get((key.cluster, key.user)) == key.account, key))
    return {key.user: key for key in by_rank if key.user not in keeping}


def namesake_risks(state: State, going: Set[Key], version: Version) -> Iterator[tuple[Key, str, bool]]:
    """Removals that would take something of another user's, with the cause, and whether that passes by itself."""
    members = [key for key in going if key.user]
    last = last_associations(state, members) if has_paths(version) else {}
    for user, others in namesakes(state, last).items():
        if staying := others - going:
            other = min(staying)
            yield last[user], f"Slurm would delete {other} on {other.cluster} too; {_advice(user)}", False
        else:
            yield last[user], f"waits for {min(others)}, which Slurm would delete with it", True

    cut = {key: short for key in members if (short := _AS_READ_BACK.findall(key.user)[0]) != key.user}
    idle = state.users.keys() - {key.user for key in state.associations} if cut else set()
    for key, short in cut.items():
        if short in idle:
            yield key, f"Slurm would delete user {short} too, who has no association; {_advice(key.user)}", False


def _advice(user: str) -> str:
    return f"rename user {user} in Slurm first"
