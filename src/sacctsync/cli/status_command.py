"""sacctsync status"""

import sys
from typing import Any

import click

from sacctsync.cli import exit_codes, options


@click.command("status")
@options.site
@options.state
@click.option("--account", "accounts", multiple=True, metavar="NAME", help="Only this account's subtree; repeats.")
@click.option("--user", "users", multiple=True, metavar="NAME", help="Only this user's associations; repeats.")
@options.output_format("text", "json", "markdown")
@click.option("--exit-code", is_flag=True, help="Exit 2 if there is a finding.")
def command(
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
    from sacctsync.cli.output import echo
    from sacctsync.render.status.json import status_json
    from sacctsync.render.status.markdown import status_markdown
    from sacctsync.render.status.text import status_text
    from sacctsync.run.observe import Inputs, observe_for
    from sacctsync.status.compute import compute_status
    from sacctsync.status.scope import Scope

    given = Inputs(**inputs)
    site = given.optional_site()
    live, groups = observe_for(given, site, detail=True)
    scope = Scope(frozenset(map(str.lower, accounts)), frozenset(map(str.lower, users)))
    status = compute_status(site.settings if site else given.settings(), site, live, groups, scope)
    if output_format == "text":
        echo(status_text(status, terminal=sys.stdout.isatty()))
    else:
        echo(status_json(status) if output_format == "json" else status_markdown(status))
    return exit_codes.PENDING if exit_code and status.findings else exit_codes.DONE
