"""The values of an account that its allocation sets, told apart from those that the files or a person set."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from types import MappingProxyType
from typing import NamedTuple

from sacctsync.model import marks
from sacctsync.model.marks import Purpose
from sacctsync.model.state import Values

_TOLERANCE = 0.01  # of the amount
_SLIGHT = 0.05  # of the amount


class Steered(NamedTuple):
    limits: Mapping[str, int] = MappingProxyType({})  # its entries of grptresmins
    # What the limits were worked out from, so that a later run notices an edit or a new period. Kept in a mark.
    total: Mapping[str, int] = MappingProxyType({})
    since: datetime | None = None
    no_jobs: bool = False  # grpjobs is 0
    no_tres: frozenset[str] = frozenset()  # these entries of grptres are 0

    @property
    def stops(self) -> bool:
        return self.no_jobs or bool(self.no_tres)


def is_marked(values: Values) -> bool:
    return "comment" in values and not marks.purposes(values).isdisjoint({Purpose.ALLOCATION, Purpose.USED_UP})


def tolerance(total: float) -> float:
    """The minutes by which a limit may be off without being rewritten."""
    return max(_TOLERANCE * total, 1)


def is_slight(old: Mapping[str, int], new: Mapping[str, int], total: Mapping[str, int]) -> bool:
    """Whether the limits move by so little that decay explains it."""
    return all(abs(limit - old.get(tres, 0)) <= _SLIGHT * total.get(tres, 0) for tres, limit in new.items())


def split(values: Values, granted: Iterable[str], declared: Values, *, can_mark: bool) -> tuple[Values, Steered]:
    """The values as they would be without an allocation, and the allocation's part. `granted` names its TRES."""
    mark, stop = marks.find(values, Purpose.ALLOCATION), marks.find(values, Purpose.USED_UP)
    ours = {*granted, *(mark.total if mark else ())}
    own = dict(marks.without(values, Purpose.ALLOCATION, Purpose.USED_UP))
    if not can_mark:
        own |= _without_unmarked_stops(values, ours, declared)
    quotas = values.get("grptresmins") or {}
    own["grptresmins"] = {tres: limit for tres, limit in quotas.items() if tres not in ours} or None
    steered = Steered(
        {tres: limit for tres, limit in quotas.items() if tres in ours},
        mark.total if mark else {},
        mark.since if mark else None,
        "grpjobs" in stop.replaced if stop else own.get("grpjobs") != values.get("grpjobs"),
        _zeros(values) - _zeros(own),
    )
    return {name: value for name, value in own.items() if value is not None}, steered


def join(own: Values, steered: Steered, *, can_mark: bool) -> Values:
    values: Values = {**own, "grptresmins": _with(own.get("grptresmins"), steered.limits)}
    stops: dict[str, object] = {"grpjobs": 0} if steered.no_jobs else {}
    if steered.no_tres:
        stops["grptres"] = _with(own.get("grptres"), dict.fromkeys(steered.no_tres, 0))
    if not can_mark:
        return {**values, **stops}
    if steered.since:
        values = marks.add(values, Purpose.ALLOCATION, since=steered.since, total=steered.total)
    return marks.add(values, Purpose.USED_UP, stops) if stops else values


def _with(amounts: Mapping[str, int] | None, more: Mapping[str, int]) -> dict[str, int] | None:
    return dict(sorted({**(amounts or {}), **more}.items())) or None


def _zeros(values: Values) -> frozenset[str]:
    return frozenset(tres for tres, amount in (values.get("grptres") or {}).items() if not amount)


def _without_unmarked_stops(values: Values, ours: set[str], declared: Values) -> Values:
    """Slurm 22.05 has no comment. There a 0 is the allocation's, unless it is declared or part of a closing."""
    is_closed = values.get("grpsubmitjobs") == 0
    zeros = _zeros(values) & (ours - {"node"} if is_closed else ours | {"node"})
    kept = {tres: amount for tres, amount in (values.get("grptres") or {}).items() if tres not in zeros}
    back = {tres: amount for tres, amount in (declared.get("grptres") or {}).items() if tres in zeros}
    jobs = {"grpjobs": declared.get("grpjobs")} if values.get("grpjobs") == 0 and not is_closed else {}
    return {"grptres": _with(kept, back), **jobs}
