"""The command for the help desk: why does this job wait, and what binds this user?"""

import os
from typing import Any

import click

from sacctsync.cli import options
from sacctsync.cli.output import echo, echo_json


@click.command("why")
@click.argument("job", required=False)
@click.option("--user", metavar="NAME", help="Explain this user's accounts, limits and waiting jobs.")
@options.site
@options.state
@options.output_format("text", "json")
def why_command(job: str | None, user: str | None, output_format: str, **inputs: Any) -> None:
    """Say why a job waits, or what limits a user has. With neither, it is about you.

    It lists every limit that holds a job, with its use, who uses it and when it should clear. It needs no files, but
    with them it names the line that set each limit. Nothing is changed.

    \b
    Examples:
      sacctsync why 812
      sacctsync why --user alice -c /etc/sacctsync/sacctsync.yaml
    """
    from sacctsync.model.job_ids import parse_job_id
    from sacctsync.model.names import checked_name, is_name
    from sacctsync.process import user_name
    from sacctsync.render.why import answer_document, answer_text
    from sacctsync.run.explaining import why_job, why_user
    from sacctsync.run.inputs import Inputs

    if job is not None and user is not None:
        raise click.UsageError("give a job or --user, not both")
    asker = user_name(os.geteuid()).lower()
    try:
        subject = checked_name(asker if user is None else user).lower() if job is None else parse_job_id(job)
    except ValueError as error:
        hint = f"; for a user, write --user {job}" if job and job[0].isalpha() and is_name(job) else ""
        raise click.UsageError(f"{error}{hint}") from None
    given = Inputs(**inputs)
    answer = why_user(given, subject, asker) if job is None else why_job(given, subject)
    if output_format == "json":
        echo_json(answer_document(answer))
    else:
        echo(answer_text(answer))
