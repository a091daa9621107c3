"""The metrics. Each run replaces them all, so a series goes with its account and nothing piles up."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from sacctsync import __version__
from sacctsync.allocations.endings import endings
from sacctsync.config.site import Site
from sacctsync.model.change import ACTIONS
from sacctsync.model.money import MONEY
from sacctsync.monitoring.summary import HEALTHS, RunSummary
from sacctsync.status.compute import compute_status
from sacctsync.status.findings import CODES
from sacctsync.status.report import AllocationQuota, Quota, Status


class Exposition(Collector):
    def __init__(self) -> None:
        self._metrics: list[Metric] = [_info("")]
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def collect(self) -> Iterable[Metric]:
        return self._metrics

    def text(self) -> str:
        return generate_latest(self.registry).decode()

    def update(
        self, summary: RunSummary, last_success: float, totals: Mapping[str, int] | None, unsent_mail: int = 0
    ) -> None:
        """What a failed run could not learn is left out, not shown as zero."""
        metrics = list(_of_run(summary, last_success))
        metrics.append(_gauge("mail_unsent", "Messages to contacts that the last run could not send.", unsent_mail))
        if totals is not None:
            counter = CounterMetricFamily("sacctsync_changes", "Changes made since the start.", labels=["action"])
            for action in ACTIONS:
                counter.add_metric([action], totals.get(action, 0))
            metrics.append(counter)
        try:
            if summary.site and (outcome := summary.outcome):
                site = summary.site.with_groups(outcome.groups)
                metrics += _of_plan(summary)
                metrics += _of_status(compute_status(site.settings, site, outcome.live, outcome.groups))
                metrics.append(_of_endings(site.at(outcome.live.time), outcome.live.clusters))
        finally:
            self._metrics = metrics


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"sacctsync_{name}", text, value)


def _gauges(name: str, text: str, labels: str, values: Mapping[tuple[str, ...], float]) -> Metric:
    family = GaugeMetricFamily(f"sacctsync_{name}", text, labels=labels.split())
    for names, value in values.items():
        family.add_metric(names, value)
    return family


def _info(commit: str) -> Metric:
    return _gauges("info", "The version, and the commit of the files.", "version commit", {(__version__, commit): 1})


def _of_run(summary: RunSummary, last_success: float) -> Iterator[Metric]:
    yield _info(summary.revision.commit or "")
    yield _gauges("state", "1 for the last run's state.", "state", {(h,): h == summary.health for h in HEALTHS})
    yield _gauge("last_run_timestamp_seconds", "When the last run ended.", summary.ended)
    yield _gauge("last_success_timestamp_seconds", "When a run last ended ok or held; 0 if none has.", last_success)
    yield _gauge("last_run_duration_seconds", "How long the last run took.", summary.ended - summary.started)
    yield _gauge("files_broken", "1 if the newest files or settings cannot be used.", bool(summary.broken))
    yield _gauge("fetch_failed", "1 if the repository could not be fetched.", bool(summary.unfetched))
    if summary.next_run:
        yield _gauge("next_run_timestamp_seconds", "When the daemon's next run is due.", summary.next_run)


def _of_plan(summary: RunSummary) -> Iterator[Metric]:
    made = Counter[str](change.action for change in summary.made)
    yield _gauges("last_run_changes", "Changes that the last run made.", "action", {(a,): made[a] for a in ACTIONS})
    yield _gauge("pending_changes", "Changes that the last run left unmade: the drift.", len(summary.pending))
    yield _gauge("deferred_changes", "Removals that wait for jobs, buffers or grace.", len(summary.deferred))
    yield _gauge("held_changes", "Changes that wait for a person.", len(summary.held))
    yield _gauge("paused", "1 while the file 'paused' keeps runs from writing.", summary.paused)


def _of_status(status: Status) -> Iterator[Metric]:
    found = Counter((finding.code, finding.severity) for finding in status.findings)
    # While a controller is down, a count of 0 would pass what is unknown for healthy.
    codes = found if any(code == "controller-down" for code, _ in found) else CODES.items()
    yield _gauges("findings", "Findings of sacctsync status.", "code severity", {k: found[k] for k in codes})
    # Members' own quotas are left to the findings: they could be tens of thousands of series.
    quotas: dict[tuple[str, ...], Quota] = {
        (cluster.name, account, qos, quota.tres or "wall"): quota
        for cluster in status.clusters
        for account, qos, own in (
            *((use.account, "", use.quotas) for use in cluster.associations if not use.user),
            *(("", use.name, use.quotas) for use in cluster.qos),
        )
        for quota in own
    }
    labels = "cluster account qos tres"
    timed = {names: quota for names, quota in quotas.items() if quota.tres != MONEY}
    limits = {names: quota.limit * 60 for names, quota in timed.items()}
    used = {names: quota.used * 60 for names, quota in timed.items() if quota.used is not None}
    yield _gauges("quota_limit_seconds", "A GrpTRESMins or GrpWall limit, or an allocation's amount.", labels, limits)
    yield _gauges("quota_used_seconds", "The usage that counts against that limit.", labels, used)
    yield from _of_allocations({names: it for names, it in quotas.items() if isinstance(it, AllocationQuota)}, labels)


def _of_allocations(quotas: Mapping[tuple[str, ...], AllocationQuota], labels: str) -> Iterator[Metric]:
    levels = {names: quota.level / 100 for names, quota in quotas.items() if quota.used is not None}
    yield _gauges("allocation_warn_ratio", "The highest warn level that is reached, or 0.", labels, levels)
    ends = {names: quota.period_end.timestamp() for names, quota in quotas.items() if quota.period_end}
    yield _gauges("allocation_period_end_timestamp_seconds", "When the allocation's period ends.", labels, ends)
    dates = {names: quota.runs_out.timestamp() for names, quota in quotas.items() if quota.runs_out}
    yield _gauges("allocation_runs_out_timestamp_seconds", "When it runs out at the recent rate.", labels, dates)
    ways = {(*names, quota.enforced_by): 1 for names, quota in quotas.items() if quota.enforced_by}
    yield _gauges("allocation_enforcement", "1 for the way in which it is enforced.", f"{labels} by", ways)
    money = {names: quota for names, quota in quotas.items() if quota.tres == MONEY}
    granted = {names: quota.limit for names, quota in money.items()}
    yield _gauges("allocation_money_granted", "An allocation's money, in the site's currency.", labels, granted)
    spent = {names: quota.used for names, quota in money.items() if quota.used is not None}
    yield _gauges("allocation_money_used", "The cost that counts against that.", labels, spent)
    timed = {names: quota for names, quota in quotas.items() if quota.tres != MONEY}
    held = {names: quota.held * 60 for names, quota in timed.items() if quota.held is not None}
    yield _gauges("allocation_held_seconds", "What running jobs may still use of it.", labels, held)
    over = {names: quota.can_overdraw * 60 for names, quota in timed.items() if quota.can_overdraw is not None}
    yield _gauges("allocation_overdraft_seconds", "How much more it can overdraw if no other job starts.", labels, over)


def _of_endings(site: Site, clusters: tuple[str, ...]) -> Metric:
    times: dict[tuple[str, ...], float] = {key[:2]: it.time.timestamp() for key, it in endings(site, clusters).items()}
    return _gauges("account_end_timestamp_seconds", "When an account's until closes it.", "cluster account", times)
