"""Asks slurmdbd's log who made the edits that a plan undoes, and which edits were not ours."""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from sacctsync.allocations.limits import is_slight
from sacctsync.authors.ours import CLOCK_SKEW, LONGEST_KILLED_RUN, without_ours
from sacctsync.authors.undone import with_authors, with_hand_edits
from sacctsync.config.settings import Settings
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.model.change import Change, DefaultAccount, InController, UnknownAccounts, UnknownLeavers
from sacctsync.model.edits import Edit, Log
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT
from sacctsync.model.overlays import Kind
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key
from sacctsync.run.observe import slurm_of
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.transactions.log import read_log
from sacctsync.slurm.rights import require_whole_view
from sacctsync.store import history
from sacctsync.store.history_filter import Filter

LOOK_BACK = timedelta(days=30)
_TIME_LIMIT = 10  # seconds
_LARGE_RUN = 2000  # changes; a plan does not read such a run's rows
_NEVER_BY_HAND = InController | UnknownLeavers | UnknownAccounts


def attributed(plan: Plan, live: Live, settings: Settings, slurm: Slurm) -> Plan:
    """The plan, with the hand edits that it undoes. Nothing here can fail it."""
    changes = [*plan.changes, *(item.change for item in plan.waiting)]
    if not (drift := [change for change in changes if _may_undo_an_edit(change, live)]):
        return plan
    # A default account can have gone by way of any other account.
    users = {change.names.user for change in drift if isinstance(change.subject, DefaultAccount)}
    accounts = {change.names.account or ROOT for change in drift}
    try:
        since = datetime.now(UTC) - LOOK_BACK
        if large := history.end_of_last_run(settings.state_dir, larger_than=_LARGE_RUN):
            since = max(since, large + timedelta(seconds=1))
        log = read_log(replace(slurm, timeout=min(slurm.timeout, _TIME_LIMIT)), since, accounts, users)
        # Our own runs are read only if there is an edit to ask about, since they can be large.
        if any(change.hand_edits for change in with_authors(changes, log)):
            return with_hand_edits(plan, log, _not_ours(log, settings, live.slurmdbd.service_users))
    except (SyncError, OSError) as error:
        logger().info("the plan does not say who made hand edits", problem=str(error))
    except Exception:  # the log holds SQL, which any release may word anew
        logger().exception("the plan does not say who made hand edits")
    return plan


def _may_undo_an_edit(change: Change, live: Live) -> bool:
    """Nearly every run corrects some allocation's limit for decay, and need not read the log for that."""
    if not (change.is_routine and isinstance(change.subject, Key)):
        return not isinstance(change.subject, _NEVER_BY_HAND)
    overlay = live.decoded.overlay(change.subject, Kind.ALLOCATION)
    old, new = change.fields.get("grptresmins", (None, None))
    # Where neither a mark nor the record has the amount, only slight corrections are routine.
    return overlay is not None and not is_slight(old or {}, new or {}, overlay.total)


def edits_by_hand(settings: Settings, asked: Filter) -> list[Edit]:
    """Oldest first. If the settings name clusters, only their edits and those of what all clusters share."""
    slurm = slurm_of(settings)
    require_whole_view(slurm)
    # Slurm keeps no trace of what is deleted within a day of its creation. Only the row that added it has its name.
    log = read_log(slurm, (asked.since or datetime.fromtimestamp(0, UTC)) - timedelta(days=1))
    served = {"", *settings.clusters}
    return [
        edit
        for edit in _not_ours(log, settings, ())
        if asked.covers(edit.time)
        and asked.concerns(change := edit.change)
        and (not settings.clusters or change.names.cluster in served)
    ]


def _not_ours(log: Log, settings: Settings, service_users: Collection[str]) -> list[Edit]:
    if not log.edits:
        return []
    first = min(edit.time for edit in log.edits) - CLOCK_SKEW
    runs = history.read_runs(settings.state_dir, Filter(since=first - LONGEST_KILLED_RUN), not_ended_before=first)
    return without_ours(log.edits, runs, history.recorded_since(settings.state_dir), service_users)
