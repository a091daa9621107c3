"""Gathers what a plan or a status needs: Slurm's state and the groups."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from sacctsync.allocations.revisions import repriced_since
from sacctsync.config.generating.sources import why_cut
from sacctsync.config.group_settings import FileSource, GroupSource
from sacctsync.config.host_zone import host_zone_name
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.errors import SyncError
from sacctsync.groups.for_site import groups_for, stored_groups_for
from sacctsync.groups.lookup import look_up
from sacctsync.groups.present_members import present_members
from sacctsync.model.live import Export, Groups, Live
from sacctsync.objects.table import KINDS
from sacctsync.run.exports import checked_exports, unfinished_users_files
from sacctsync.run.inputs import Inputs
from sacctsync.run.job_usage import period_bounds, with_job_usage
from sacctsync.slurm.client import Slurm, Started
from sacctsync.slurm.read.controller import unresolved, with_new_uids
from sacctsync.slurm.read.live import read_live
from sacctsync.slurm.rights import require_whole_view
from sacctsync.store.applied import load_applied
from sacctsync.store.snapshot import read_snapshot


def slurm_of(settings: Settings) -> Slurm:
    return Slurm(settings.slurm.bin_dir, settings.slurm.timeout)


def read_slurm(settings: Settings, detail: bool, started: Started | None = None) -> Live:
    slurm = replace(slurm_of(settings), started=started or {})
    require_whole_view(slurm)
    kinds = [kind for kind in KINDS if detail or kind.is_needed(settings)]
    live = read_live(slurm, settings.clusters, detail=detail, kinds=kinds)
    return replace(live, applied=load_applied(settings.state_dir))


def observe(
    settings: Settings,
    site: Site | None,
    *,
    detail: bool = False,
    slurm: Slurm | None = None,
    started: Started | None = None,
) -> tuple[Live, Groups]:
    """Read Slurm, the groups that the site names, and what its allocations have used. `slurm` is for the last."""
    live = read_slurm(settings, detail, started)
    if site is None:
        return live, Groups()
    doubtful = {name: export for name, export in checked_exports(site).items() if why_cut(export, export)}
    groups = groups_of(site, live, exports=doubtful)
    site = site.with_groups(groups)
    if unfinished := unfinished_users_files(site):  # only now, since generated accounts can name more
        groups = replace(groups, unfinished=unfinished)
    site.refuse_mistyped_keys(live.known_clusters)
    named = (account.users for cluster in live.clusters for account in site.tree(cluster).values())
    members = {user.lower() for users in (*named, *groups.members.values()) for user in users}
    live = with_new_uids(slurm_of(settings), _with_new_names(site, live), members)
    site = site.at(live.time)
    bounds = period_bounds(site, live.clusters, live.time)
    for cluster in live.clusters:  # so that the plan can say what an edit of past prices costs
        if repriced := repriced_since(site, live, cluster):
            bounds.setdefault(cluster, set()).update(repriced.values())
    return with_job_usage(slurm or slurm_of(settings), settings, live, bounds), groups


def _with_new_names(site: Site, live: Live) -> Live:
    due = [name for name, user in site.users.items() if user.renamed_from in live.state.users]
    return replace(live, unresolved=unresolved(slurm_of(site.settings), due))


def observe_everything(settings: Settings, site: Site | None) -> tuple[Live, Groups]:
    """All that a snapshot or an import can use, including groups that no file names yet."""
    zone = settings.timezone.key if settings.timezone else host_zone_name()
    live = replace(read_slurm(settings, detail=True), timezone=zone)
    if site:
        return live, groups_of(site, live, discover=True, exports=checked_exports(site))
    return live, look_up(settings.groups, (), known_users=live.state.users.keys(), discover=True)


def observe_for(
    inputs: Inputs, site: Site | None, *, detail: bool = False, started: Started | None = None
) -> tuple[Live, Groups]:
    """As `observe`, or from the snapshot that --state names."""
    settings = site.settings if site else inputs.settings()
    if not inputs.state:
        return observe(settings, site, detail=detail, started=started)
    live, groups = read_snapshot(inputs.state)
    if missing := [cluster for cluster in settings.clusters if cluster not in live.clusters]:
        raise SyncError(f"{inputs.state} was taken for {', '.join(live.clusters)}, not for {', '.join(missing)}")
    live = replace(live, clusters=settings.clusters or live.clusters)
    if site is None:
        return live, groups
    if inputs.groups or _is_kept_with_the_files(settings.groups):
        groups = groups_of(site, live, exports=groups.exports)
    else:
        groups = stored_groups_for(site, live.clusters, replace(groups, accounts=frozenset(live.state.accounts)))
    site.with_groups(groups).refuse_mistyped_keys(live.known_clusters)
    return live, groups


def _is_kept_with_the_files(source: GroupSource) -> bool:
    """Such a group file can be edited by the change under review, so the snapshot's copy may be out of date."""
    return isinstance(source, FileSource) and not Path(source.written["path"]).is_absolute() and source.path.exists()


def groups_of(site: Site, live: Live, *, discover: bool = False, exports: Mapping[str, Export] | None = None) -> Groups:
    return groups_for(
        site,
        live.clusters,
        users=live.state.users,
        accounts=live.state.accounts,
        present=lambda known: present_members(known, live),
        discover=discover,
        exports=exports,
    )
