"""The command that shows balances: usage."""

import sys
from contextlib import suppress
from datetime import datetime, timedelta, tzinfo
from typing import TYPE_CHECKING, Any

import click

from sacctsync.cli import exit_codes, options
from sacctsync.cli.output import echo, echo_json

if TYPE_CHECKING:
    from sacctsync.config.grant import Period


@click.command("usage")
@click.argument("accounts", nargs=-1, metavar="[ACCOUNT]...")
@options.site
@options.state
@click.option("--at", metavar="WHEN", help="Show the period that holds this time. Default: now.")
@click.option("--since", metavar="WHEN", help="Show the use from this time on, or in a span such as 7d.")
@click.option("--until", metavar="WHEN", help="With --since, the end. A day without a time is included.")
@click.option("--tres", multiple=True, metavar="NAME", help="Show this TRES too, such as billing; repeats.")
@options.output_format("text", "csv", "json", "html")
def usage_command(
    accounts: tuple[str, ...],
    at: str | None,
    since: str | None,
    until: str | None,
    tres: tuple[str, ...],
    output_format: str,
    **inputs: Any,
) -> int:
    """Show what each account was granted, has used and has left.

    A named account also gets each member's and sub-account's part. Without an allocation, the period is the calendar
    month. If some use cannot be read, the rest is shown and the exit code is 1.

    \b
    Examples:
      sacctsync usage
      sacctsync usage physics --format html > physics.html
      sacctsync usage --since 2026-01-01 --until 2026-12-31 --format csv
    """
    from sacctsync.allocations.report import Question
    from sacctsync.render.plan.entries import printable
    from sacctsync.render.usage.data import usage_csv, usage_document
    from sacctsync.render.usage.text import usage_text
    from sacctsync.run.inputs import Inputs
    from sacctsync.run.usage_report import report_usage

    def question(now: datetime, zone: tzinfo | None) -> Question:
        names, resources = (tuple(dict.fromkeys(map(str.lower, given))) for given in (accounts, tres))
        time = now if at is None else options.moment(at, zone)
        return Question(time, zone, _span(since, until, now, zone), names, resources)

    if at is not None and since is not None:
        raise click.UsageError("--at picks a period, and --since replaces the period: give only one of them")
    if until is not None and since is None:
        raise click.UsageError("--until needs --since")
    report = report_usage(Inputs(**inputs), question)
    if output_format == "html":
        from sacctsync.render.usage.page import usage_html

        click.echo(usage_html(report))
    elif output_format == "csv":
        click.echo(usage_csv(report), nl=False)
    elif output_format == "json":
        echo_json(usage_document(report))
    else:
        echo(usage_text(report, terminal=sys.stdout.isatty()))
    for kind, messages in (("warning", report.warnings), ("error", report.errors)):
        for message in messages:
            click.echo(f"{kind}: {printable(message)}", err=True)
    return exit_codes.ERROR if report.errors else exit_codes.DONE


def _span(since: str | None, until: str | None, now: datetime, zone: tzinfo | None) -> "Period | None":
    from sacctsync.config.grant import Period

    if since is None:
        return None
    start = _moment(since, now, zone, "--since")
    end = None if until is None else _moment(until, now, zone, "--until", last=True)
    if end and end <= start:
        raise click.BadParameter(f"{until} is not after --since, {since}", param_hint="--until")
    return Period(start, end)


def _moment(text: str, now: datetime, zone: tzinfo | None, option: str, *, last: bool = False) -> datetime:
    """A span such as 7d counts back from the time of the reading, which can be a snapshot's."""
    from sacctsync.model.units import parse_span

    if text[-1:].isalpha():
        with suppress(ValueError):
            return (now - timedelta(seconds=parse_span(text))).astimezone(zone)
    return options.moment(text, zone, option, last=last)
