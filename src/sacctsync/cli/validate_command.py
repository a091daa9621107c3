import os
from pathlib import Path
from typing import Any

import click

from sacctsync.cli import exit_codes, options


@click.command("validate")
@options.site
@options.output_format("text", "github")
def command(output_format: str, **inputs: Any) -> int:
    """Check the files, without Slurm.

    Reports every error in one pass, as FILE:LINE. In GitHub Actions, --format github marks the lines.

    \b
    Example:
      sacctsync validate -c sacctsync.yaml
    """
    from sacctsync.cli.output import echo
    from sacctsync.errors import FileError
    from sacctsync.model.names import counted
    from sacctsync.planning.checks import offline_warnings
    from sacctsync.render.annotations import error_annotation, warning_annotation
    from sacctsync.render.plan.text import warning_lines
    from sacctsync.run.observe import Inputs

    annotate, repository = output_format == "github", Path(os.environ.get("GITHUB_WORKSPACE", "."))
    try:
        site = Inputs(**inputs).site()
    except FileError as error:
        for problem in error.problems if annotate else ():
            echo(error_annotation(problem, repository))
        raise  # the log shows an annotation without its place, and GitHub keeps only the first few
    warnings = offline_warnings(site)
    for line in warning_lines(warnings):
        echo(line, err=True)
    for warning in warnings if annotate else ():
        echo(warning_annotation(warning, repository))
    parts = [counted(len(site.accounts), "account")]
    parts += [f"{len(site.qos):,} QOS"] * bool(site.qos) + [counted(len(site.users), "user")] * bool(site.users)
    echo(f"The files are valid: {', '.join(parts)}.")
    return exit_codes.DONE
