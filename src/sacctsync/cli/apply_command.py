import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sacctsync.cli import exit_codes, options
from sacctsync.cli.output import echo, echo_json, progress_bar
from sacctsync.cli.plan_command import plan_exit_code, plan_options, reviewer, run_plan
from sacctsync.errors import SyncError

if TYPE_CHECKING:
    from sacctsync.model.plan import Plan


@click.command("apply")
@plan_options
@click.option(
    "--plan", "reviewed", type=options.PATH, help="Stop if the files ask for a change that this saved plan lacks."
)
@click.option("--dry-run", is_flag=True, help="Only plan.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask. Needed anywhere but on a terminal.")
def apply_command(dry_run: bool, yes: bool, **arguments: Any) -> int:
    """Plan, write, and read back.

    \b
    Examples:
      sacctsync apply -f accounts.yaml
      sacctsync apply -c sacctsync.yaml --prune --yes
      sacctsync apply --plan plan.json --yes
    """
    if dry_run:
        return run_plan(**arguments)
    if arguments.pop("out") or arguments["state"] or arguments["output_format"] not in {"text", "json"}:
        raise click.UsageError("--state, --out, and formats other than text and json, need --dry-run")
    return _apply(yes, **arguments)


def _apply(
    yes: bool,
    output_format: str,
    exit_code: bool,
    verbose: bool,
    allow_removals: int,
    reviewed: Path | None,
    **inputs: Any,
) -> int:
    from sacctsync.config.revision import revision_of
    from sacctsync.monitoring.publisher import published
    from sacctsync.render.plan.applied import applied_text, result_document
    from sacctsync.render.plan.json import plan_document
    from sacctsync.render.plan.text import plan_text
    from sacctsync.run.inputs import Inputs
    from sacctsync.run.reconcile import PAUSE_FILE, Run, reconcile

    as_json = output_format == "json"
    site = Inputs(**inputs, writes=True).site()
    if not yes and not (sys.stdin and sys.stdin.isatty()):
        raise click.UsageError("there is no terminal to ask on: pass --yes to apply, or --dry-run to see the plan")

    def approve(plan: "Plan") -> bool:
        if not (as_json and yes):
            echo(plan_text(plan, unfolded=verbose) + "\n", err=as_json)
        return yes or click.prompt("Type 'yes' to apply", default="", show_default=False, err=True).strip() == "yes"

    review = reviewer(site, reviewed, as_json=as_json, verbose=verbose)
    run = Run("apply", revision_of(site.settings, site.users_files), detail=site.settings.metrics.textfile is not None)
    with progress_bar("Writing") as progress:
        outcome = published(
            site,
            run,
            partial(reconcile, site, approve, run, allow_removals=allow_removals, progress=progress, review=review),
        )
    plan = outcome.plan
    if as_json:
        failed = [*outcome.not_made, *outcome.not_enforced]
        echo_json(plan_document(plan) | result_document(outcome.ending, outcome.final, failed, [*outcome.lost]))
    elif outcome.ending in {"unchanged", "paused"}:
        echo(plan_text(plan, unfolded=verbose))
    elif outcome.ending == "applied":
        echo(applied_text(plan, outcome.final, outcome.made))
    if outcome.ending == "paused":
        echo(f"Nothing was written: runs only report while {site.settings.state_dir / PAUSE_FILE} exists.", err=True)
    if outcome.ending in {"declined", "failed"}:
        raise SyncError(outcome.failure or "not confirmed, so nothing was written")
    return exit_codes.HELD if outcome.held else plan_exit_code(outcome.final, exit_code and outcome.ending == "paused")
