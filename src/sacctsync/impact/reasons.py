"""What the reasons in squeue mean."""

import re
from typing import NamedTuple

from sacctsync.impact.limits import Limit

# Slurm's word for a TRES, and how the names that it stands for begin.
_TRES = {
    "cpu": "cpu",
    "memory": "mem",
    "mem": "mem",
    "node": "node",
    "energy": "energy",
    "billing": "billing",
    "gres": "gres/",
    "license": "license/",
    "bb": "bb/",
    "unknown": "",
}
_LIMIT = re.compile(rf"(assoc|qos)?(grp|max|min)({'|'.join(_TRES)})?(\w*?)(?:limit|notsatisfied)?")
_FIELDS = {
    "grp*": "grptres",
    "grp*minutes": "grptresmins",
    "grp*runminutes": "grptresrunmins",
    "grpjobs": "grpjobs",
    "grpwall": "grpwall",
    "max*perjob": "maxtres",
    "max*pernode": "maxtrespernode",
    "max*minutesperjob": "maxtresmins",
    "max*peruser": "maxtresperuser",
    "max*peraccount": "maxtresperaccount",
    "max*runminsperuser": "maxtresrunminsperuser",
    "max*runminsperaccount": "maxtresrunminsperaccount",
    "maxjobs": "maxjobs",
    "maxjobsperuser": "maxjobsperuser",
    "maxjobsperaccount": "maxjobsperaccount",
    "maxwalldurationperjob": "maxwall",
    "min*": "mintres",
}
_OF_EITHER = "AssocMaxBBMinutesPerJob"  # Slurm prints this for a QOS's limit too

_MEANINGS = {
    "": "Slurm has not looked at it yet",
    "Priority": "jobs with a higher priority come first",
    "Resources": "the nodes that it needs are busy",
    "Dependency": "it depends on another job",
    "DependencyNeverSatisfied": "it depends on a job that did not end as it requires, so it will never start",
    "BeginTime": "its begin time has not come",
    "JobHeldUser": "it is held, and its owner can release it with scontrol release",
    "JobHeldAdmin": "it is held, and only an administrator can release it",
    "JobHoldMaxRequeue": "it was requeued too often, and is held",
    "JobArrayTaskLimit": "its array has as many running tasks as it allows itself",
    "Reservation": "its reservation has not begun, or has no room",
    "ReservationDeleted": "its reservation was deleted",
    "ReqNodeNotAvail": "a node that it needs is down, drained or reserved",
    "Nodes": "the nodes that it needs are down, drained or kept for other jobs",
    "BadConstraints": "no node has what it asks for",
    "Licenses": "the licenses that it needs are in use",
    "PartitionDown": "its partition is down",
    "PartitionInactive": "its partition is inactive",
    "PartitionNodeLimit": "its partition does not allow that number of nodes",
    "PartitionTimeLimit": "its time limit is longer than its partition allows",
    "PartitionConfig": "its partition cannot give what it asks for",
    "BurstBufferResources": "the burst buffer has no room for it",
    "BurstBufferStageIn": "its files are being copied to the burst buffer",
    "Cleaning": "its previous run is being cleaned up",
}
# These are about accounting, but name no limit.
_OF_ACCOUNTING = {
    "InvalidAccount": "the controller has no association for its user and account",
    "InvalidQOS": "its QOS does not exist, or its association may not use it",
    "QOSNotAllowed": "its partition does not allow its QOS (AllowQos or DenyQos in slurm.conf)",
    "AccountNotAllowed": "its partition does not allow its account (AllowAccounts or DenyAccounts in slurm.conf)",
    "QOSUsageThreshold": "its fair-share factor is below the usagethreshold of its QOS, until its usage decays",
}
_SENTENCES = {"Job's QOS not permitted": "QOSNotAllowed", "Job's account not permitted": "AccountNotAllowed"}


class Named(NamedTuple):
    """The kind of limit that a reason names. Slurm does not say whose it is."""

    of_qos: bool | None  # None for either
    field: str
    tres: str  # how the TRES's name begins

    def fits(self, limit: Limit) -> bool:
        field, tres = ("maxtres", "node") if limit.field == "maxnodes" else (limit.field, limit.tres)
        is_holder = self.of_qos in (None, isinstance(limit.holder, str))
        return is_holder and field == self.field and tres.startswith(self.tres)


def named_limit(reason: str) -> Named | None:
    if reason == "InvalidQOS":
        return Named(False, "qos", "")
    if not (match := _LIMIT.fullmatch(reason.lower())):
        return None
    holder, kind, tres, rest = match.groups("")
    field = _FIELDS.get(f"{kind}{'*' if tres else ''}{rest}")
    return Named(None if reason == _OF_EITHER else holder != "assoc", field, _TRES.get(tres, "")) if field else None


def meaning(reason: str) -> str:
    """One plain line, for a reason that no limit was found for."""
    word = next((word for start, word in _SENTENCES.items() if reason.startswith(start)), re.split("[ ,]", reason)[0])
    if word in _OF_ACCOUNTING:
        return f"{_OF_ACCOUNTING[word]} ({word})"
    if word.startswith(("Assoc", "QOS", "Accounting")) or named_limit(word):
        return f"Slurm names a limit ({word}), but none of that kind binds the job now"
    if word in _MEANINGS:
        return _MEANINGS[word] + (f" ({reason}; not an accounting limit)" if reason else "")
    return f"Slurm's reason is {reason!r}, which is not an accounting limit"
