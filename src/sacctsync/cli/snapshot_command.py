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
    from sacctsync.store.snapshot import snapshot_text

    given = Inputs(**inputs)
    click.echo(snapshot_text(*observe_everything(given.settings(), given.optional_site())))
    return exit_codes.DONE
