"""sacctsync history"""

from pathlib import Path

import click

from sacctsync.cli import exit_codes, options


@click.command("history")
@options.file
@options.config
@click.option("--account", "accounts", multiple=True, metavar="NAME", help="Only this account's changes; repeats.")
@click.option("--user", "users", multiple=True, metavar="NAME", help="Only this user's changes; repeats.")
@click.option("-n", "--limit", type=click.IntRange(min=0), default=20, show_default=True, help="Runs to show; 0: all.")
@click.option("-v", "--verbose", is_flag=True, help="List every member, however many.")
@options.output_format("text", "json")
def command(
    file: Path | None,
    config: Path | None,
    accounts: tuple[str, ...],
    users: tuple[str, ...],
    limit: int,
    verbose: bool,
    output_format: str,
) -> int:
    """Show what each run changed, with the old values, newest first.

    To undo a change, revert the file.

    \b
    Examples:
      sacctsync history -c /etc/sacctsync/sacctsync.yaml
      sacctsync history --user alice --limit 0 --format json
    """
    from sacctsync.cli.output import echo, echo_json
    from sacctsync.render.history import history_document, history_text
    from sacctsync.run.observe import Inputs
    from sacctsync.store.history import read_runs

    state_dir = Inputs(file=file, config=config).settings().state_dir
    runs = read_runs(state_dir, set(map(str.lower, accounts)), set(map(str.lower, users)), limit)
    if output_format == "json":
        echo_json(history_document(runs))
    else:
        nothing = f"The history in {state_dir} has no {'such ' if accounts or users else ''}changes."
        echo(history_text(runs, unfolded=verbose) or nothing)
    return exit_codes.DONE
