"""Allocations in a status. They stand in place of the limits that are steered for them, which say little."""

from collections.abc import Iterator, Mapping
from datetime import datetime

from sacctsync.allocations import words
from sacctsync.allocations.balance import Balance
from sacctsync.allocations.endings import endings
from sacctsync.config.site import Site
from sacctsync.model.live import Live
from sacctsync.model.money import as_shown
from sacctsync.model.names import some
from sacctsync.model.overlays import Overlay
from sacctsync.model.state import Key
from sacctsync.status.findings import Finding, about
from sacctsync.status.report import AllocationQuota


def allocation_quotas(balance: Balance | None, overlay: Overlay | None) -> tuple[AllocationQuota, ...]:
    """Without the files, the account's mark still tells the amount."""
    if balance is None:
        totals = overlay.total if overlay else {}
        return tuple(AllocationQuota("allocation", tres, as_shown(tres, total), None) for tres, total in totals.items())
    return tuple(_quota(balance, tres) for tres in balance.granted)


def _quota(balance: Balance, tres: str) -> AllocationQuota:
    amounts, period = balance.tres.get(tres), balance.period
    return AllocationQuota(
        "allocation",
        tres,
        as_shown(tres, round(amounts.total if amounts else balance.granted[tres])),
        as_shown(tres, amounts.counted) if amounts else None,
        period_end=period.end if period else None,
        next_period=balance.next_start(tres),
        runs_out=amounts.runs_out if amounts else None,
        level=balance.level(tres),
        stops=balance.allocation.stops,
        pooled=balance.allocation.pooled,
    )


def allocation_findings(site: Site, live: Live, balances: Mapping[Key, Balance]) -> Iterator[Finding]:
    now, unknown = site.now.time, dict[tuple[str, str], list[str]]()
    for key, balance in balances.items():
        if balance.unknown:
            unknown.setdefault((key.cluster, balance.unknown), []).append(key.account)
            continue
        yield from _of_balance(key, balance, now)
    for (cluster, cause), names in unknown.items():
        message = (
            f"what was used of the allocation of {some('account', list(dict.fromkeys(names)))} is unknown: {cause}"
        )
        yield Finding("allocation-unknown", message, cluster)
    for key, ending in endings(site, live.clusters).items():
        if ending.is_near(now):
            yield about(key, "account-ending", f"it closes after {ending.until}")


def _of_balance(key: Key, balance: Balance, now: datetime) -> Iterator[Finding]:
    waiting = f", so {words.when_used_up(balance.allocation)}" if balance.allocation.takes_effect else ""
    currency = balance.allocation.currency
    if balance.period is None:
        yield about(key, "allocation-inactive", f"its allocation {words.summary(balance, now)}{waiting}")
    for tres, amounts in balance.tres.items():
        use, renewal = words.use(tres, amounts, currency), words.renewal(balance, tres, now)
        if amounts.is_used_up:
            yield about(key, "allocation-used-up", f"its allocation is used up{waiting}: {use}; {renewal}", tres)
        elif balance.level(tres) and not key.user:  # a course would have hundreds of these
            fact = f"{use}, which leaves {words.leaves(tres, amounts, now, currency)}; {renewal}"
            yield about(key, "allocation-nearly-used", fact, tres)
