"""The command that shows what use has cost: statement."""

import re
import sys
from datetime import datetime, timedelta, tzinfo
from typing import Any

import click

from sacctsync.cli import exit_codes, options, spans
from sacctsync.cli.output import echo, echo_json


@click.command("statement")
@click.argument("accounts", nargs=-1, metavar="[ACCOUNT]...")
@options.site
@options.state
@click.option("--month", metavar="YYYY-MM", help="The calendar month. Default: the last one that is over.")
@click.option("--since", metavar="WHEN", help="In place of a month, the start of any span of time.")
@click.option("--until", metavar="WHEN", help="With --since, the end. A day without a time is included.")
@options.output_format("text", "csv", "json", "html")
def statement_command(
    accounts: tuple[str, ...],
    month: str | None,
    since: str | None,
    until: str | None,
    output_format: str,
    **inputs: Any,
) -> int:
    """Show what each customer's jobs have cost, and their credit before and after.

    A customer is an account that names a price list or is granted money, with the accounts below it. Each line has
    the hours, price and cost of one resource, QOS and member. If some use is unknown, there is no statement and the
    exit code is 1.

    \b
    Examples:
      sacctsync statement --month 2026-12 --format csv
      sacctsync statement acme --month 2026-12 --format html > acme.html
    """
    from sacctsync.allocations.costs import month_start
    from sacctsync.allocations.report import Question
    from sacctsync.config.grant import Period
    from sacctsync.render.plan.entries import printable
    from sacctsync.render.usage.statement import statement_csv, statement_document, statement_text
    from sacctsync.run.inputs import Inputs
    from sacctsync.run.usage_report import read_usage

    def question(now: datetime, zone: tzinfo | None) -> Question:
        if month is not None:
            span = Period(options.moment(month, zone, "--month"), options.moment(month, zone, "--month", last=True))
        else:
            end = month_start(now, zone)
            span = spans.span(since, until, now, zone) or Period(month_start(end - timedelta(days=1), zone), end)
        return Question(now, zone, span, tuple(dict.fromkeys(map(str.lower, accounts))), with_credit=True)

    if month is not None and since is not None:
        raise click.UsageError("give --month or --since, not both")
    if month is not None and not re.fullmatch(r"[0-9]{4}-[0-9]{2}", month):
        raise click.BadParameter(f"{month!r} is not a month, such as 2026-12", param_hint="--month")
    if until is not None and since is None:
        raise click.UsageError("--until needs --since")
    statement, warnings = read_usage(Inputs(**inputs), question).statement()
    if output_format == "html":
        from sacctsync.render.usage.page import statement_html

        click.echo(statement_html(statement))
    elif output_format == "csv":
        click.echo(statement_csv(statement), nl=False)
    elif output_format == "json":
        echo_json(statement_document(statement))
    else:
        echo(statement_text(statement, terminal=sys.stdout.isatty()))
    for warning in warnings:
        click.echo(f"warning: {printable(warning)}", err=True)
    return exit_codes.DONE
