"""Today's names for what job records and their sums refer to."""

from collections.abc import Collection

from sacctsync.errors import SlurmError
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read import database
from sacctsync.syntax import tables

_IDS_PER_CALL = 5000


def users_by_association(slurm: Slurm, cluster: str, ids: Collection[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    ordered = sorted(ids)
    for first in range(0, len(ordered), _IDS_PER_CALL):
        chosen = f"id={','.join(ordered[first : first + _IDS_PER_CALL])}"
        found |= dict(tables.rows(_with_deleted(slurm, cluster, "id,user", chosen, "wopinfo"), 2))
    return found


def associations_of(slurm: Slurm, cluster: str, user: str) -> list[str]:
    """The ids of all that the user has had."""
    if ids := _with_deleted(slurm, cluster, "id", f"user={user}", "wopinfo").split():
        return ids
    raise SlurmError(f"sacctmgr shows no association of {user}")


def parents_with_deleted(slurm: Slurm, cluster: str) -> dict[str, str]:
    return {account: parent for account, parent in account_rows(slurm, cluster).items() if parent}


def account_rows(slurm: Slurm, cluster: str, *conditions: str) -> dict[str, str]:
    """Each account with its parent, which is "" for root. With the deleted ones."""
    return dict(tables.rows(_with_deleted(slurm, cluster, "account,parentname", 'user=""', *conditions), 2))


def _with_deleted(slurm: Slurm, cluster: str, columns: str, *options: str) -> str:
    return database.show(slurm, "assoc", columns, f"cluster={cluster}", "withdeleted", "woplimits", *options).lower()
