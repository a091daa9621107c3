"""The command that shows balances: usage."""

import sys
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

import click

from sacctsync.cli import exit_codes, options, spans
from sacctsync.cli.output import echo, echo_json

if TYPE_CHECKING:
    from sacctsync.run.usage_reading import Reading


@click.command("usage")
@click.argument("accounts", nargs=-1, metavar="[ACCOUNT]...")
@options.site
@options.state
@click.option("--at", metavar="WHEN", help="Show the period that holds this time. Default: now.")
@click.option("--since", metavar="WHEN", help="Show the use from this time on, or in a span such as 7d.")
@click.option("--until", metavar="WHEN", help="With --since, the end. A day without a time is included.")
@click.option("--tres", multiple=True, metavar="NAME", help="Show this TRES too, such as billing; repeats.")
@click.option(
    "--by",
    multiple=True,
    metavar="KEYS",
    help="One flat table by any of month, cluster, account, user, qos, partition and wckey, with commas between.",
)
@click.option(
    "--depth",
    type=click.IntRange(min=0),
    metavar="N",
    help="Roll accounts up to this level, where 1 is just below root. It implies --by account.",
)
@click.option("--raw", is_flag=True, help="Show hours without the usage factor of their QOS, and no balance.")
@options.output_format("text", "csv", "json", "html")
def usage_command(
    accounts: tuple[str, ...],
    at: str | None,
    since: str | None,
    until: str | None,
    tres: tuple[str, ...],
    by: tuple[str, ...],
    depth: int | None,
    raw: bool,
    output_format: str,
    **inputs: Any,
) -> int:
    """Show what each account was granted, has used and has left.

    A named account also gets each member's and sub-account's part. Without an allocation, the period is the calendar
    month. With --by, each hour stands in one row of one table. If some use cannot be read, the rest is shown and the
    exit code is 1.

    \b
    Examples:
      sacctsync usage
      sacctsync usage physics --format html > physics.html
      sacctsync usage --since 2026-01-01 --until 2026-12-31 --by month --depth 1 --format csv
    """
    from sacctsync.allocations.report import Question
    from sacctsync.render.plan.entries import printable
    from sacctsync.run.inputs import Inputs
    from sacctsync.run.usage_report import read_usage

    def question(now: datetime, zone: tzinfo | None) -> Question:
        names, resources = (tuple(dict.fromkeys(map(str.lower, given))) for given in (accounts, tres))
        time = now if at is None else options.moment(at, zone)
        asked = Question(time, zone, spans.span(since, until, now, zone), names, resources, raw=raw)
        if keys:
            return asked._replace(span=asked.span or asked.month, by=keys, depth=depth)
        return asked._replace(with_summary=output_format == "html" and len(names) != 1)

    if at is not None and since is not None:
        raise click.UsageError("--at picks a period, and --since replaces the period: give only one of them")
    if until is not None and since is None:
        raise click.UsageError("--until needs --since")
    keys = _keys(by if depth is None else (*by, "account"))
    reading = read_usage(Inputs(**inputs), question)
    warnings, errors = (_show_table if keys else _show_balances)(reading, output_format)
    for kind, messages in (("warning", warnings), ("error", errors)):
        for message in messages:
            click.echo(f"{kind}: {printable(message)}", err=True)
    return exit_codes.ERROR if errors else exit_codes.DONE


def _keys(given: Sequence[str]) -> list[str]:
    from sacctsync.allocations.breakdown import KEYS
    from sacctsync.model.names import nearest

    keys = list(dict.fromkeys(key.strip().lower() for text in given for key in text.split(",")))
    for key in keys:
        if key not in KEYS:
            raise click.BadParameter(f"{key!r} is none of {', '.join(KEYS)}{nearest(key, KEYS)}", param_hint="--by")
    return keys


def _show_balances(reading: "Reading", output_format: str) -> tuple[Sequence[str], Sequence[str]]:
    """Returns the warnings and the errors."""
    from sacctsync.render.usage.data import usage_csv, usage_document
    from sacctsync.render.usage.text import usage_text

    report = reading.report()
    if output_format == "html":
        from sacctsync.render.usage.page import usage_html

        summary = reading.summary(report)
        click.echo(usage_html(report, summary))
        return report.warnings, report.errors or (summary.departments.errors if summary else ())
    if output_format == "csv":
        click.echo(usage_csv(report), nl=False)
    elif output_format == "json":
        echo_json(usage_document(report))
    else:
        echo(usage_text(report, terminal=sys.stdout.isatty()))
    return report.warnings, report.errors


def _show_table(reading: "Reading", output_format: str) -> tuple[Sequence[str], Sequence[str]]:
    from sacctsync.render.usage.breakdown import breakdown_csv, breakdown_document, breakdown_text

    table, warnings = reading.breakdown()
    if output_format == "html":
        from sacctsync.render.usage.page import breakdown_html

        click.echo(breakdown_html(table, warnings))
    elif output_format == "csv":
        click.echo(breakdown_csv(table), nl=False)
    elif output_format == "json":
        echo_json(breakdown_document(table, warnings))
    else:
        echo(breakdown_text(table, terminal=sys.stdout.isatty()))
    return warnings, table.errors
