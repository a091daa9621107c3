"""Finds what a site uses of the settings that sacctsync leaves to sacctmgr."""

from collections.abc import Iterator

from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.quirks.table import Quirk
from sacctsync.slurm import tables
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.database import show


def unmanaged_settings(slurm: Slurm, live: Live) -> Iterator[str]:
    wckeys = tables.rows(show(slurm, "wckey", "cluster,wckey"), 2)
    if names := sorted({name for cluster, name in wckeys if cluster in live.clusters and name.strip("*")}):
        yield f"{some('WCKey', names)}: sacctsync does not manage WCKeys"
    flags = tables.rows(show(slurm, "account", "account,flags"), 2) if Quirk.ACCOUNT_FLAGS.applies(live.release) else ()
    if flagged := [name for name, words in flags if "usersarecoords" in words.lower().split(",")]:
        yield f"the flag UsersAreCoords of {some('account', flagged)}: sacctsync does not manage account flags"
