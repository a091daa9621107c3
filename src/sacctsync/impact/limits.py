"""One cluster's limits and their use, before a plan and after it."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sacctsync.model.change import Change, ControllerCopy, changes_to
from sacctsync.model.controller import Controller
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.moves import moving_loads
from sacctsync.model.state import Key, State, Values
from sacctsync.model.stops import ENDLESS_AMOUNT, ENDLESS_COUNT
from sacctsync.model.units import format_amount, format_time

Measure = tuple[str, str]  # a field, and a TRES or ""
Holder = Key | str  # an association, or the name of a QOS


class Limit(NamedTuple):
    holder: Holder
    field: str
    tres: str
    amount: int

    @property
    def is_endless(self) -> bool:
        """Such a limit binds no job. A free QOS has it only to override an association's."""
        return self.amount in {ENDLESS_AMOUNT, ENDLESS_COUNT}

    def show(self, amount: float) -> str:
        """An amount in this limit's unit."""
        if self.field.endswith("wall"):
            return format_time(int(amount * 60))
        return f"{self.tres}={format_amount(self.tres, int(amount))}" if self.tres else str(int(amount))

    def __str__(self) -> str:
        holder = f"qos {self.holder}" if isinstance(self.holder, str) else self.holder
        return f"{self.field} {self.show(self.amount)} of {holder}"

    def names(self, cluster: str) -> dict[str, Any]:
        """Its part of an Impact."""
        key, qos = (Key(cluster, ""), self.holder) if isinstance(self.holder, str) else (self.holder, "")
        return {"key": key, "qos": qos, "field": self.field, "tres": self.tres, "limit": self.amount}


def measures(values: Values, fields: Collection[str]) -> dict[Measure, Any]:
    """The amounts of these fields, with a TRES list taken apart."""
    return {
        (name, tres): amount
        for name, value in values.items()
        if name in fields
        for tres, amount in (value.items() if isinstance(value, Mapping) else [("", value)])
    }


class Limits:
    """`stale` names associations whose copy in the controller counts. `carried` is usage that moves bring or take.

    Jobs are judged as on an idle cluster, where none holds a part of a limit.
    """

    is_safe = False  # whether all of a job's minutes must fit in what is left of a quota

    def __init__(
        self,
        cluster: str,
        controller: Controller,
        state: State,
        stale: Collection[Key] = (),
        carried: Mapping[Key, Counter[Measure]] | None = None,
    ) -> None:
        self.cluster, self.controller, self.state, self.carried = cluster, controller, state, carried or {}
        self._stale, self._effective = stale, Effective(state)

    def of(self, holder: Holder) -> Values:
        """The values in force, inherited ones too."""
        if isinstance(holder, str):
            return self.state.qos.get(holder, {})
        values = self._effective[holder]
        if (holder in self._stale or holder.of_account in self._stale) and holder in self.controller.associations:
            return {"qos": values.get("qos", ()), **self.controller.associations[holder].limits}
        return values

    def used(self, holder: Holder) -> Counter[Measure]:
        used = _usage(self.controller, holder)
        if isinstance(holder, Key):
            used.update(self.carried.get(holder))
        return used

    def held_by_others(self, limit: Limit, key: Key) -> float:
        """How much of the limit is taken, for a job of this association."""
        return 0


def limits_around(cluster: str, live: Live, after: State, edits: Sequence[Change]) -> tuple[Limits, Limits]:
    controller = live.controllers[cluster]
    stale = {change.subject.key for change in changes_to(ControllerCopy, edits)}
    moved = {change.subject for change in changes_to(Key, edits) if "parent" in change.fields}
    carried = _carried(controller, live.state, after, moved)
    return Limits(cluster, controller, live.state, stale), Limits(cluster, controller, after, (), carried)


def _usage(controller: Controller, holder: Holder) -> Counter[Measure]:
    copy = controller.qos.get(holder) if isinstance(holder, str) else controller.associations.get(holder)
    return Counter(measures(copy.usage, copy.usage) if copy else {})


def _carried(controller: Controller, before: State, after: State, moved: set[Key]) -> dict[Key, Counter[Measure]]:
    loads = moving_loads(before, {key: _usage(controller, key) for key in moved})
    carried: dict[Key, Counter[Measure]] = {}
    for key, load in loads.items():
        for link in before.lineage(key):
            carried.setdefault(link, Counter()).subtract(load)
        for link in after.lineage(key):
            carried.setdefault(link, Counter()).update(load)
    return carried
