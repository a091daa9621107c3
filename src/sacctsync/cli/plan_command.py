from typing import TYPE_CHECKING, Any

import click

from sacctsync.cli import exit_codes, options

if TYPE_CHECKING:
    from sacctsync.model.plan import Plan


def plan_options(command: options.F) -> options.F:
    """Those that `apply --dry-run` shares."""
    for option in (
        click.option("-v", "--verbose", is_flag=True, help="List every member, however many."),
        click.option("--exit-code", is_flag=True, help="Exit 2 if changes are pending."),
        options.output_format("text", "json", "commands"),
        options.allow_removals,
        options.prune,
        options.state,
        options.site,
    ):
        command = option(command)
    return command


@click.command("plan")
@plan_options
def command(**arguments: Any) -> int:
    """Show what apply would change, and why.

    \b
    Examples:
      sacctsync plan -f accounts.yaml
      sacctsync plan -c sacctsync.yaml --prune --exit-code
      sacctsync plan --state snapshot.json --format json
    """
    return run_plan(**arguments)


def run_plan(output_format: str, exit_code: bool, verbose: bool, allow_removals: int, **arguments: Any) -> int:
    from sacctsync.cli.output import echo, echo_json
    from sacctsync.render.plan_json import plan_document
    from sacctsync.render.plan_text import plan_text
    from sacctsync.run.observe import Inputs, observe_for
    from sacctsync.run.reconcile import plan_for

    inputs = Inputs(**arguments)
    site = inputs.site()
    live, groups = observe_for(inputs, site)
    plan = plan_for(site, live, groups, allow_removals)
    if output_format == "json":
        echo_json(plan_document(plan))
    elif output_format == "commands":
        from sacctsync.render.plan_commands import plan_commands

        echo(plan_commands(plan, live))
    else:
        echo(plan_text(plan, unfolded=verbose))
    return plan_exit_code(plan, exit_code)


def plan_exit_code(plan: "Plan", pending_counts: bool) -> int:
    if plan.held:
        return exit_codes.HELD
    return exit_codes.PENDING if pending_counts and plan.changes else exit_codes.DONE
