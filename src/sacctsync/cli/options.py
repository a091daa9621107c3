"""Options that several commands share. A command collects them in `**inputs` and passes them to `Inputs`."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])

# Not exists=True: a missing file is an error like any other, not wrong usage.
PATH = click.Path(path_type=Path, readable=False)

file = click.option("-f", "--file", type=PATH, help="The accounts file, or a folder of them.")
config = click.option(
    "-c", "--config", type=PATH, help="The settings file. Without -f or -c: ./sacctsync.yaml, else ./accounts.yaml."
)
no_settings = click.option("--no-settings", is_flag=True, help="Read no settings, even if there is a sacctsync.yaml.")
cluster = click.option(
    "--cluster", "clusters", multiple=True, metavar="NAME", help="A cluster to serve; repeats. Default: the local one."
)
groups = click.option("--groups", type=PATH, help="Read the groups from this group(5) file.")
timeout = click.option(
    "--timeout",
    type=click.FloatRange(min=0, max=86400, min_open=True),
    metavar="SECONDS",
    help="The time limit of each Slurm call.",
)
state = click.option(
    "--state",
    type=PATH,
    help="A snapshot to use in place of Slurm and the groups. A group file at a relative path is still read.",
)
at = click.option("--at", metavar="WHEN", help="Give the result at this time, such as 2027-06-30T17:00.")
prune = click.option("--prune", is_flag=True, help="Remove users and accounts that the files do not want.")
allow_removals = click.option(
    "--allow-removals",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Let up to N removals pass the guards on size, empty groups and admins.",
)


def site(command: F) -> F:
    """-f, -c, --no-settings, --cluster, --groups and --timeout."""
    return file(config(no_settings(cluster(groups(timeout(command))))))


def output_format(*formats: str) -> Callable[[F], F]:
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", "output_format", type=choice, default=formats[0], show_default=True)


def moment(text: str, zone: tzinfo | None, option: str = "--at", *, last: bool = False) -> datetime:
    """What the option says. A day or a month means its start, or with `last` its end."""
    from sacctsync.config.dates import parse_when

    try:
        return parse_when(text, last=True).end(zone) if last else parse_when(text).start(zone)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint=option) from None


def moment_or_ago(text: str, zone: tzinfo | None, option: str, *, last: bool = False) -> datetime:
    """As `moment`, or a length of time back from now, such as 12h. In UTC."""
    from sacctsync.model.units import parse_span

    if not (text.isalnum() and text[0].isdigit() and text[-1].isalpha()):
        return moment(text, zone, option, last=last).astimezone(UTC)
    try:
        return datetime.now(UTC) - timedelta(seconds=parse_span(text))
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint=option) from None
