"""Asks each kind of object for its changes."""

from collections.abc import Iterator

from sacctsync.model.causes import Why
from sacctsync.model.change import Change
from sacctsync.model.names import some
from sacctsync.model.plan import Item, Notice, stage
from sacctsync.objects.kind import ObjectKind, Planning
from sacctsync.objects.table import KINDS, kinds_in, refusals
from sacctsync.syntax.commands import grouped


def managed_kinds(planning: Planning) -> list[ObjectKind]:
    has_shared = planning.site.settings.shared_records
    return [kind for kind in kinds_in(planning.live.state) if has_shared or not kind.is_shared]


@stage
def record_edits(planning: Planning, *, before_associations: bool) -> Iterator[Item]:
    for kind in managed_kinds(planning):
        if kind.comes_first == before_associations:
            yield from kind.edits(planning)


@stage
def record_follow_ups(planning: Planning, *, is_frozen: bool) -> Iterator[Item]:
    for kind in managed_kinds(planning):
        for item in kind.follow_ups(planning):
            if not is_frozen or (isinstance(item, Change) and (item.action == "add" or item.is_because(Why.WITH_USER))):
                yield item


@stage
def record_warnings(planning: Planning) -> Iterator[Notice]:
    """`planning.planned` has all the plan's changes."""
    live = planning.live
    for kind in KINDS:
        if not live.state.has(kind.record.part) and kind.declared(planning):
            cause = "the snapshot is older than that, or Slurm shows them only to operators"
            yield Notice(f"the {kind.record.part} of the files are not compared, since Slurm's were not read: {cause}")
    for cluster in live.clusters:
        if controller := live.controllers.get(cluster):
            found = refusals(planning.planned, cluster, controller)
            for fact, users in grouped((refusal.fact, refusal.user) for refusal in found):
                yield Notice(f"{some('user', users, most=40)} on {cluster}: {fact}")
