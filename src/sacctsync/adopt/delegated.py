"""Keeps the accounts that sacctsync has delegated so, and what coordinators made in them out of the files."""

from collections.abc import Iterator

from sacctsync.config.rules import INHERITED_BY_RULE
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key, Values

_RULE_FIELDS = {"parent", "share", *INHERITED_BY_RULE}


class DelegatedKeys:
    def __init__(self, live: Live) -> None:
        self._live, self._state = live, live.decoded.own
        self._accounts = set(live.decoded.associations_with(Kind.DELEGATED))
        self._marked = self._accounts | set(live.decoded.associations_with(Kind.DECLARED))
        self.made = {key for key in self._state.associations if self._accounts and self._is_made(key)}
        self.members: dict[Key, list[Key]] = {}  # those among `made`, by account
        for key in self.made:
            if key.user:
                self.members.setdefault(key.of_account, []).append(key)

    def _is_made(self, key: Key) -> bool:
        nearest = next((link for link in self._state.lineage(key) if link in self._marked), key)
        return nearest != key and nearest in self._accounts

    def of(self, account: Key) -> dict[str, bool]:
        is_delegated = account in self._accounts
        if is_delegated == (self._state.parent(account) in self._accounts):
            return {}
        return {"delegated": is_delegated}

    def declared(self, key: Key) -> Values:
        """Its values without coordinators', as far as the record of the last apply tells them apart."""
        values, applied = self._state.associations[key], self._live.applied
        is_theirs = self._state.parent(key) in self._accounts and (key.user or key in self._accounts)
        if not is_theirs or key.cluster not in applied.clusters:
            return values
        ours = {name for version in applied.values.get(key, ()) for name in version}
        if not key.user:
            ours |= _RULE_FIELDS
        return {name: value for name, value in values.items() if name in ours}

    def notes(self) -> Iterator[str]:
        if made := [f"{key} on {key.cluster}" for key in sorted(self.made) if key.cluster in self._live.clusters]:
            yield f"left to coordinators: {some('association', made)}"
        if unknown := sorted({key.account for key in self._accounts if key.cluster not in self._live.applied.clusters}):
            yield (
                f"which limits coordinators set in the {some('account', unknown)}: with no record of the last apply, "
                "the files have them all"
            )
