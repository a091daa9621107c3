"""The commands that read only the files: validate, show and schema."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sacctsync.cli import options
from sacctsync.cli.output import echo, echo_json
from sacctsync.errors import FileError

if TYPE_CHECKING:
    from sacctsync.config.site import Site
    from sacctsync.render.show import Shown


@click.command("validate")
@options.site
@options.output_format("text", "github")
def validate_command(output_format: str, **inputs: Any) -> None:
    """Check the files, without Slurm.

    Reports every error in one pass, as FILE:LINE. In GitHub Actions, --format github marks the lines.

    \b
    Example:
      sacctsync validate -c sacctsync.yaml
    """
    from sacctsync.model.names import counted
    from sacctsync.planning.warnings import offline_warnings
    from sacctsync.render.annotations import annotation
    from sacctsync.render.plan.text import warning_lines
    from sacctsync.run.inputs import Inputs

    annotate, repository = output_format == "github", Path(os.environ.get("GITHUB_WORKSPACE", "."))
    try:
        site = Inputs(**inputs).site()
    except FileError as error:
        for problem in error.problems if annotate else ():
            echo(annotation("error", problem, repository))
        raise  # the log shows an annotation without its place, and GitHub keeps only the first few
    warnings = offline_warnings(site)
    for line in warning_lines(warnings):
        echo(line, err=True)
    for warning in warnings if annotate else ():
        echo(annotation("warning", warning, repository))
    parts = [counted(len(site.accounts), "account")]
    parts += [f"{len(site.qos):,} QOS"] * bool(site.qos) + [counted(len(site.users), "user")] * bool(site.users)
    echo(f"The files are valid: {', '.join(parts)}.")


@click.command("show")
@click.argument("account", required=False)
@click.option("--user", metavar="NAME", help="Show this person's accounts, and why they are in each.")
@options.site
@options.at
@options.output_format("text", "json")
def show_command(account: str | None, user: str | None, at: str | None, output_format: str, **inputs: Any) -> None:
    """Show the resolved tree, without Slurm.

    With ACCOUNT or --user, show where each value comes from.

    \b
    Examples:
      sacctsync show -f accounts.yaml --cluster alpha
      sacctsync show physics
      sacctsync show --user alice
    """
    from sacctsync.planning.warnings import offline_warnings
    from sacctsync.render.plan.text import join_sections, warning_lines
    from sacctsync.render.show import cluster_heading, show_account, show_tree
    from sacctsync.run.inputs import Inputs

    if account and user:
        raise click.UsageError("give ACCOUNT or --user, not both")
    site = Inputs(**inputs).site()
    site = site.at(options.moment(at, site.now.zone)) if at else site
    name = account and account.lower()
    document, lines = _show_user(site, user) if user else show_account(site, name) if name else show_tree(site)
    for line in warning_lines(offline_warnings(site)):
        echo(line, err=True)
    if output_format == "json":
        echo_json(document)
    else:
        count = len(site.offline_clusters)
        echo(join_sections([[cluster_heading(cluster, count), *body] for cluster, body in lines.items()]))


def _show_user(site: "Site", spelling: str) -> "Shown":
    from sacctsync.groups.lookup import look_up
    from sacctsync.groups.present_members import PresentMembers
    from sacctsync.planning.wanted import make_wanted, why_not_admitted
    from sacctsync.render.plan.text import warning_lines
    from sacctsync.render.show import user_document, user_lines

    user, clusters = spelling.lower(), site.offline_clusters
    unlisted = [PresentMembers((), [user])]  # so that the user's own groups are asked for
    groups = look_up(site.settings.groups, site.group_names(clusters), known_users={spelling, user}, present=unlisted)
    wanted = make_wanted(site, groups, clusters)
    warnings = list(dict.fromkeys(wanted.unreadable.values()))
    if cause := why_not_admitted(site.settings, wanted.admitted, user):
        warnings.append(f"{user} is {cause}")
    for line in warning_lines(warnings):
        echo(line, err=True)
    document = {cluster: user_document(site, wanted, cluster, user) for cluster in clusters}
    return document, {cluster: list(user_lines(user, part)) for cluster, part in document.items()}


@click.command("schema")
@click.argument("file", type=click.Choice(["accounts", "qos", "users", "settings"]))
def schema_command(file: str) -> None:
    """Print a file's JSON Schema, for editors.

    \b
    Example:
      sacctsync schema accounts > accounts.schema.json
    """
    from sacctsync.config.schema import json_schema

    click.echo(json.dumps(json_schema(file), indent=2))
