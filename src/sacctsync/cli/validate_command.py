from typing import Any

import click

from sacctsync.cli import exit_codes, options


@click.command("validate")
@options.site
def command(**inputs: Any) -> int:
    """Check the files, without Slurm.

    Reports every error in one pass, as FILE:LINE.

    \b
    Example:
      sacctsync validate -c sacctsync.yaml
    """
    from sacctsync.cli.output import echo
    from sacctsync.model.names import counted
    from sacctsync.planning.checks import offline_warnings
    from sacctsync.render.plan_text import warning_lines
    from sacctsync.run.observe import Inputs

    site = Inputs(**inputs).site()
    for line in warning_lines(offline_warnings(site)):
        echo(line, err=True)
    parts = [counted(len(site.accounts), "account")]
    parts += [f"{len(site.qos):,} QOS"] * bool(site.qos) + [counted(len(site.users), "user")] * bool(site.users)
    echo(f"The files are valid: {', '.join(parts)}.")
    return exit_codes.DONE
