"""Warns of pools that leave out a cluster on which their account can use the same hours again."""

from sacctsync.allocations.balance import allocations_by_row, pool_of
from sacctsync.config.site import Site
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.plan import Notice
from sacctsync.model.state import Key


def pool_warnings(site: Site, live: Live) -> list[Notice]:
    unserved = [cluster for cluster in live.known_clusters if cluster not in live.clusters]
    if not unserved:
        return []
    accounts: dict[str, set[str]] = {}
    for key, allocation in allocations_by_row(site, live.clusters, live.state).items():
        if not allocation.pooled:
            continue
        # The clusters that the pool would have if they were served, and has not.
        for cluster in set(pool_of(site, key, unserved)) - set(pool_of(site, key, live.clusters)):
            if Key(cluster, key.account) in live.state.associations:
                accounts.setdefault(cluster, set()).add(key.account)
    return [
        Notice(f"the pool of {some('account', sorted(names))} counts no use on {cluster}, which 'clusters' leaves out")
        for cluster, names in sorted(accounts.items())
    ]
