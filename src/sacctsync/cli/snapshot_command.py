from typing import Any

import click

from sacctsync.cli import exit_codes, options


@click.command("snapshot")
@options.site
def command(**inputs: Any) -> int:
    """Print the live state, for --state.

    It holds its time, the jobs, the groups that the files name, and any others that the group source lists.

    \b
    Example:
      sacctsync snapshot -c sacctsync.yaml > snapshot.json
    """
    from sacctsync.run.observe import Inputs, observe_everything
    from sacctsync.run.snapshot import snapshot_text

    click.echo(snapshot_text(*observe_everything(Inputs(**inputs))))
    return exit_codes.DONE
