"""Holds a maxwall that only a rule gives, where it would strand the jobs that name no time limit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace

from sacctsync.model.causes import stated
from sacctsync.model.change import Change, Subject
from sacctsync.model.controller import NO_TIME_LIMIT, Partition
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.plan import Code, Deferred, Held, Part, Waiting, part_of
from sacctsync.model.state import Key
from sacctsync.model.units import format_time
from sacctsync.planning.diff.values import split_off
from sacctsync.planning.wanted import Wanted


def without_stranding_maxwalls(own: Part, wanted: Wanted, live: Live) -> Part:
    """The rest of each change is made."""
    items: list[Change | Waiting] = []
    for change in own.changes:
        key, minutes = change.subject, change.fields.get("maxwall", (None, None))[1]
        if minutes is None or not isinstance(key, Key) or wanted.sources[key].fields["maxwall"].place:
            items.append(change)
            continue
        setting, rest = split_off(change, "maxwall")
        setting = setting._replace(causes=stated(wanted.sources[key].fields["maxwall"]))
        if key.cluster in live.outages:
            cause = "only the controller can tell whether jobs without --time would still start"
            items += [Deferred(setting, Code.CONTROLLER_DOWN, cause), *rest]
        elif key.cluster in live.controllers and (
            cause := _harm(minutes, live.controllers[key.cluster].partitions, live)
        ):
            items += [Held(setting, Code.MAXWALL, cause), *rest]
        else:
            items.append(change)
    changed = {change.subject for change in own.changes if "maxwall" in change.fields}
    return replace(own, changes=()) + part_of([*items, *_already_stranding(changed, wanted, live)])


def _already_stranding(changed: Set[Subject], wanted: Wanted, live: Live) -> Iterator[Held]:
    """Clearing such a maxwall would allow longer jobs in all other partitions, so that is for a person to decide."""
    in_place: dict[tuple[str, int], list[Key]] = defaultdict(list)
    for key, source in wanted.sources.items():
        item = source.fields.get("maxwall")
        if item and item.value and not item.place and key not in changed and key.cluster in live.controllers:
            in_place[key.cluster, item.value].append(key)
    for (cluster, minutes), keys in in_place.items():
        if cause := _harm(minutes, live.controllers[cluster].partitions, live):
            asked = Change("modify", keys[0], {}, stated(wanted.sources[keys[0]].fields["maxwall"]))
            accounts = some("account", [key.account for key in keys])
            yield Held(asked, Code.MAXWALL, f"with the maxwall that Slurm has for {accounts}, {cause}")


def _harm(maxwall: int, partitions: Iterable[Partition], live: Live) -> str:
    """Without a DefaultTime, Slurm gives such a job the maxwall, even if that is more than the partition allows."""
    cure = "or write a maxwall for the account, or set rules.maxwall to unlimited"
    for partition in partitions:
        if "maxwall" in live.state.qos.get(partition.qos, {}):  # it takes the place of the account's
            continue
        stranded = f"a job without --time would wait for ever in partition {partition.name}"
        if partition.default_time is None and partition.max_time is not None and partition.max_time < maxwall:
            return (
                f"{stranded}, which has MaxTime={format_time(partition.max_time * 60)}; give it a DefaultTime, {cure}"
            )
        if maxwall < (partition.default_time or 0):
            shown = "UNLIMITED" if partition.default_time == NO_TIME_LIMIT else "longer"
            return f"{stranded}, whose DefaultTime is {shown}; shorten that, {cure}"
    return ""
