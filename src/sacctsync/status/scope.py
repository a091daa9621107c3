"""The part of a site that was asked about."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from sacctsync.errors import SyncError
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.names import nearest, some
from sacctsync.model.state import Key, State
from sacctsync.status.findings import Finding
from sacctsync.status.report import ClusterStatus

# These findings are shown in every scope, since they cast doubt on the figures of every account.
_ALWAYS = {"controller-down", "controller-absent", "unreadable", "allocation-unknown", "limits-not-enforced"}
# And these, since they can keep any account's jobs waiting.
_ALWAYS |= {"no-default-time", "partition-blocked"}


class Scope(NamedTuple):
    """Accounts with everything below them, narrowed to some users. An empty set narrows nothing."""

    accounts: frozenset[str] = frozenset()
    users: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.accounts or self.users)

    def covers(self, key: Key, state: State) -> bool:
        return (not self.users or key.user in self.users) and (
            not self.accounts or any(link.account in self.accounts for link in state.lineage(key))
        )


EVERYTHING = Scope()


class Selection:
    """A scope's associations, the ancestors whose quotas bind them, and the QOS that their jobs may have."""

    def __init__(self, scope: Scope, live: Live, wanted: State) -> None:
        self._scope, self._state = scope, live.state
        stored = set(_select(scope, live.clusters, live.state))
        self.keys = {link for key in stored for link in live.state.lineage(key)}
        self.keys |= {link for key in _select(scope, live.clusters, wanted) for link in wanted.lineage(key)}
        self.members = {key._replace(partition="") for key in self.keys}
        self._users = {key.user for key in self.keys} - {""}
        effective = Effective(live.state)
        self.qos = {name for key in stored for name in effective[key].get("qos", ())}
        self.qos.update(*(controller.partition_qos for controller in live.controllers.values()))

        # A mistyped name must not look like a healthy one.
        served = [key for key in (*live.state.associations, *wanted.associations) if key.cluster in live.clusters]
        for kind, names in (("account", scope.accounts), ("user", scope.users)):
            known = {getattr(key, kind) for key in served} - {""}
            if unknown := sorted(names - known):
                raise SyncError(f"no association has the {kind} {unknown[0]!r}{nearest(unknown[0], known)}")
        if not self.keys:
            users, accounts = some("user", sorted(scope.users)), some("account", sorted(scope.accounts))
            raise SyncError(f"there is no association of {users} in or below {accounts}")

    def concerns(self, finding: Finding) -> bool:
        if finding.account and finding.code not in _ALWAYS:
            key = Key(finding.cluster, finding.account, finding.user, finding.partition)
            return key in self.keys or self._covers(key)
        return finding.code in _ALWAYS or finding.user in self._users or finding.qos in self.qos

    def narrow(self, cluster: ClusterStatus) -> ClusterStatus:
        if cluster.buffers is None or cluster.buffer_use is None:
            return cluster
        return replace(
            cluster,
            buffers=tuple(b for b in cluster.buffers if self._covers(Key(cluster.name, b.account, b.user))),
            buffer_use=tuple(
                u for u in cluster.buffer_use if (cluster.name, u.account, u.user, u.partition) in self.keys
            ),
        )

    def _covers(self, key: Key) -> bool:
        """A buffer, or the controller's copy, can outlive its association."""
        return self._scope.covers(key, self._state)


def _select(scope: Scope, clusters: tuple[str, ...], state: State) -> Iterator[Key]:
    return (key for key in state.associations if key.cluster in clusters and scope.covers(key, state))
