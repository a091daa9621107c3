"""The moments at which the limits of allocations go wrong unless a run follows at once."""

from collections.abc import Iterator
from datetime import datetime, time, timedelta

from sacctsync.allocations.balance import declared_allocations
from sacctsync.config.site import Site
from sacctsync.model.live import Live
from sacctsync.status.quotas import next_reset

_MARGIN = 30  # seconds


def steering_dates(site: Site, live: Live | None, now: datetime) -> Iterator[datetime]:
    """Each allocation's next period, and the controllers' next PriorityUsageResetPeriod."""
    allocations = list(declared_allocations(site, live.clusters if live else site.offline_clusters))
    yield from filter(None, (allocation.next_change(now) for _, allocation in allocations))
    for cluster in {key.cluster for key, _ in allocations}:
        if live and (controller := live.controllers.get(cluster)):
            # The controller resets at its first calculation after midnight. This host's zone stands in for its own.
            delay = timedelta(seconds=(controller.usage_rules.calc_period or 0) + _MARGIN)
            if day := next_reset(controller.usage_rules.reset_period, (now - delay).astimezone().date()):
                yield datetime.combine(day, time()).astimezone() + delay
