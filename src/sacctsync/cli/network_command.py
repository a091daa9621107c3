"""sacctsync network"""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import click

from sacctsync.cli import exit_codes, options


def _moment(_context: click.Context, _option: click.Parameter, text: str) -> datetime:
    from sacctsync.model.units import parse_span

    now = datetime.now(UTC).replace(microsecond=0)
    try:
        span = text[-1:].isalpha() and "-" not in text
        moment = (now - timedelta(seconds=parse_span(text)) if span else datetime.fromisoformat(text)).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is neither a time such as 12h or 30d nor a date, YYYY-MM-DD") from None
    if not 86400 < moment.timestamp() <= now.timestamp():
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
def command(since: datetime, profile_dir: Path | None, output_format: str, **inputs: Any) -> int:
    """Show network traffic by account, from job profiles.

    The counters are the node's, not the job's. No profile is changed or deleted. If one cannot be read, the rest is
    shown and the exit code is 1.

    \b
    Examples:
      sacctsync network --since 24h
      sacctsync network --since 2026-01-01 --format csv
    """
    from sacctsync.errors import SyncError
    from sacctsync.network.profiles import read_traffic
    from sacctsync.network.report import traffic_csv, traffic_json, traffic_notes, traffic_text
    from sacctsync.run.observe import Inputs, slurm_of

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
