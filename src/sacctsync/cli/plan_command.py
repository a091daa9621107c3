from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sacctsync.cli import exit_codes, options
from sacctsync.cli.output import echo, echo_json
from sacctsync.errors import UnreviewedError

if TYPE_CHECKING:
    from sacctsync.config.site import Site
    from sacctsync.model.live import Groups, Live
    from sacctsync.model.plan import Plan


def plan_options(command: options.F) -> options.F:
    """Those that `apply --dry-run` shares."""
    for option in (
        click.option("-v", "--verbose", is_flag=True, help="List every name, reason and shift in shares."),
        click.option("--exit-code", is_flag=True, help="Exit 2 if changes are pending, other than routine ones."),
        click.option("--out", type=options.PATH, help="Also save the plan to this file, for apply --plan."),
        options.output_format("text", "json", "markdown", "commands"),
        options.allow_removals,
        options.prune,
        options.state,
        options.site,
    ):
        command = option(command)
    return command


@click.command("plan")
@plan_options
@options.at
def plan_command(**arguments: Any) -> int:
    """Show what apply would change, and why.

    \b
    Examples:
      sacctsync plan -f accounts.yaml
      sacctsync plan -c sacctsync.yaml --prune --exit-code
      sacctsync plan --at 2027-07-01
      sacctsync plan --state snapshot.json --format markdown --out plan.json
    """
    return run_plan(**arguments)


def run_plan(
    output_format: str,
    exit_code: bool,
    verbose: bool,
    allow_removals: int,
    out: Path | None,
    reviewed: Path | None = None,
    at: str | None = None,
    **arguments: Any,
) -> int:
    from sacctsync.run.head_start import site_with_head_start
    from sacctsync.run.inputs import Inputs

    if at and out:
        raise click.UsageError("a plan for another time cannot be applied, so --out does not go with --at")
    inputs = Inputs(**arguments)
    with site_with_head_start(inputs) as (site, started):
        from sacctsync.render.plan.json import plan_document
        from sacctsync.render.plan.text import plan_text
        from sacctsync.run.hand_edits import attributed
        from sacctsync.run.observe import observe_for, slurm_of
        from sacctsync.run.reconcile import plan_for

        review = reviewer(site, reviewed, as_json=output_format == "json", verbose=verbose)
        live, groups = observe_for(inputs, site, started=started)
    site = site.with_groups(groups).at(live.time, live.timezone)
    if at:
        live = replace(live, time=options.moment(at, site.now.zone))
    plan = plan_for(site, live, groups, allow_removals)
    if not inputs.state and output_format != "commands":
        plan = attributed(plan, live, site.settings, slurm_of(site.settings))
    plan = review(plan, live, groups)
    if out:
        from sacctsync.review.saved_plan import save_plan

        save_plan(out, plan, site, groups)
    del site, review  # leaves their memory to the rendering of a large plan
    if output_format == "json":
        echo_json(plan_document(plan))
    elif output_format == "markdown":
        from sacctsync.render.plan.markdown import plan_markdown

        echo(plan_markdown(plan, live.state, unfolded=verbose))
    elif output_format == "commands":
        from sacctsync.render.plan.commands import plan_commands

        echo(plan_commands(plan, live))
    else:
        echo(plan_text(plan, unfolded=verbose))
    return plan_exit_code(plan, exit_code)


def reviewer(
    site: "Site", reviewed: Path | None, *, as_json: bool, verbose: bool
) -> Callable[["Plan", "Live", "Groups"], "Plan"]:
    """What a plan goes through before it is shown: it gains its impact, and is compared with the reviewed one."""
    from sacctsync.impact.assess import with_impact
    from sacctsync.render.plan.applied import unreviewed_text
    from sacctsync.render.plan.json import change_document, plan_document
    from sacctsync.review.compare import unreviewed
    from sacctsync.review.saved_plan import read_saved_plan

    saved = read_saved_plan(reviewed) if reviewed else None

    def review(plan: "Plan", live: "Live", groups: "Groups") -> "Plan":
        plan = with_impact(plan, live)
        if saved and (refused := unreviewed(saved, plan, site, live, groups)):
            if as_json:
                listed = [change_document(change) for change in refused]
                echo_json(plan_document(plan) | {"result": "unreviewed", "unreviewed": listed})
            raise UnreviewedError(unreviewed_text(refused, str(reviewed), unfolded=verbose))
        return plan

    return review


def plan_exit_code(plan: "Plan", pending_counts: bool) -> int:
    if plan.held:
        return exit_codes.HELD
    is_pending = any(not change.is_routine for change in plan.changes)
    return exit_codes.PENDING if pending_counts and is_pending else exit_codes.DONE
