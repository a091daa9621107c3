"""The commands that copy the live state into files: snapshot and import."""

from pathlib import Path
from typing import Any

import click

from sacctsync.cli import options
from sacctsync.cli.output import echo


@click.command("snapshot")
@options.site
@click.option(
    "--usage-since",
    metavar="WHEN",
    help="Hold usage back to this day, or for a span such as 366d.",
)
def snapshot_command(usage_since: str | None, **inputs: Any) -> None:
    """Print the live state, for --state.

    It holds its time, the jobs, the groups that the files name, and any others that the group source lists. It
    also holds what jobs have used this month, and in the periods that the allocations need. To review a new
    allocation, it must reach back to the start of its period.

    \b
    Example:
      sacctsync snapshot -c sacctsync.yaml > snapshot.json
    """
    from sacctsync.run.inputs import Inputs
    from sacctsync.run.observe import observe_everything
    from sacctsync.run.usage_report import with_snapshot_usage
    from sacctsync.store.snapshot import snapshot_text

    given = Inputs(**inputs)
    settings, site = given.settings(), given.optional_site()
    since = [] if usage_since is None else [options.moment_or_ago(usage_since, settings.timezone, "--usage-since")]
    live, groups = observe_everything(settings, site)
    click.echo(snapshot_text(with_snapshot_usage(settings, site, live, groups, since), groups))


@click.command("import")
@click.option("--out", type=options.PATH, required=True, metavar="DIR", help="The folder for the new files.")
@options.config
@options.cluster
@options.groups
@options.timeout
def import_command(out: Path, **inputs: Any) -> None:
    """Write files from the live state.

    Their plan is empty. Where an account's members are exactly a group's, the group is named. What
    many accounts repeat becomes a template. Nothing is overwritten, and Slurm is only read.

    \b
    Example:
      sacctsync import --cluster alpha --cluster beta --out site/
    """
    from sacctsync.model.names import counted
    from sacctsync.render.plan.entries import printable
    from sacctsync.render.plan.text import join_sections, plan_text
    from sacctsync.run.importing import import_site
    from sacctsync.run.inputs import SETTINGS_FILE, Inputs

    adoption, plan = import_site(Inputs(**inputs), out)
    wrote = f"Wrote {counted(adoption.accounts, 'account')} to {out}: {', '.join(adoption.files)}."
    lists = [
        [heading, *(f"  - {printable(line)}" for line in lines)]
        for heading, lines in (
            ("Not expressed:", adoption.notes),
            ("These accounts list their users, but a group nearly matches:", adoption.near_misses),
        )
        if lines
    ]
    proof = f"The plan is empty: sacctsync plan -c {out / SETTINGS_FILE} --prune"
    echo(join_sections([[wrote], *lists, [plan_text(plan) if plan.changes or plan.held else proof]]))
