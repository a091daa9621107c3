"""Finds the users whom a controller could not resolve when they were added, and who have a Unix account by now."""

import re
from collections.abc import Collection, Set
from dataclasses import replace

from sacctsync.model.live import Live
from sacctsync.slurm.client import Slurm

_NO_ONE = "no:one"  # passwd cannot hold this name
_NAMES_PER_CALL = 500


def with_new_uids(slurm: Slurm, live: Live, wanted_users: Set[str]) -> Live:
    controllers = dict(live.controllers)
    for cluster, controller in live.controllers.items():
        spelled = {live.state.spellings.get(user, user) for user in controller.users_without_uid & wanted_users}
        resolving = frozenset(name.lower() for name in _resolving(slurm, spelled))
        controllers[cluster] = replace(controller, users_with_new_uid=resolving)
    return replace(live, controllers=controllers)


def _resolving(slurm: Slurm, names: Collection[str]) -> set[str]:
    """The names that have a uid. squeue looks them up as Slurm does, and complains of each that it cannot find."""
    found, ordered = set(), sorted(names)
    for start in range(0, len(ordered), _NAMES_PER_CALL):
        asked = {_NO_ONE, *ordered[start : start + _NAMES_PER_CALL]}
        said = slurm.run("squeue", f"--user={','.join(sorted(asked))}", "--version").stderr
        if _NO_ONE in (unknown := set(re.findall(r"Invalid user: (.+)", said))):
            found |= asked - unknown
    return found
