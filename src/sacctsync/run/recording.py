"""One run's entry in the history: opened before the first write, closed after reading back."""

import socket

from sacctsync.config.revision import Revision
from sacctsync.config.settings import Settings
from sacctsync.errors import SyncError
from sacctsync.impact.usage import raw_usage
from sacctsync.log import logger
from sacctsync.model.live import Live
from sacctsync.model.plan import Change, Plan
from sacctsync.process import who
from sacctsync.render.plan.entries import printable
from sacctsync.run.outcome import Outcome
from sacctsync.store import history
from sacctsync.store.history import PastRun, Recorded


class Journal:
    def __init__(
        self, settings: Settings, run_id: str, command: str, revision: Revision, before: Live, plan: Plan
    ) -> None:
        self._state_dir, self._before, self._after = settings.state_dir, before, plan.after
        changes = tuple(Recorded(self._kept(change), "unknown") for change in plan.changes)
        who_and_where = (printable(who()), socket.gethostname(), command)
        run = PastRun(run_id, history.timestamp(), None, *who_and_where, *revision, "unfinished", "", changes)
        try:
            self._number = history.open_run(self._state_dir, run, settings.history.keep)
        except SyncError as error:
            raise SyncError(f"nothing was applied: {error}") from error

    def close(self, outcome: Outcome) -> None:
        self._close(
            outcome.ending, outcome.failure, [Recorded(self._kept(change), fate) for change, fate in outcome.fates]
        )

    def abandon(self, error: BaseException) -> None:
        """Nothing was read back, so what became of each change stays unknown."""
        self._close("failed" if isinstance(error, Exception) else "interrupted", str(error), [])

    def _close(self, outcome: str, message: str, changes: list[Recorded]) -> None:
        try:
            history.close_run(self._state_dir, self._number, outcome, message, changes)
        except SyncError as error:  # Slurm has the changes, and the caller must hear of them
            logger().error("the run stays unfinished in the history", problem=str(error))

    def _kept(self, change: Change) -> Change:
        """A removal is kept with the values and the usage that went with it."""
        fields, before = change.fields, self._before.state
        if change.action == "remove":
            values = dict(before.qos[change.qos] if change.kind == "qos" else before.associations[change.key])
            if change.kind == "account" and change.key.account not in self._after.accounts:
                values |= before.accounts.get(change.key.account, {})
            if used := raw_usage(self._before, change.key):
                values["rawusage"] = used
            fields = {name: (value, None) for name, value in values.items()}
        return change._replace(fields=fields, why=printable(change.why))
