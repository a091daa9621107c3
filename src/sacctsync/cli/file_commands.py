"""The commands that read only the files: validate, show and schema."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sacctsync.cli import options
from sacctsync.cli.output import echo, echo_json
from sacctsync.errors import FileError, SyncError

if TYPE_CHECKING:
    from sacctsync.config.site import Site
    from sacctsync.model.live import Groups
    from sacctsync.render.show import Shown
    from sacctsync.run.inputs import Inputs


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
    from sacctsync.config.generating.generator import ROW
    from sacctsync.model.names import counted
    from sacctsync.objects.table import FILES
    from sacctsync.planning.warnings import offline_warnings
    from sacctsync.render.annotations import annotation
    from sacctsync.render.plan.text import warning_lines
    from sacctsync.run.inputs import Inputs

    annotate, repository = output_format == "github", Path(os.environ.get("GITHUB_WORKSPACE", "."))
    try:
        site = Inputs(**inputs).site()
        site.refuse_damaged_exports()
    except FileError as error:
        if annotate:
            for problem in error.problems:
                echo(annotation("error", problem, repository))
        raise  # the log shows an annotation without its place, and GitHub keeps only the first few
    warnings = offline_warnings(site)
    for line in warning_lines(warnings):
        echo(line, err=True)
    if annotate:
        for warning in warnings:
            echo(annotation("warning", warning, repository))
    parts = [counted(len(site.accounts), "account")]
    if searching := [generator for generator in site.entries.generators if generator.kind != ROW]:
        parts[0] += f" and those of {', '.join(map(str, searching))}"
    for word, file in FILES.items():
        if entries := site.entries_in(word):
            parts.append(counted(len(entries), file.noun))
    echo(f"The files are valid: {', '.join(parts)}.")


@click.command("show")
@click.argument("account", required=False)
@click.option("--user", metavar="NAME", help="Show this person's accounts, and why they are in each.")
@options.site
@options.state
@options.at
@options.output_format("text", "json")
def show_command(account: str | None, user: str | None, at: str | None, output_format: str, **inputs: Any) -> None:
    """Show the resolved tree, without Slurm.

    With ACCOUNT or --user, show where each value comes from. Only for delegated accounts is Slurm asked, to list
    what their coordinators have made.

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
    given = Inputs(**inputs)
    site = given.site()
    site = site.at(options.moment(at, site.now.zone)) if at else site
    name = account and account.lower()
    groups = _groups_to_show(site, name, user)
    site = site.with_groups(groups)
    document, lines = _show_user(site, groups, user) if user else show_account(site, name) if name else show_tree(site)
    document, lines = _with_delegated((document, lines), given, site, name, user)
    held = [f"{name} is left out: {cause}" for name, cause in site.generated.left_out.items()]
    for line in warning_lines([*offline_warnings(site), *held]):
        echo(line, err=True)
    if output_format == "json":
        echo_json(document)
    else:
        count = len(site.offline_clusters)
        echo(join_sections([[cluster_heading(cluster, count), *body] for cluster, body in lines.items()]))


def _with_delegated(shown: "Shown", inputs: "Inputs", site: "Site", account: str | None, user: str | None) -> "Shown":
    from sacctsync.planning.delegation import delegates, touches_delegation
    from sacctsync.render.plan.text import warning_lines

    if not delegates(site) or (account and not touches_delegation(site, account)):
        return shown
    from sacctsync.render.delegated import with_made
    from sacctsync.run.delegated import made_by_coordinators

    try:
        return with_made(shown, made_by_coordinators(inputs, site), account, user)
    except SyncError as error:
        for line in warning_lines([f"what coordinators have made is not shown: {error}"]):
            echo(line, err=True)
        return shown


def _groups_to_show(site: "Site", account: str | None, user: str | None) -> "Groups":
    """The groups are looked up only for a person, and where accounts are generated from them."""
    from sacctsync.config.generating.generator import ROW
    from sacctsync.groups.for_site import groups_for
    from sacctsync.groups.present_members import PresentMembers
    from sacctsync.model.live import Groups

    if user:
        unlisted = [PresentMembers((), [user.lower()])]  # so that the user's own groups are asked for
        return groups_for(site, site.offline_clusters, users={user, user.lower()}, present=lambda _: unlisted)
    if all(generator.kind == ROW for generator in site.entries.generators):
        return Groups()
    return groups_for(site, site.offline_clusters, accounts=[account] if account else [])


def _show_user(site: "Site", groups: "Groups", spelling: str) -> "Shown":
    from sacctsync.planning.wanted import make_wanted, why_not_admitted
    from sacctsync.render.plan.text import warning_lines
    from sacctsync.render.show import user_document, user_lines

    user, clusters = spelling.lower(), site.offline_clusters
    wanted = make_wanted(site, groups, clusters)
    warnings = list(dict.fromkeys(wanted.unreadable.values()))
    if cause := why_not_admitted(site.settings, wanted.admitted, user):
        warnings.append(f"{user} is {cause}")
    for line in warning_lines(warnings):
        echo(line, err=True)
    document = {cluster: user_document(site, wanted, cluster, user) for cluster in clusters}
    return document, {cluster: list(user_lines(user, part)) for cluster, part in document.items()}


@click.command("schema")
@click.argument("file", type=click.Choice(["accounts", "qos", "users", "licenses", "settings"]))
def schema_command(file: str) -> None:
    """Print a file's JSON Schema, for editors.

    \b
    Example:
      sacctsync schema accounts > accounts.schema.json
    """
    from sacctsync.loading.schema import json_schema

    click.echo(json.dumps(json_schema(file), indent=2))
