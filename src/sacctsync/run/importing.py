"""Writes a live site's files into a folder, and proves them with a plan."""

from dataclasses import replace
from pathlib import Path

from sacctsync.adopt.files import Adoption, adopt
from sacctsync.errors import SyncError
from sacctsync.model.plan import Plan
from sacctsync.run.inputs import SETTINGS_FILE, Inputs
from sacctsync.run.job_usage import period_bounds, with_job_usage
from sacctsync.run.observe import observe_everything, slurm_of
from sacctsync.run.reconcile import plan_for


def import_site(inputs: Inputs, folder: Path) -> tuple[Adoption, Plan]:
    """What was written, and its plan with --prune against the state that it came from."""
    settings = inputs.settings()
    live, groups = observe_everything(settings, None)
    adoption = adopt(live, groups, settings)
    if taken := [name for name in adoption.files if (folder / name).exists() or (folder / name).is_symlink()]:
        raise SyncError(f"{folder} already has {', '.join(taken)}; nothing was written")
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in adoption.files.items():
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(text)
    site = Inputs(config=folder / SETTINGS_FILE, prune=True).site()
    live = replace(live, clusters=adoption.clusters)
    live = with_job_usage(slurm_of(settings), settings, live, period_bounds(site, live.clusters, live.time))
    return adoption, plan_for(site, live, groups)
