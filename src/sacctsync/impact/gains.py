"""The changes that give someone more: a role, access to a QOS, or a higher limit."""

from collections.abc import Mapping
from typing import Any

from sacctsync.model.change import AccountRecord, Change, Qos, UserRecord
from sacctsync.model.fields import ASSOCIATION_FIELDS, LIMITS
from sacctsync.model.inheritance import Effective
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key, State

_ADMIN_LEVELS = ("none", "operator", "administrator")
_INHERITED = frozenset(name for name, field in ASSOCIATION_FIELDS.items() if field.inherited)
# Of a QOS. Whether these give or take depends on the site, so any change counts.
_EITHER_WAY = frozenset({"flags", "preemptmode", "limitfactor"})


class Gains:
    """`change in Gains(before, plan)`. Values are compared as Slurm enforces them, with what they inherit."""

    def __init__(self, before: State, plan: Plan) -> None:
        self._before, self._after = before, plan.after
        self._had, self._gets = Effective(before), Effective(plan.after)

    def __contains__(self, change: Change) -> bool:
        if change.is_routine:
            return False
        match change.action, change.subject:
            case "add", Key() as key:
                return self._exceeds_parent(key, change) or self._joins_coordinators(key)
            case "modify", Key() as key:
                moves = "parent" in change.fields
                had, gets = self._had[key], self._gets[key]
                names = change.fields.keys() | (_INHERITED if moves else set())
                is_more = any(_is_more(name, had.get(name), gets.get(name)) for name in names)
                return is_more or (moves and self._leaves_group_limit(key))
            case "modify", Qos():
                # A QOS's new limit takes the place of the association's, which may be lower.
                return any(
                    name in _EITHER_WAY or (name in LIMITS and old is None) or _is_more(name, old, new)
                    for name, (old, new) in change.fields.items()
                )
            case "modify", AccountRecord() | UserRecord():
                return any(_is_more(name, old, new) for name, (old, new) in change.fields.items())
        return False

    def _exceeds_parent(self, key: Key, change: Change) -> bool:
        parent, own = self._after.parent(key), change.fields.keys() & _INHERITED
        if not (parent and own):
            return False
        return any(_is_more(name, self._gets[parent].get(name), self._gets[key].get(name)) for name in own)

    def _joins_coordinators(self, key: Key) -> bool:
        return bool(key.user) and "usersarecoords" in self._after.accounts.get(key.account, {}).get("flags", ())

    def _leaves_group_limit(self, key: Key) -> bool:
        left = set(self._before.lineage(key)) - set(self._after.lineage(key))
        limits = (name for ancestor in left for name in self._before.associations.get(ancestor, {}) if name in LIMITS)
        return any(LIMITS[name].per == "group" for name in limits)


def _is_more(name: str, old: Any, new: Any) -> bool:
    if name in LIMITS:
        return _is_looser(old, new, LIMITS[name].is_floor)
    match name:
        case "qos" | "preempt" | "coordinators" | "flags":
            return not set(new or ()) <= set(old or ())
        case "name":  # whoever has the new name gets all that the old one had
            return True
        case "adminlevel":
            return _ADMIN_LEVELS.index(new or "none") > _ADMIN_LEVELS.index(old or "none")
        case "share":
            return old != new and ("parent" in (old, new) or (1 if new is None else new) > (1 if old is None else old))
        case "priority":
            return bool((new or 0) > (old or 0))
        case "usagefactor" | "usagethreshold":
            return _is_looser(old, new, is_floor=True)
    return False


def _is_looser(old: Any, new: Any, is_floor: bool) -> bool:
    if old is None or new is None:
        return old is not None
    if isinstance(old, Mapping):
        return any(_is_looser(amount, new.get(tres), is_floor) for tres, amount in old.items())
    return bool(new < old if is_floor else new > old)
