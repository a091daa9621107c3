"""Asks each kind of object for its changes."""

from collections.abc import Iterator

from sacctsync.model.change import Change
from sacctsync.model.plan import Item, stage
from sacctsync.objects.kind import ObjectKind, Planning
from sacctsync.objects.table import KINDS


def managed_kinds(planning: Planning) -> list[ObjectKind]:
    return [kind for kind in KINDS if planning.site.settings.shared_records or not kind.is_shared]


@stage
def record_edits(planning: Planning, *, before_associations: bool) -> Iterator[Item]:
    for kind in managed_kinds(planning):
        if kind.comes_first == before_associations:
            yield from kind.edits(planning)


@stage
def record_follow_ups(planning: Planning, *, is_frozen: bool) -> Iterator[Item]:
    for kind in managed_kinds(planning):
        for item in kind.follow_ups(planning):
            if not is_frozen or (isinstance(item, Change) and item.action == "add"):
                yield item
