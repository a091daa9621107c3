"""Removals that come of a slip in the files: a wrong indent, or a mistyped cluster or partition."""

from collections.abc import Iterable, Iterator

from sacctsync.config.site import Site
from sacctsync.model.live import Live
from sacctsync.model.names import nearest
from sacctsync.model.state import Key
from sacctsync.planning.associations import stays_a_member
from sacctsync.planning.wanted import Wanted


def slips(site: Site, wanted: Wanted, live: Live, removals: Iterable[Key]) -> Iterator[tuple[Key, str]]:
    unknown = {name: place for name, place in site.named_clusters.items() if name not in live.known_clusters}
    partitions = _partitions(live)
    for key in removals:
        record, declared = site.accounts.get(key.account), key.of_account in wanted.sources
        name = key.user if declared else key.account
        if name in unknown:
            yield key, f"{unknown[name]}: {name} is read as a cluster there; check its indent"
        elif not declared and record and (mistyped := [cluster for cluster in record.clusters if cluster in unknown]):
            yield key, f"{record.place('clusters')}: Slurm knows no cluster {mistyped[0]!r}"
        elif key.user and key.cluster in partitions and stays_a_member(site, wanted, key):
            rows = site.tree(key.cluster)[key.account].rows_of(key.user)
            if partitions[key.cluster].isdisjoint(rows):
                yield key, f"{key.cluster} has none of the partitions that replace it ({', '.join(rows)})"


def unknown_partitions(site: Site, live: Live) -> Iterator[str]:
    for cluster, known in _partitions(live).items():
        for name, account in site.tree(cluster).items():
            named = {*account.member_rows, *(partition for user in account.users.values() for partition in user.rows)}
            for partition in sorted(named - known):
                yield f"{account.place}: {name}: {cluster} has no partition {partition!r}{nearest(partition, known)}"


def _partitions(live: Live) -> dict[str, set[str]]:
    """With "" for the association that has none."""
    return {
        cluster: {"", *(partition.name for partition in live.controllers[cluster].partitions)}
        for cluster in live.clusters
        if cluster in live.controllers and live.controllers[cluster].partitions
    }
