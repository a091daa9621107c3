import json

import click

from sacctsync.cli import exit_codes


@click.command("schema")
@click.argument("file", type=click.Choice(["accounts", "qos", "users", "settings"]))
def command(file: str) -> int:
    """Print a file's JSON Schema, for editors.

    \b
    Example:
      sacctsync schema accounts > accounts.schema.json
    """
    from sacctsync.config.schema import json_schema

    click.echo(json.dumps(json_schema(file), indent=2))
    return exit_codes.DONE
