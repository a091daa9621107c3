"""Adds to each allocation's line how it is enforced, and how far it can overdraw."""

from collections.abc import Mapping
from dataclasses import replace

from sacctsync.allocations.balance import Balance, Books
from sacctsync.allocations.running import Held, how_enforced, possible_overdraft
from sacctsync.model.live import Live
from sacctsync.model.money import as_shown
from sacctsync.model.state import Key
from sacctsync.status.report import AllocationQuota, AssociationUse, ClusterStatus, Quota


def with_enforcement(
    cluster: ClusterStatus, books: Books, balances: Mapping[Key, Balance], live: Live
) -> ClusterStatus:
    allocations = {key: balance.allocation for key, balance in balances.items() if key.cluster == cluster.name}
    if not allocations:
        return cluster
    ways, held_by_jobs = how_enforced(allocations, live), Held(live)

    def completed(key: Key, quota: Quota) -> Quota:
        if not isinstance(quota, AllocationQuota):
            return quota
        way, amounts = ways[key].of(quota.tres), balances[key].tres.get(quota.tres)
        held, overdraft = held_by_jobs.of(books.meter(key), quota.tres), None
        if amounts and way.by != "nothing":
            overdraft = as_shown(quota.tres, possible_overdraft(amounts, held, by_limit=way.by == "limit"))
        held = as_shown(quota.tres, held)
        return replace(quota, enforced_by=way.by, enforcement_cause=way.cause, held=held, can_overdraw=overdraft)

    def row(use: AssociationUse) -> AssociationUse:
        key = Key(cluster.name, use.account, use.user, use.partition)
        if key not in ways:
            return use
        return replace(use, quotas=tuple(completed(key, quota) for quota in use.quotas))

    return replace(cluster, associations=tuple(map(row, cluster.associations)))
