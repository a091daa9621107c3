"""One run's entry in the history: opened before the first write, closed after reading back."""

import socket
from typing import Any

from sacctsync.config.revision import Revision
from sacctsync.config.settings import Settings
from sacctsync.errors import SyncError
from sacctsync.impact.usage import raw_usage
from sacctsync.log import logger
from sacctsync.model.causes import stated
from sacctsync.model.change import Change, Record
from sacctsync.model.live import Live
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key
from sacctsync.process import who
from sacctsync.render.plan.entries import printable
from sacctsync.run.outcome import Outcome
from sacctsync.store import history
from sacctsync.store.history import PastRun, Recorded


class HistoryEntry:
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
        subject, before, values = change.subject, self._before.state, dict[str, Any]()
        if change.action == "remove" and isinstance(subject, Record):
            values |= {name: value for name, value in (subject.values_in(before) or {}).items() if name in change.table}
        elif change.action == "remove" and isinstance(subject, Key):
            values |= before.associations[subject]
            if not subject.user and subject.account not in self._after.accounts:
                values |= before.accounts.get(subject.account, {})
            if used := raw_usage(self._before, subject):
                values["rawusage"] = used
        gone = {name: (value, None) for name, value in values.items()}
        return change._replace(fields=change.fields or gone, causes=stated(printable(change.why)))
