"""The tree of accounts and the list of QOS, each with its usage, and what is found in them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from sacctsync.allocations.balance import Balance
from sacctsync.model.controller import Controller, Enforced
from sacctsync.model.decoded import Decoded
from sacctsync.model.fields import QUOTAS
from sacctsync.model.names import some
from sacctsync.model.overlays import Kind
from sacctsync.model.state import Key, State, Values
from sacctsync.status import half_lives, quotas
from sacctsync.status.allocations import allocation_quotas
from sacctsync.status.findings import Finding, about
from sacctsync.status.half_lives import Level
from sacctsync.status.report import AssociationUse, QosUse

_QUOTA_FIELDS = frozenset({*QUOTAS, half_lives.FIELD})


@dataclass
class Usage:
    """Works out one cluster's rows, and collects their findings."""

    cluster: str
    state: State
    wanted: State
    controller: Controller  # an empty one if it did not answer
    now: datetime
    balances: Mapping[Key, Balance]
    decoded: Decoded
    findings: list[Finding] = field(default_factory=list)

    def associations(self, only: Collection[Key] | None) -> tuple[AssociationUse, ...]:
        """These, or else every account, and the users who have a quota or a half-life of their own."""
        children: dict[Key | None, list[Key]] = defaultdict(list)
        accounts_below: dict[Key | None, list[str]] = defaultdict(list)
        for key, values in self.state.associations.items():
            if key.cluster != self.cluster:
                continue
            if not key.user:
                for ancestor in list(self.state.lineage(key))[1:]:
                    accounts_below[ancestor].append(key.account)
            if key in only if only is not None else not key.user or self._has_own_quota(key, values):
                parent = self.state.parent(key)
                children[parent if parent in self.state.associations else None].append(key)

        def last_first(keys: list[Key]) -> list[Key]:
            return sorted(keys, key=lambda key: (not key.user, key), reverse=True)

        rows = []
        waiting: list[tuple[Key, tuple[str, ...]]] = [(key, ()) for key in last_first(children[None])]
        while waiting:
            key, held_by = waiting.pop()
            rows.append(row := self._association(key, held_by, sorted(accounts_below[key])))
            if any(quota.used_up and quota.limit for quota in row.quotas):
                held_by = (key.account, *held_by)
            waiting += [(child, held_by) for child in last_first(children[key])]
        return tuple(rows)

    def qos(self, only: Collection[str] | None) -> tuple[QosUse, ...]:
        return tuple(self._qos(name) for name in sorted(self.state.qos) if only is None or name in only)

    def _has_own_quota(self, key: Key, values: Values) -> bool:
        return not (
            _QUOTA_FIELDS.isdisjoint(values) and _QUOTA_FIELDS.isdisjoint(self.wanted.associations.get(key, ()))
        )

    def _association(self, key: Key, held_by: tuple[str, ...], below: list[str]) -> AssociationUse:
        stored, wanted, enforced = self.state.associations, self.wanted.associations, self.controller.associations
        levels = [
            _level(link.user or link.account, wanted.get(link), stored.get(link, {}), enforced.get(link))
            for link in self.state.lineage(key)
        ]
        own = levels[0]
        found, lives = quotas.quotas_of(levels, self.controller.conf, self.now)
        granted = allocation_quotas(self.balances.get(key), self.decoded.overlay(key, Kind.ALLOCATION))
        steered = {("grptresmins", quota.tres) for quota in granted}
        found = tuple(quota for quota in found if (quota.field, quota.tres) not in steered)
        shared_with = f" (shared with {some('account', below)})" if below else ""
        facts = [*quotas.quota_facts(found, self.controller.conf, shared_with), *half_lives.differences(own, lives)]
        self.findings += [about(key, code, text, tres) for code, tres, text in facts]
        return AssociationUse(
            *key[1:],
            parent=own.stored.get("parent", ""),
            depth=len(levels) - 1,
            share=own.stored.get("share", 1),
            normalized_share=_normalized_share(own.enforced),
            raw_usage=_raw_usage(own.enforced),
            tres_minutes=_tres_minutes(own.enforced),
            quotas=(*granted, *found),
            half_lives=lives,
            held_by=held_by,
        )

    def _qos(self, name: str) -> QosUse:
        own = _level(name, self.wanted.qos.get(name), self.state.qos[name], self.controller.qos.get(name))
        found, lives = quotas.quotas_of([own], self.controller.conf, self.now)
        facts = [*quotas.quota_facts(found, self.controller.conf), *half_lives.differences(own, lives)]
        self.findings += [
            Finding(code, f"QOS {name}: {text}", self.cluster, qos=name, tres=t) for code, t, text in facts
        ]
        return QosUse(name, _raw_usage(own.enforced), _tres_minutes(own.enforced), found, lives)


def _level(name: str, wanted: Values | None, stored: Values, enforced: Enforced | None) -> Level:
    return Level(name, {**stored, **(wanted or {})}, stored, enforced)


def _normalized_share(enforced: Enforced | None) -> float | None:
    return enforced.normalized_share if enforced and "share" not in enforced.unknown else None


def _raw_usage(enforced: Enforced | None) -> float | None:
    return enforced.raw_usage if enforced and "raw_usage" not in enforced.unknown else None


def _tres_minutes(enforced: Enforced | None) -> Mapping[str, int] | None:
    return enforced.usage.get("grptresmins", {}) if enforced and "grptresmins" not in enforced.unknown else None
