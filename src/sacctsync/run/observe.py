"""Gathers what a plan or a status needs: Slurm's state and the groups."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from tzlocal import get_localzone_name

from sacctsync.config.group_settings import FileSource, GroupSource
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.errors import SyncError
from sacctsync.groups.lookup import look_up
from sacctsync.groups.present_members import present_members
from sacctsync.model.live import Groups, Live
from sacctsync.run.inputs import Inputs
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.controller import unresolved, with_new_uids
from sacctsync.slurm.read.live import read_live
from sacctsync.slurm.rights import require_whole_view
from sacctsync.store.snapshot import read_snapshot


def slurm_of(settings: Settings) -> Slurm:
    return Slurm(settings.slurm.bin_dir, settings.slurm.timeout)


def _read_slurm(settings: Settings, detail: bool) -> Live:
    require_whole_view(slurm_of(settings))
    return read_live(slurm_of(settings), settings.clusters, detail=detail)


def observe(settings: Settings, site: Site | None, *, detail: bool = False) -> tuple[Live, Groups]:
    """Read Slurm, and the groups that the site names."""
    live = _read_slurm(settings, detail)
    if site is None:
        return live, Groups()
    site.refuse_mistyped_keys(live.known_clusters)
    groups = _groups(site, live)
    named = (account.users for cluster in live.clusters for account in site.tree(cluster).values())
    members = {user.lower() for users in (*named, *groups.members.values()) for user in users}
    return with_new_uids(slurm_of(settings), _with_new_names(site, live), members), groups


def _with_new_names(site: Site, live: Live) -> Live:
    due = [name for name, user in site.users.items() if user.renamed_from in live.state.users]
    return replace(live, unresolved=unresolved(slurm_of(site.settings), due))


def observe_everything(settings: Settings, site: Site | None) -> tuple[Live, Groups]:
    """All that a snapshot or an import can use, including groups that no file names yet."""
    zone = settings.timezone.key if settings.timezone else get_localzone_name() or ""
    live = replace(_read_slurm(settings, detail=True), timezone=zone)
    if site:
        return live, _groups(site, live, discover=True)
    return live, look_up(settings.groups, (), known_users=live.state.users.keys(), discover=True)


def observe_for(inputs: Inputs, site: Site | None, *, detail: bool = False) -> tuple[Live, Groups]:
    """As `observe`, or from the snapshot that --state names."""
    settings = site.settings if site else inputs.settings()
    if not inputs.state:
        return observe(settings, site, detail=detail)
    live, groups = read_snapshot(inputs.state)
    if missing := [cluster for cluster in settings.clusters if cluster not in live.clusters]:
        raise SyncError(f"{inputs.state} was taken for {', '.join(live.clusters)}, not for {', '.join(missing)}")
    live = replace(live, clusters=settings.clusters or live.clusters)
    if site is None:
        return live, groups
    site.refuse_mistyped_keys(live.known_clusters)
    if inputs.groups or _is_kept_with_the_files(settings.groups):
        return live, _groups(site, live)
    return live, _as_asked(groups, site.group_names(live.clusters))


def _is_kept_with_the_files(source: GroupSource) -> bool:
    """Such a group file can be edited by the change under review, so the snapshot's copy may be out of date."""
    return isinstance(source, FileSource) and not Path(source.written["path"]).is_absolute() and source.path.exists()


def _groups(site: Site, live: Live, *, discover: bool = False) -> Groups:
    return look_up(
        site.settings.groups,
        site.group_names(live.clusters),
        known_users=_known_users(site, live),
        present=present_members(site, live),
        discover=discover,
    )


def _known_users(site: Site, live: Live) -> set[str]:
    trees = [site.tree(cluster) for cluster in live.clusters]
    return {user for tree in trees for account in tree.values() for user in account.users} | live.state.users.keys()


def _as_asked(stored: Groups, names: Collection[str]) -> Groups:
    """A snapshot's groups under the names that the files use now."""
    members = {name.lower(): users for name, users in stored.members.items()} | dict(stored.members)
    found = {name: members[key] for name in names if (key := name if name in members else name.lower()) in members}
    failures = {name: stored.failures.get(name, "not in the snapshot") for name in names if name not in found}
    return Groups(found, failures, stored.warnings)
