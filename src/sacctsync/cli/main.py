"""The entry point: the list of commands, and how failures become exit codes."""

import gc
import os
import sys
import time

import click

from sacctsync import __version__
from sacctsync.cli import exit_codes
from sacctsync.cli.apply_command import apply_command
from sacctsync.cli.daemon_command import daemon_command
from sacctsync.cli.export_commands import import_command, snapshot_command
from sacctsync.cli.extras_command import extras_command
from sacctsync.cli.file_commands import schema_command, show_command, validate_command
from sacctsync.cli.history_command import history_command
from sacctsync.cli.plan_command import plan_command
from sacctsync.cli.report_commands import network_command, status_command
from sacctsync.cli.statement_command import statement_command
from sacctsync.cli.usage_command import usage_command
from sacctsync.cli.why_command import why_command
from sacctsync.errors import FileError, SyncError

COMMANDS = [
    validate_command,
    show_command,
    plan_command,
    apply_command,
    snapshot_command,
    import_command,
    schema_command,
    status_command,
    why_command,
    usage_command,
    statement_command,
    network_command,
    daemon_command,
    history_command,
    extras_command,
]


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # click would sort them

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            if not any(error.option_name in option.opts for command in COMMANDS for option in command.params):
                raise
            raise click.UsageError(f"options follow the command: sacctsync COMMAND {error.option_name}", ctx) from None


@click.group(cls=_InOrderOfUse, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="sacctsync", message="%(prog)s %(version)s")
def sacctsync() -> None:
    """Slurm accounts as code: make the accounting database match reviewed files and the site's groups.

    Options follow the command. Exit codes: 0 done, 1 error, 2 changes pending (with --exit-code), 3 held,
    64 wrong usage.

    \b
    Examples:
      sacctsync import --out site
      sacctsync plan -c site/sacctsync.yaml
    """


def main() -> None:
    # A site is many small objects without cycles, so the collector would search them for nothing.
    gc.disable()
    # Days and periods must be the daemon's and Slurm's, whoever calls.
    os.environ.pop("TZ", None)
    time.tzset()
    for stream in (sys.stdout, sys.stderr):
        if stream:
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = run(sys.argv[1:])
    gc.freeze()  # Python collects on its way out, even when told not to
    sys.exit(code)


def run(words: list[str]) -> int:
    """Run one command and return its exit code."""
    try:
        # On its own, click exits 2 for wrong usage, which a script would take for drift.
        code: int = sacctsync.main(words, prog_name="sacctsync", standalone_mode=False) or exit_codes.DONE
        sys.stdout.flush()
    except click.UsageError as error:
        error.show()
        return exit_codes.USAGE
    except click.Abort:
        click.echo("Interrupted. The next run plans from what is there.", err=True)
        return exit_codes.ERROR
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit fails again
        return exit_codes.ERROR
    except (SyncError, OSError, click.ClickException) as error:
        click.echo(str(error) if isinstance(error, FileError) else f"error: {error}", err=True)
        return exit_codes.ERROR
    return code
