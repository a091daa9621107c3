"""Stops a run whose user Slurm would show only a part of its records, or refuse in the middle."""

import os
import re

from sacctsync.errors import SyncError
from sacctsync.model.live import Live
from sacctsync.model.plan import Change, Plan
from sacctsync.run.lock import user_name
from sacctsync.slurm.client import Slurm

_LEVELS = ("None", "Operator", "Administrator")
_NEEDED_DATA = {"accounts", "jobs", "nodes", "partitions", "usage", "users"}


def require_whole_view(slurm: Slurm, live: Live) -> None:
    """Under PrivateData, Slurm leaves out what it hides, without a word."""
    if _level(live):
        return
    config = slurm.read("sacctmgr", "show", "config")
    private = ",".join(re.findall(r"^PrivateData\s*= (\S+)", config, re.MULTILINE)).lower().split(",")
    if (hidden := sorted(_NEEDED_DATA.intersection(private))) and not _is_slurm_user(config):
        raise _refusal(live, 1, f"PrivateData={','.join(hidden)} hides part of Slurm's state, and seeing it all")


def require_rights(slurm: Slurm, live: Live, plan: Plan) -> None:
    hardest = max(plan.changes, key=_level_for)
    if _level(live) < _level_for(hardest) and not _is_slurm_user(slurm.read("sacctmgr", "show", "config")):
        raise _refusal(live, _level_for(hardest), f'nothing was written: "{hardest}"')


def _level_for(change: Change) -> int:
    # Associations are added with `sacctmgr load`, which is for administrators.
    return 2 if change.action == "add" or change.kind == "qos" or "adminlevel" in change.fields else 1


def _level(live: Live) -> int:
    if os.geteuid() == 0:
        return 2
    level = live.state.users.get(user_name(os.geteuid()).lower(), {}).get("adminlevel", "none")
    return next((rank for rank, name in enumerate(_LEVELS) if name.lower().startswith(level.lower())), 0)


def _is_slurm_user(config: str) -> bool:
    return re.search(rf"^SlurmUser\s*= \S*\({os.geteuid()}\)", config, re.MULTILINE) is not None


def _refusal(live: Live, needed: int, what: str) -> SyncError:
    name, level = user_name(os.geteuid()), _LEVELS[needed]
    known = name.lower() in live.state.users
    cure = f"modify user {name} set adminlevel={level}" if known else f"add user {name} account=root adminlevel={level}"
    return SyncError(
        f"{what} needs the Slurm admin level {level}, and {name} has {_LEVELS[_level(live)]}; "
        f"an administrator can run: sacctmgr {cure}"
    )
