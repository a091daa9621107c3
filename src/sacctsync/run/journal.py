"""One run's entry in the history: opened before the first write, closed after reading back."""

import socket

from sacctsync.config.settings import Settings
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.model.history import PastRun, Recorded
from sacctsync.model.plan import Change, Plan
from sacctsync.model.state import State
from sacctsync.render.entries import printable
from sacctsync.run import history
from sacctsync.run.lock import who
from sacctsync.run.outcome import Outcome
from sacctsync.run.revision import Revision


class Journal:
    def __init__(
        self, settings: Settings, run_id: str, command: str, revision: Revision, before: State, plan: Plan
    ) -> None:
        self._state_dir = settings.state_dir
        self._approved = [_with_old_values(change, before, plan.after) for change in plan.changes]
        self._known = {(change.action, change.subject) for change in plan.changes}
        self._follow_ups: list[Change] = []
        changes = tuple(Recorded(change, "unknown") for change in self._approved)
        who_and_where = (printable(who()), socket.gethostname(), command)
        run = PastRun(run_id, history.timestamp(), None, *who_and_where, *revision, "unfinished", "", changes)
        try:
            self._number = history.open_run(self._state_dir, run, settings.history.keep)
        except SyncError as error:
            raise SyncError(f"nothing was applied: {error}") from error

    def notice(self, later: Plan) -> Plan:
        """Writing can call for more edits, such as a block where Slurm refused a removal."""
        new = [c for c in later.changes if c.action == "modify" and (c.action, c.subject) not in self._known]
        # What is left of an addition shows as an edit, and is recorded already.
        self._follow_ups += [change for change in new if ("add", change.subject) not in self._known]
        self._known.update((change.action, change.subject) for change in new)
        return later

    def close(self, outcome: Outcome) -> None:
        final = outcome.result.plan
        still_open = {change.subject for change in final.changes}
        waiting = {item.change.subject for item in (*final.deferred, *final.held)}
        lagging = {change.subject for change in outcome.result.not_enforced}

        def fate(change: Change) -> str:
            if change.subject in lagging:
                return "not enforced"
            if change.action == "remove" and change.subject in waiting:
                return "deferred"
            return "not made" if change.subject in still_open else "made"

        changes = self._approved + [change for change in self._follow_ups if change.subject not in still_open]
        self._close(outcome.ending, outcome.failure, [Recorded(change, fate(change)) for change in changes])

    def abandon(self, error: BaseException) -> None:
        """Nothing was read back, so what became of each change stays unknown."""
        self._close("failed" if isinstance(error, Exception) else "interrupted", str(error), [])

    def _close(self, outcome: str, message: str, changes: list[Recorded]) -> None:
        try:
            history.close_run(self._state_dir, self._number, outcome, message, changes)
        except SyncError as error:  # Slurm has the changes, and the caller must hear of them
            logger().error("the run stays unfinished in the history", problem=str(error))


def _with_old_values(change: Change, before: State, after: State) -> Change:
    fields = change.fields
    if change.action == "remove":
        values = dict(before.qos[change.qos] if change.kind == "qos" else before.associations[change.key])
        if change.kind == "account" and change.key.account not in after.accounts:
            values |= before.accounts.get(change.key.account, {})
        fields = {name: (value, None) for name, value in values.items()}
    return change._replace(fields=fields, why=printable(change.why))
