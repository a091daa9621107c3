"""The limits that the controller enforces at this moment, with their use and who has it."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sacctsync.impact.judging import association_of
from sacctsync.impact.limits import Holder, Limit, Limits, measures
from sacctsync.model.controller import Controller, Job
from sacctsync.model.fields import LIMITS, QUOTAS
from sacctsync.model.state import Key, Values
from sacctsync.model.view import View

_OF_TRES = {name for name in LIMITS if "tres" in name} | {"maxnodes"}


class InForce(Limits):
    def __init__(self, view: View) -> None:
        controller = view.controller or Controller()
        super().__init__(view.cluster, controller, view.live.state, stale=controller.associations.keys())
        self.view = view
        self.is_safe = controller.conf is not None and "safe" in controller.conf.enforce
        self._parts = {(part.qos, part.account, part.user): part for part in controller.qos_parts}
        self._taken: dict[tuple[Limit, Key], dict[int, float]] = {}

    def of(self, holder: Holder) -> Values:
        values = super().of(holder)
        if isinstance(holder, Key) or "relative" not in values.get("flags", ()) or holder not in self.controller.qos:
            return values
        # The controller has turned the percentages of a Relative QOS into amounts.
        amounts: dict[str, Any] = dict(self.controller.qos[holder].limits)
        for part in self.controller.qos_parts:
            amounts |= part.limits if part.qos == holder else {}
        return {
            **{name: value for name, value in values.items() if name not in _OF_TRES},
            **{name: value for name, value in amounts.items() if name in _OF_TRES},
            "flags": tuple(flag for flag in values["flags"] if flag != "relative"),
        }

    def held_by_others(self, limit: Limit, key: Key) -> float:
        used = self.use(limit, key)
        return sum(amount for _, amount in self.taken_by(limit, key)) if used is None else used

    def use(self, limit: Limit, key: Key) -> float | None:
        """The controller's count for a job of this association. None if the limit has none, or it is not shown."""
        per = LIMITS[limit.field].per
        if per == "job" or self.view.controller is None:
            return None
        if isinstance(limit.holder, str) and per != "group":
            names = (key.account, "") if per == "account" else ("", key.user)
            if part := self._parts.get((limit.holder, *names)):
                return part.usage.get(limit.field, {}).get(limit.tres, 0)
            return sum(amount for _, amount in self.taken_by(limit, key))  # an older snapshot has no parts
        counted = limit.holder if per == "group" else key
        copies: Mapping[Any, Any] = self.controller.qos if isinstance(counted, str) else self.controller.associations
        if counted not in copies or limit.field in copies[counted].unknown:
            return None
        return self.used(counted)[limit.field, limit.tres]

    def taken_by(self, limit: Limit, key: Key) -> list[tuple[Job, float]]:
        """The running jobs that count towards a limit, each with its part."""
        if (limit, key) not in self._taken:
            sharing = (n for n, running in enumerate(self._running) if self._shares(limit, key, *running))
            self._taken[limit, key] = {n: _part_of(limit, self._running[n][0]) for n in sharing}
        return [(self._running[n][0], amount) for n, amount in self._taken[limit, key].items() if amount]

    def users_of(self, limit: Limit, key: Key) -> dict[str, float]:
        """Each user's part of the use, the largest first. Slurm does not keep that for the quota of a QOS."""
        parts: Counter[str] = Counter()
        if limit.field not in QUOTAS:
            for job, amount in self.taken_by(limit, key):
                parts[job.user] += int(amount)
        elif isinstance(limit.holder, Key):
            for member, copy in self.controller.associations.items():
                if member.user and limit.field in copy.usage and limit.holder in self.state.lineage(member):
                    parts[member.user] += measures(copy.usage, (limit.field,)).get((limit.field, limit.tres), 0)
        return dict(sorted((+parts).items(), key=lambda part: (-part[1], part[0])))

    @cached_property
    def _running(self) -> list[tuple[Job, frozenset[Holder]]]:
        """Each with the associations and the QOS that it counts towards."""
        partition_qos = {partition.name: partition.qos for partition in self.controller.partitions}
        found: list[tuple[Job, frozenset[Holder]]] = []
        for job in self.controller.jobs:
            if not job.pending and job.state != "completing":
                key = association_of(job, self) or Key(self.cluster, job.account, job.user)
                qos = [job.qos, *(partition_qos.get(name, "") for name in job.partitions)]
                found.append((job, frozenset([*self.state.lineage(key), *qos])))
        return found

    def _shares(self, limit: Limit, key: Key, job: Job, holders: frozenset[Holder]) -> bool:
        per = LIMITS[limit.field].per
        if isinstance(limit.holder, Key):
            return per != "job" and (limit.holder if per == "group" else key) in holders
        is_peer = {"group": True, "user": job.user == key.user, "account": job.account == key.account, "job": False}
        return limit.holder in holders and is_peer[per]


def _part_of(limit: Limit, job: Job) -> float:
    amount = job.tres.get(limit.tres, 0)
    by_unit: Mapping[str, float] = {"jobs": 1, "tres": amount, "tres minutes": amount * (job.seconds_left or 0) / 60}
    return by_unit.get(LIMITS[limit.field].counts, 0)
