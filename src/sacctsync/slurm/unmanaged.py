"""Finds what a site uses of the settings that sacctsync leaves to sacctmgr."""

from collections.abc import Iterator

from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.slurm import tables
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.database import show

_ACCOUNT_FLAGS_SINCE = (24, 11)


def unmanaged_settings(slurm: Slurm, live: Live) -> Iterator[str]:
    wckeys = tables.rows(show(slurm, "wckey", "cluster,wckey"), 2)
    if names := sorted({name for cluster, name in wckeys if cluster in live.clusters and name.strip("*")}):
        yield f"{some('WCKey', names)}: sacctsync does not manage WCKeys"
    flags = tables.rows(show(slurm, "account", "account,flags"), 2) if live.version >= _ACCOUNT_FLAGS_SINCE else ()
    if flagged := [name for name, words in flags if "usersarecoords" in words.lower().split(",")]:
        yield f"the flag UsersAreCoords of {some('account', flagged)}: sacctsync does not manage account flags"
