"""Stops a run whose user Slurm would show only a part of its records, or refuse in the middle."""

import os
import re

from sacctsync.errors import SlurmError, SyncError
from sacctsync.model.change import Change, Qos
from sacctsync.model.plan import Plan
from sacctsync.process import user_name
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database

_LEVELS = ("None", "Operator", "Administrator")
_NEEDED_DATA = {"accounts", "jobs", "nodes", "partitions", "reservations", "usage", "users"}
_ROOTS_RECORDS = (("user", "user", "name=root"), ("account", "account", "name=root"), ("assoc", "user", "user=root"))


class PartialView(Slurm):
    """Reads as empty what PrivateData refuses to show. `hides_records` tells whether there is any such thing."""

    def read(self, tool: str, *words: str) -> str:
        try:
            return super().read(tool, *words)
        except SlurmError as error:
            if tool == "sacctmgr" and "permission denied" in str(error).lower():
                return ""
            raise


def require_whole_view(slurm: Slurm) -> None:
    """Under PrivateData, Slurm leaves out what it hides, mostly without a word."""
    if not (config := _config_unless_privileged(slurm)):
        return
    if _NEEDED_DATA & private_data(config) or hides_records(slurm):
        _require(slurm, "Operator", "PrivateData hides part of Slurm's state, and seeing it all")


def private_data(config: str) -> set[str]:
    return set(",".join(re.findall(r"^PrivateData\s*= (\S+)", config, re.MULTILINE)).lower().split(","))


def hides_records(slurm: Slurm) -> bool:
    """26.05 prints slurm.conf's PrivateData in the place of slurmdbd.conf's, so look for records that always exist."""
    return not all(_shown(slurm, *query) for query in _ROOTS_RECORDS)


def ordinary_user(slurm: Slurm) -> str:
    """Our user's name, or "" for one from whom Slurm hides nothing."""
    name = user_name(os.geteuid())
    is_ordinary = _config_unless_privileged(slurm) and _shown(slurm, "user", "adminlevel", f"name={name}") in {
        "",
        "None",
    }
    return name.lower() if is_ordinary else ""


def require_rights(slurm: Slurm, plan: Plan) -> None:
    if _config_unless_privileged(slurm):
        hardest = next(filter(_needs_administrator, plan.changes), None)
        level = "Administrator" if hardest else "Operator"
        _require(slurm, level, f'nothing was written: "{hardest or plan.changes[0]}"')


def may_write(slurm: Slurm, uid: int) -> bool:
    """Whether `require_rights` would let any run of this user pass."""
    if uid in {0, os.geteuid()} or _is_slurm_user(slurm.read("sacctmgr", "show", "config"), uid):
        return True
    return _shown(slurm, "user", "adminlevel", f"name={user_name(uid)}") in _LEVELS[1:]


def _needs_administrator(change: Change) -> bool:
    # Associations may be added with `sacctmgr load`, and a move needs a ticket. Both are for administrators.
    if change.action == "add" or isinstance(change.subject, Qos):
        return True
    return bool(change.fields.keys() & {"adminlevel", "name", "parent"})


def _config_unless_privileged(slurm: Slurm) -> str:
    """Root and SlurmUser need no level."""
    config = slurm.read("sacctmgr", "show", "config") if os.geteuid() else ""
    return "" if _is_slurm_user(config, os.geteuid()) else config


def _is_slurm_user(config: str, uid: int) -> bool:
    return bool(re.search(rf"^SlurmUser\s*= \S*\({uid}\)", config, re.MULTILINE))


def _shown(slurm: Slurm, entity: str, column: str, condition: str) -> str:
    return database.show(PartialView(slurm.bin_dir, slurm.timeout), entity, column, condition).strip()


def _require(slurm: Slurm, needed: str, what: str) -> None:
    name = user_name(os.geteuid())
    level = _shown(slurm, "user", "adminlevel", f"name={name}")
    if level not in _LEVELS[_LEVELS.index(needed) :]:
        cure = f"modify user {name} set" if level else f"add user {name} account=root"
        raise SyncError(
            f"{what} needs the Slurm admin level {needed}, and {name} has {level or 'none'}; "
            f"an administrator can run: sacctmgr {cure} adminlevel={needed}"
        )
