"""What a reviewed allocation may do without a further review: move its account's limits as hours are used."""

from collections.abc import Mapping

from sacctsync.allocations.balance import allocations_of
from sacctsync.allocations.steered import is_marked, split
from sacctsync.config.site import Site
from sacctsync.model.change import Change
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.live import Live
from sacctsync.model.state import Key, Values
from sacctsync.planning.diff.values import differences
from sacctsync.quirks.table import Quirk
from sacctsync.review.saved_plan import SavedChange, allocation_name


class AllocationReview:
    """The limits were other numbers at the review, so the allocations are compared in their place."""

    def __init__(self, then: Mapping[str, str], now: Mapping[str, str], site: Site, live: Live) -> None:
        self._then, self._now, self._site, self._live = then, now, site, live
        self._allocations = allocations_of(site, live.clusters)

    def without_steering(self, change: Change) -> Change:
        if not isinstance(key := change.subject, Key) or not self._is_reviewed(key) or change.action == "remove":
            return change
        have = self._live.state.associations.get(key, {})
        after = self._own(key, {**have, **{name: new for name, (_, new) in change.fields.items()}})
        if change.action == "add":
            return change._replace(fields={name: (None, value) for name, value in after.items()})
        fields = differences(self._own(key, have), after, ASSOCIATION_FIELDS)
        held = change.fields.keys() - ASSOCIATION_FIELDS.keys() - {"allocation"}  # what a hold names, such as closed
        return change._replace(fields=fields | {name: change.fields[name] for name in held})

    def saved_without_steering(self, saved: SavedChange) -> SavedChange:
        if not isinstance(key := saved.subject, Key) or not self._is_reviewed(key):
            return saved
        targets = saved.targets
        if saved.action == "add":
            return saved.with_targets(self._own(key, targets))
        after = self._own(key, {**self._own(key, self._live.state.associations.get(key, {})), **targets})
        return saved.with_targets({name: after.get(name) for name in targets})

    def _is_reviewed(self, key: Key) -> bool:
        if key.user or key.cluster not in self._live.clusters or key.account not in self._site.tree(key.cluster):
            return False
        is_steered = key in self._allocations or is_marked(self._live.state.associations.get(key, {}))
        return is_steered and self._then.get(allocation_name(key)) == self._now.get(allocation_name(key))

    def _own(self, key: Key, values: Values) -> Values:
        fields = self._site.tree(key.cluster)[key.account].fields
        granted = self._allocations[key].minutes if key in self._allocations else ()
        declared = {name: item.value for name, item in fields.items()}
        return split(values, granted, declared, can_mark=Quirk.COMMENTS.applies(self._live.release))[0]
