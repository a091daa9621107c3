"""Use and balances from Slurm alone, as on a login node."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, tzinfo

from sacctsync.allocations.balance import Books
from sacctsync.allocations.posted import PostedBalance, binding_rows, posted_balances, record_bounds
from sacctsync.allocations.report import Question
from sacctsync.config.settings import Settings
from sacctsync.errors import SlurmError
from sacctsync.model.job_usage import NOT_READ, Charges
from sacctsync.model.live import Live
from sacctsync.model.names import ROOT
from sacctsync.run.job_usage import with_job_usage
from sacctsync.run.usage_reading import Reading, accounts_of
from sacctsync.slurm.read.database import MOST_NAMES_IN_A_READ
from sacctsync.slurm.read.live import read_live
from sacctsync.slurm.read.own_accounts import read_own_accounts
from sacctsync.slurm.read.usage.sacct import ALL_JOBS, Scope
from sacctsync.slurm.rights import PartialView, ordinary_user


def read_without_files(
    slurm: PartialView, settings: Settings, ask: Callable[[datetime, tzinfo | None], Question]
) -> Reading:
    user, named = ordinary_user(slurm), ask(datetime.now(UTC), settings.timezone).accounts
    live = _read(slurm, settings.clusters, user, named)
    question = ask(live.time, settings.timezone)._replace(member=user)
    accounts = set(named) or accounts_of(live, user)

    bounds = dict.fromkeys(live.clusters, question.bounds((), live.time))
    scope = _scope(live, accounts) if user else ALL_JOBS
    with_use = with_job_usage(slurm, settings, live, bounds, scope, to_cache=not question.cuts_days)
    reading = Reading(question, None, Books(None, with_use, reader=user), with_use)
    if question.span or question.raw or question.at != live.time:  # Slurm holds only the present balances
        return reading
    return replace(reading, balances=_balances(slurm, settings, live, user, accounts))


def balances_of(user: str, settings: Settings, clusters: Iterable[str]) -> list[PostedBalance]:
    """Those that bind this user, on clusters whose controller answers."""
    slurm, found = PartialView(settings.slurm.bin_dir, settings.slurm.timeout), []
    for cluster in clusters:
        live = read_own_accounts(slurm, cluster if settings.clusters else "", user)
        found += _balances(slurm, settings, live, user, set())
    return found


def _read(slurm: PartialView, clusters: Sequence[str], user: str, named: Sequence[str]) -> Live:
    if user and len(clusters) <= 1:
        with suppress(SlurmError):  # a whole reading does without the controller, or names what else is wrong
            return read_own_accounts(slurm, "".join(clusters), user, named)
    return read_live(slurm, clusters)


def _scope(live: Live, accounts: set[str]) -> Scope:
    if ROOT in accounts or len(live.clusters) > 1:
        return ALL_JOBS
    tree = Charges.of(NOT_READ, live.clusters[0], live.state)
    below = {name for account in accounts for name in tree.subtree(account)}
    return Scope(below) if 0 < len(below) <= MOST_NAMES_IN_A_READ else ALL_JOBS


def _balances(slurm: PartialView, settings: Settings, live: Live, user: str, accounts: set[str]) -> list[PostedBalance]:
    rows = binding_rows(live, user, accounts)
    own_jobs = with_job_usage(slurm, settings, live, record_bounds(live, rows), Scope(user=user))
    return posted_balances(own_jobs, rows)
