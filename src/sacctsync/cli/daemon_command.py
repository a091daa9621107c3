"""sacctsync daemon"""

from typing import Any

import click

from sacctsync.cli import exit_codes, options


@click.command("daemon")
@options.site
@options.prune
@click.option("--dry-run", is_flag=True, help="Only report drift.")
@click.option("--once", is_flag=True, help="Make one run and exit, as for a timer: 0 if ok, 1 if failing, 3 if held.")
@options.allow_removals
def daemon_command(dry_run: bool, once: bool, allow_removals: int, **inputs: Any) -> int:
    """Reconcile now, and then on the schedule.

    The files are read anew, and fetched if the settings name a repository, before each run. SIGHUP starts a run.
    SIGTERM finishes the write in hand and exits.

    \b
    Examples:
      sacctsync daemon -c /etc/sacctsync/sacctsync.yaml
      sacctsync daemon -c /etc/sacctsync/sacctsync.yaml --once --dry-run
    """
    if allow_removals and not once:
        raise click.UsageError("--allow-removals needs --once: a guard is lifted for one run, not for good")
    from sacctsync.daemon.service import Service
    from sacctsync.run.inputs import Inputs

    given = Inputs(**inputs, writes=not dry_run)
    health = Service(given, once=once, dry_run=dry_run, allow_removals=allow_removals).serve()
    return {"ok": exit_codes.DONE, "held": exit_codes.HELD, "failing": exit_codes.ERROR}[health]
