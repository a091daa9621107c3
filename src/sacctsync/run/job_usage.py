"""Adds what jobs have used to the live state, from the cache and the newest job records."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta, tzinfo
from pathlib import Path

from sacctsync.allocations.balance import bounds_of, declared_allocations
from sacctsync.config.dates import When
from sacctsync.config.settings import Settings
from sacctsync.config.site import Site
from sacctsync.errors import SyncError
from sacctsync.log import logger
from sacctsync.model.daily_sums import DailySums
from sacctsync.model.job_usage import JobUsage
from sacctsync.model.live import Live
from sacctsync.model.usage_history import UsageHistory
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.usage.history import read_history
from sacctsync.slurm.read.usage.reading import UsageReading
from sacctsync.slurm.read.usage.rules import read_rules
from sacctsync.slurm.read.usage.sacct import ALL_JOBS, Scope
from sacctsync.store.usage_cache import cache_path, load_sums, save_sums
from sacctsync.store.usage_history import history_path, load_history, save_history

_EARLIEST = 2_000_000  # sacct refuses the first days of 1970


def period_bounds(site: Site, clusters: Collection[str], time: datetime) -> dict[str, set[datetime]]:
    """By cluster, where the periods start and end that its balances at this time depend on."""
    bounds: dict[str, set[datetime]] = {}
    for key, allocation in declared_allocations(site, clusters):
        times = bounds_of(allocation, time)
        for cluster in clusters if allocation.pooled else [key.cluster]:
            bounds.setdefault(cluster, set()).update(times)
    return bounds


def with_job_usage(
    slurm: Slurm,
    settings: Settings,
    live: Live,
    bounds: Mapping[str, Collection[datetime]],
    scope: Scope = ALL_JOBS,
    *,
    to_cache: bool = True,
) -> Live:
    """Reads each of these clusters from its earliest bound on. Use is exact between any two bounds or midnights."""
    usage = {}
    for cluster, times in bounds.items():
        edges = _edges(times, live.time, settings.timezone)
        try:
            usage[cluster] = _read(slurm, live, cluster, edges, settings, scope, to_cache=to_cache)
        except SyncError as error:
            usage[cluster] = JobUsage(failure=str(error))
        except OSError as error:
            usage[cluster] = JobUsage(failure=f"cannot hold sacct's answer in a temporary file: {error.strerror}")
    return replace(live, job_usage=usage)


def _edges(bounds: Collection[datetime], now: datetime, zone: tzinfo | None) -> set[int]:
    first = min([*bounds, now - timedelta(seconds=1)]).astimezone(zone).date()
    days = (first + timedelta(days=count) for count in range((now.astimezone(zone).date() - first).days + 1))
    return {max(_EARLIEST, int(time.timestamp())) for time in (*bounds, *(When(day).start(zone) for day in days))}


def _read(
    slurm: Slurm, live: Live, cluster: str, edges: Collection[int], settings: Settings, scope: Scope, *, to_cache: bool
) -> JobUsage:
    path, past = cache_path(settings.state_dir, cluster), history_path(settings.state_dir)
    is_whole = scope == ALL_JOBS  # the cache holds whole days of everyone's jobs
    known, now = load_history(past), int(live.time.timestamp())
    with ThreadPoolExecutor(2) as pool:
        coming_rules = pool.submit(read_rules, slurm, live.release)
        # When accounts began matters only to the ledger, which gets all jobs.
        coming_history = pool.submit(read_history, slurm, known, now, with_accounts=is_whole)
        sums = load_sums(path) if is_whole else DailySums()
        rules, history = coming_rules.result(), coming_history.result()
    quietly = bool(rules.user)  # an ordinary user is not expected to have the service's folder
    if history != known:
        _keep_history(past, history, quietly=quietly)
    was_stored = bool(sums.days)
    reading = UsageReading(slurm, live, cluster, rules, sums, scope)
    usage = reading.read(edges, settings.timezone, history)
    if usage.hidden and was_stored:  # the last days may just have been quiet, and older records would show that
        sums = DailySums()
        reading = UsageReading(slurm, live, cluster, rules, sums, scope)
        usage = reading.read(edges, settings.timezone, history)
    if reading.has_news and to_cache and is_whole:
        try:
            save_sums(path, sums)
        except OSError as error:
            if not quietly:
                logger().warning(f"cannot write {path} ({error.strerror}), so the next run reads the job records again")
    return usage


def _keep_history(path: Path, history: UsageHistory, *, quietly: bool) -> None:
    try:
        save_history(path, history)
    except OSError as error:
        if not quietly:
            effect = "so earlier usage factors are known only as long as Slurm's log has them"
            logger().warning(f"cannot write {path} ({error.strerror}), {effect}")
