from datetime import UTC, datetime
from typing import Any

import click

from sacctsync.cli import options
from sacctsync.cli.output import echo, echo_json


@click.command("history")
@options.file
@options.config
@options.timeout
@click.option("--account", "accounts", multiple=True, metavar="NAME", help="Only this account's changes; repeats.")
@click.option("--user", "users", multiple=True, metavar="NAME", help="Only this user's changes; repeats.")
@click.option("--qos", multiple=True, metavar="NAME", help="Only changes to this QOS, or to who may use it; repeats.")
@click.option(
    "--since", metavar="WHEN", help="A date, or a length of time such as 12h. With --slurm, the default is 30d."
)
@click.option("--until", metavar="WHEN", help="The same for the end. A day is included whole.")
@click.option("--slurm", "with_slurm", is_flag=True, help="Also show hand edits, from slurmdbd's transaction log.")
@click.option("-n", "--limit", type=click.IntRange(min=0), help="Entries to show; 0: all. Default: 20, or all as CSV.")
@click.option("-v", "--verbose", is_flag=True, help="List every member, however many.")
@options.output_format("text", "json", "csv")
def history_command(
    accounts: tuple[str, ...],
    users: tuple[str, ...],
    qos: tuple[str, ...],
    since: str | None,
    until: str | None,
    with_slurm: bool,
    limit: int | None,
    verbose: bool,
    output_format: str,
    **inputs: Any,
) -> None:
    """Show who changed what, newest first: each run with the old values, and with --slurm each hand edit.

    To undo a change, revert the file.

    \b
    Examples:
      sacctsync history -c /etc/sacctsync/sacctsync.yaml
      sacctsync history --slurm --account physics --since 7d
      sacctsync history --since 2026-01-01 --until 2026-03-31 --format csv
    """
    from sacctsync.authors.timeline import timeline
    from sacctsync.render.history import history_csv, history_document, history_text
    from sacctsync.render.plan.hand_edits import shown_time
    from sacctsync.run.hand_edits import LOOK_BACK, edits_by_hand
    from sacctsync.run.inputs import Inputs
    from sacctsync.store.history import read_runs
    from sacctsync.store.history_filter import Filter

    settings = Inputs(**inputs).settings()
    start = None if since is None else options.moment_or_ago(since, settings.timezone, "--since")
    end = None if until is None else options.moment_or_ago(until, settings.timezone, "--until", last=True)
    if start and end and start >= end:
        raise click.UsageError("--since is not before --until")
    if with_slurm and not start:
        start = (end or datetime.now(UTC)) - LOOK_BACK
    asked = Filter(_lower(accounts), _lower(users), _lower(qos), start, end)
    most = limit if limit is not None else 0 if output_format == "csv" else 20
    edits = edits_by_hand(settings, asked) if with_slurm else []
    # One more than is shown, to know whether there is more.
    found = timeline(read_runs(settings.state_dir, asked, most and most + 1), edits)
    events = found[: most or None]
    if output_format == "json":
        echo_json(history_document(events, with_slurm=with_slurm))
    elif output_format == "csv":
        click.echo(history_csv(events), nl=False)
    else:
        where = f"The history in {settings.state_dir} " + ("and slurmdbd's log have" if with_slurm else "has")
        which = "such changes" if accounts or users or qos or until else "changes"
        when = f" since {shown_time(start.isoformat())}" if start else ""
        echo(history_text(events, unfolded=verbose) or f"{where} no {which}{when}.")
    if limit is None and len(found) > len(events):
        echo(f"These are the newest {most}; -n 0 shows all.", err=True)


def _lower(names: tuple[str, ...]) -> frozenset[str]:
    return frozenset(map(str.lower, names))
