"""Where a controller enforces something other than what the database says."""

from collections.abc import Iterator, Mapping
from typing import Any

from sacctsync.config.site import Site
from sacctsync.model.causes import stated
from sacctsync.model.change import Change, ControllerCopy, ControllerUser, FieldChanges
from sacctsync.model.controller import Enforced
from sacctsync.model.fields import ASSOCIATION_FIELDS, in_order_of
from sacctsync.model.inheritance import Effective
from sacctsync.model.live import Live
from sacctsync.model.plan import stage
from sacctsync.model.state import Key, State, Values, once_per_record
from sacctsync.planning.diff.leavers import is_ignored

# Whether a controller prints inherited half-lives is not known, so they prove nothing.
_COMPARED = {
    name: field for name, field in ASSOCIATION_FIELDS.items() if field.controller and name != "tresdecayhalflife"
}


def stale_limits(state: State, enforced: Mapping[Key, Enforced]) -> Iterator[tuple[Key, FieldChanges]]:
    """Each association whose copy differs, with field name to (what is enforced, what the database says)."""
    effective, of_member = Effective(state), once_per_record(_differing)
    agreed = None  # the members of an account follow each other, and most share their records
    for key, copy in enforced.items():
        own = state.associations.get(key)
        if own is None or (row := (key[:2], bool(key.user), id(own), id(copy.limits))) == agreed:
            continue
        compare = of_member if key.user else _differing
        fields = compare(copy.limits, effective[key])
        if not fields:
            agreed = row
        elif known := {name: pair for name, pair in fields.items() if name not in copy.unknown}:
            yield key, known


def _differing(enforced: Values, expected: Values) -> FieldChanges:
    fields = {}
    for name in in_order_of(_COMPARED, {*enforced, *expected}):
        if enforced.get(name) != expected.get(name) and _value(enforced, name) != _value(expected, name):
            fields[name] = _value(enforced, name), _value(expected, name)
    return fields


def missing_associations(state: State, cluster: str, enforced: Mapping[Key, Enforced]) -> list[Key]:
    return [key for key in state.associations if key not in enforced and key.cluster == cluster]


def _value(values: Values, name: str) -> Any:
    value = values.get(name, _COMPARED[name].default)
    return None if name == "priority" and not value else value  # the controller prints 0 for none


@stage
def repairs(site: Site, live: Live, after: State) -> Iterator[Change]:
    """Changes for the stale copies of declared accounts and their members, where the plan does not rewrite them."""
    future = Effective(after)
    for cluster in live.clusters:
        if cluster not in live.controllers:
            continue
        for user in sorted(live.controllers[cluster].users_with_new_uid):
            why = "the name resolves by now, but the controller has not looked it up again"
            yield Change("modify", ControllerUser(cluster, user), {"uid": (None, "known")}, stated(why))
        tree = site.tree(cluster)
        stale = dict(stale_limits(live.state, live.controllers[cluster].associations))
        for key, fields in stale.items():
            if key.account not in tree or key not in after.associations or is_ignored(site, key):
                continue
            # Repairing an account repairs the members that inherit from it.
            covered = stale.get(key.of_account, {}).keys() - after.associations[key].keys() if key.user else set()
            due = {
                name: pair
                for name, pair in fields.items()
                if _value(future[key], name) == pair[1] and not (name in covered and _COMPARED[name].inherited)
            }
            if due:
                why = "the controller does not enforce the database's value"
                yield Change("modify", ControllerCopy(*key), due, stated(why))
