from typing import TYPE_CHECKING, Any

import click

from sacctsync.cli import exit_codes, options

if TYPE_CHECKING:
    from sacctsync.config.site import Site

# What to print as JSON, and each cluster's lines.
Shown = tuple[dict[str, Any], dict[str, list[str]]]


@click.command("show")
@click.argument("account", required=False)
@click.option("--user", metavar="NAME", help="Show this person's accounts, and why they are in each.")
@options.site
@options.output_format("text", "json")
def command(account: str | None, user: str | None, output_format: str, **inputs: Any) -> int:
    """Show the resolved tree, without Slurm.

    With ACCOUNT or --user, show where each value comes from.

    \b
    Examples:
      sacctsync show -f accounts.yaml --cluster alpha
      sacctsync show physics
      sacctsync show --user alice
    """
    from sacctsync.cli.output import echo, echo_json
    from sacctsync.planning.checks import offline_warnings
    from sacctsync.render.plan.text import join_sections, warning_lines
    from sacctsync.render.show.tree import cluster_heading
    from sacctsync.run.observe import Inputs

    if account and user:
        raise click.UsageError("give ACCOUNT or --user, not both")
    site = Inputs(**inputs).site()
    document, lines = _user(site, user) if user else _account(site, account.lower()) if account else _tree(site)
    for line in warning_lines(offline_warnings(site)):
        echo(line, err=True)
    if output_format == "json":
        echo_json(document)
    else:
        count = len(site.offline_clusters)
        echo(join_sections([[cluster_heading(cluster, count), *body] for cluster, body in lines.items()]))
    return exit_codes.DONE


def _tree(site: "Site") -> Shown:
    from sacctsync.render.show.tree import account_document, tree_lines

    trees = {cluster: site.tree(cluster) for cluster in site.offline_clusters}
    return (
        {
            cluster: {name: account_document(site, tree, name) for name in sorted(tree)}
            for cluster, tree in trees.items()
        },
        {cluster: list(tree_lines(tree)) for cluster, tree in trees.items()},
    )


def _account(site: "Site", name: str) -> Shown:
    from sacctsync.errors import SyncError
    from sacctsync.model.names import nearest
    from sacctsync.render.show.origins import account_origins, origin_lines, origins_document
    from sacctsync.render.show.tree import account_document

    trees = {cluster: tree for cluster in site.offline_clusters if name in (tree := site.tree(cluster))}
    if not trees and name in site.accounts:
        raise SyncError(f"{name} exists only on {', '.join(site.accounts[name].clusters)}")
    if not trees:
        raise SyncError(f"the files declare no account {name!r}{nearest(name, site.accounts)}")
    origins = {cluster: origins_document(account_origins(site, tree, name)) for cluster, tree in trees.items()}
    return (
        {c: {name: account_document(site, tree, name) | {"origins": origins[c]}} for c, tree in trees.items()},
        {cluster: [f"  account {name}", *origin_lines(fields, 6)] for cluster, fields in origins.items()},
    )


def _user(site: "Site", spelling: str) -> Shown:
    from sacctsync.cli.output import echo
    from sacctsync.groups.lookup import look_up
    from sacctsync.groups.present_members import PresentMembers
    from sacctsync.planning.wanted import make_wanted, why_not_admitted
    from sacctsync.render.plan.text import warning_lines
    from sacctsync.render.show.origins import user_document, user_lines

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
