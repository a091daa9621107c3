"""The commands that report on a running site: status and network."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from sacctsync.cli import exit_codes, options
from sacctsync.cli.output import echo
from sacctsync.errors import SyncError


@click.command("status")
@options.site
@options.state
@click.option("--account", "accounts", multiple=True, metavar="NAME", help="Only this account's subtree; repeats.")
@click.option("--user", "users", multiple=True, metavar="NAME", help="Only this user's associations; repeats.")
@options.output_format("text", "json", "markdown")
@click.option("--exit-code", is_flag=True, help="Exit 2 if there is a finding.")
def status_command(
    accounts: tuple[str, ...], users: tuple[str, ...], output_format: str, exit_code: bool, **inputs: Any
) -> int:
    """Show the controller's side: usage, quotas, drained resources, burst buffers.

    Then list findings, worst first. Without an accounts file, the controller is compared with the database alone.
    Nothing is changed.

    \b
    Examples:
      sacctsync status
      sacctsync status -c sacctsync.yaml --user alice
      sacctsync status --format json --exit-code
    """
    from sacctsync.render.status.formats import status_json, status_markdown, status_text
    from sacctsync.run.inputs import Inputs
    from sacctsync.run.observe import observe_for
    from sacctsync.status.compute import compute_status
    from sacctsync.status.scope import Scope

    given = Inputs(**inputs)
    site = given.optional_site()
    live, groups = observe_for(given, site, detail=True)
    scope = Scope(frozenset(map(str.lower, accounts)), frozenset(map(str.lower, users)))
    status = compute_status(site.settings if site else given.settings(), site, live, groups, scope)
    if output_format == "text":
        echo(status_text(status, terminal=sys.stdout.isatty()))
        for user in sorted(scope.users):
            echo(f"For the limits and the waiting jobs of {user}: sacctsync why --user {user}")
    else:
        echo(status_json(status) if output_format == "json" else status_markdown(status))
    return exit_codes.PENDING if exit_code and status.findings else exit_codes.DONE


def _moment(_context: click.Context, _option: click.Parameter, text: str) -> datetime:
    from sacctsync.model.units import parse_span

    now = datetime.now(UTC).replace(microsecond=0)
    try:
        span = text[-1:].isalpha() and "-" not in text
        moment = (now - timedelta(seconds=parse_span(text)) if span else datetime.fromisoformat(text)).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is neither a time such as 12h or 30d nor a date, YYYY-MM-DD") from None
    if not 86400 < moment.timestamp() <= datetime.now(UTC).timestamp():  # `now` is cut to the second
        raise click.BadParameter(f"{text!r} is not between 1970 and now")
    return moment


@click.command("network")
@options.config
@options.cluster
@options.timeout
@click.option(
    "--since",
    default="7d",
    show_default=True,
    callback=_moment,
    metavar="WHEN",
    help="A length of time such as 12h, or YYYY-MM-DD[THH:MM].",
)
@click.option("--profile-dir", type=options.PATH, help="Where the profiles are. Default: the cluster's ProfileHDF5Dir.")
@options.output_format("text", "json", "csv")
def network_command(since: datetime, profile_dir: Path | None, output_format: str, **inputs: Any) -> int:
    """Show network traffic by account, from job profiles.

    The counters are the node's, not the job's. No profile is changed or deleted. If one cannot be read, the rest is
    shown and the exit code is 1.

    \b
    Examples:
      sacctsync network --since 24h
      sacctsync network --since 2026-01-01 --format csv
    """
    from sacctsync.network.profiles import read_traffic
    from sacctsync.network.report import traffic_csv, traffic_json, traffic_notes, traffic_text
    from sacctsync.run.inputs import Inputs
    from sacctsync.run.observe import slurm_of

    settings = Inputs(**inputs).settings()
    if profile_dir and len(settings.clusters) > 1:
        raise click.UsageError("--profile-dir holds the profiles of one cluster: name it with --cluster")
    if profile_dir and not profile_dir.is_dir():
        raise SyncError(f"--profile-dir: {profile_dir} is not a folder")
    traffic = read_traffic(slurm_of(settings), settings.clusters, since, profile_dir and profile_dir.resolve())
    click.echo({"text": traffic_text, "json": traffic_json, "csv": traffic_csv}[output_format](traffic), nl=False)
    if output_format == "csv":
        click.echo("\n".join(traffic_notes(traffic)), err=True)
    for warning in traffic.warnings:
        click.echo(f"warning: {warning}", err=True)
    for cause in traffic.unreadable:
        click.echo(f"error: not counted: {cause}", err=True)
    return exit_codes.ERROR if traffic.unreadable else exit_codes.DONE
