"""Asks slurmdbd's log who made the edits that a plan undoes, and which edits were not ours."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime, timedelta

from sacctsync.authors.ours import CLOCK_SKEW, LONGEST_KILLED_RUN, without_ours
from sacctsync.authors.undone import with_hand_edits
from sacctsync.config.settings import Settings
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.model.change import DefaultAccount, InController, UnknownLeavers
from sacctsync.model.edits import Edit, Log
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT
from sacctsync.model.plan import Plan
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.transactions.log import read_log
from sacctsync.store import history

LOOK_BACK = timedelta(days=30)
_TIME_LIMIT = 10  # seconds
_LARGE_RUN = 2000  # changes; a plan does not read such a run's rows


def attributed(plan: Plan, live: Live, settings: Settings, slurm: Slurm) -> Plan:
    """The plan, with the hand edits that it undoes. Nothing here can fail it."""
    changes = [*plan.changes, *(item.change for item in plan.waiting)]
    if not (drift := [change for change in changes if not isinstance(change.subject, InController | UnknownLeavers)]):
        return plan
    # A default account can have gone by way of any other account.
    everywhere = any(isinstance(change.subject, DefaultAccount) for change in drift)
    accounts = set() if everywhere else {change.names.account or ROOT for change in drift}
    try:
        large = history.end_of_last_run(settings.state_dir, larger_than=_LARGE_RUN)
        since = max(live.time - LOOK_BACK, large or live.time - LOOK_BACK)
        log = read_log(replace(slurm, timeout=min(slurm.timeout, _TIME_LIMIT)), since, accounts)
        return with_hand_edits(plan, log, _not_ours(log, settings, since, live.slurmdbd.service_users))
    except SyncError as error:
        logger().info("the plan does not say who made hand edits", problem=str(error))
        return plan


def edits_by_hand(slurm: Slurm, settings: Settings, since: datetime) -> list[Edit]:
    # Slurm keeps no trace of what is deleted within a day of its creation. Only the row that added it has its name.
    earlier = since - timedelta(days=1)
    return [edit for edit in _not_ours(read_log(slurm, earlier), settings, earlier, ()) if edit.time >= since]


def _not_ours(log: Log, settings: Settings, since: datetime, service_users: Collection[str]) -> list[Edit]:
    runs = history.read_runs(settings.state_dir, history.Filter(since=since - CLOCK_SKEW - LONGEST_KILLED_RUN))
    recorded_since = history.recorded_since(settings.state_dir, settings.history.keep)
    return without_ours(log.edits, runs, recorded_since, service_users)
