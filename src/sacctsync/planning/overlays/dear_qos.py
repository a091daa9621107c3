"""Keeps a job of a QOS with a factor above 1 from starting if it costs more than its allocation has left.

Slurm judges a job at its plain price. Its flag UsageFactorSafe would change that, but also multiplies the time that is
compared with maxwall, in every account. So the account gets a cap on each job instead:

    maxtresmins = what is left / the factor

Every other QOS gets an endless maxtresmins, which overrides the cap. Under `safe`, that limit ends no job.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set

from sacctsync.allocations.balance import Balance
from sacctsync.allocations.enforcement import enforcements
from sacctsync.allocations.limits import tolerance
from sacctsync.model.causes import Why, because
from sacctsync.model.change import Qos, Row
from sacctsync.model.overlays import Kind, Overlay, Slot
from sacctsync.model.qos_reach import overriding, qos_within_reach, usage_factor
from sacctsync.model.state import Key
from sacctsync.model.stops import ENDLESS_AMOUNT
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation


def dear_qos(situation: Situation) -> Wishes:
    if not situation.site.settings.shared_records:
        return
    if situation.live.outages:
        for key in situation.before.associations_with(Kind.DEAR):
            if key in situation.wanted.sources and key not in situation.allocations:
                yield Lift(key, Kind.DEAR, because(Why.ALLOCATION_GONE))
        return
    needed: dict[Row, dict[Slot, int]] = defaultdict(dict)
    for tres, reach in _steered_accounts(situation).items():
        for row, sets in _guard(situation, Slot("maxtresmins", tres), reach):
            needed[row].update(sets)
    before = situation.before
    for row in dict.fromkeys([*needed, *before.associations_with(Kind.DEAR), *before.qos_with(Kind.DEAR)]):
        present = before.overlay(row, Kind.DEAR)
        if row not in needed:
            yield Lift(row, Kind.DEAR, because(Why.NOT_NEEDED))
        elif isinstance(row, Qos):
            yield Lay(row, Kind.DEAR, Overlay(needed[row]), because(Why.PAST_THE_CAP))
        elif present and present.sets.keys() == needed[row].keys():
            yield Lay(row, Kind.DEAR, Overlay(needed[row]), because(Why.ROUTINE))
        else:
            yield Lay(row, Kind.DEAR, Overlay(needed[row]), because(Why.DEAR_QOS))


def _steered_accounts(situation: Situation) -> dict[str, dict[Key, frozenset[str]]]:
    """By TRES, the accounts whose allocation Slurm's own limit enforces, each with the QOS that it can use."""
    planned, first = situation.planned, situation.live.first_reading or situation.live
    if all(usage_factor(planned, name) <= 1 for name in planned.qos):
        return {}
    steered = {key for key, it in enforcements(situation.allocations, planned, first).items() if it.by_limit}
    found: dict[str, dict[Key, frozenset[str]]] = defaultdict(dict)
    for key, reach in sorted(qos_within_reach(steered, planned).items()):
        for tres in situation.allocations[key].slurm_tres:
            found[tres][key] = reach
    return found


def _guard(situation: Situation, cap: Slot, reach: Mapping[Key, Set[str]]) -> Iterator[tuple[Row, dict[Slot, int]]]:
    """A QOS overrides the cap in all accounts or in none. So the accounts with the dearest QOS choose first."""
    planned = situation.planned
    factors = {name: _unjudged_factor(situation, name, cap.tres) for names in reach.values() for name in names}
    highest = {key: max((factors[name] for name in names), default=1) for key, names in reach.items()}
    accounts: list[Key] = []
    others: set[str] = set()
    for key in sorted(reach, key=lambda key: -highest[key]):
        dearest = {name for name in reach[key] if factors[name] == highest[key]}
        if highest[key] > 1 and dearest - others:
            accounts.append(key)
            others |= reach[key] - dearest
    if not accounts or _could_do_harm(situation, cap, factors.keys(), others):
        return
    caps = {}
    for key in accounts:
        present = situation.before.overlay(key, Kind.DEAR) or Overlay()
        found = situation.books.balance(key, situation.site.now.time)
        minutes = _most_minutes(found, cap, highest[key], present.sets.get(cap))
        if minutes is not None:
            caps[key] = minutes
    if not caps:
        return
    for key in caps:
        # Only the nearest maxtresmins binds a job, so it must stand for those above it too.
        yield key, {cap: min(caps[link] for link in planned.lineage(key) if link in caps)}
    for name in sorted(others):
        yield Qos(name), {cap: ENDLESS_AMOUNT}


def _unjudged_factor(situation: Situation, qos: str, tres: str) -> float:
    """1 where Slurm judges its jobs at their full price already, or by a quota of the QOS's own."""
    planned = situation.planned
    has_flag = "usagefactorsafe" in planned.qos.get(qos, {}).get("flags", ())
    if has_flag or overriding(planned, [qos], "grptresmins", tres):
        return 1
    return usage_factor(planned, qos)


def _most_minutes(found: Balance, cap: Slot, factor: float, old: int | None) -> int | None:
    """The old cap stays while it lets every job that fits start, and few that do not."""
    if found.unknown:
        return old
    amounts = found.tres.get(cap.tres)
    if amounts is None or amounts.is_used_up:
        return None
    most = int(amounts.left / factor)
    if old is not None and 0 <= old - most <= max(1, tolerance(amounts.total) / factor):
        return old
    return most


def _could_do_harm(situation: Situation, cap: Slot, usable: Set[str], others: Set[str]) -> bool:
    planned = situation.planned
    if any(map(situation.site.settings.ignore.one_qos, others)):
        return True
    # With no mark on the account and none on another QOS, the cap could not be told from a person's limit.
    if not others and not situation.live.has_comments:
        return True
    # An endless maxtresmins would override the site's own.
    rows: list[Row] = [key for key, values in planned.associations.items() if cap.field in values]
    rows += [Qos(name) for name, values in planned.qos.items() if cap.field in values]
    for row in rows:
        if cap.value_in(situation.resolver.layered(row).without([Kind.DEAR]).resolved()) is not None:
            return True
    # Under DenyOnLimit, a job without --time would get its time limit from these minutes.
    partitions = [it for controller in situation.live.controllers.values() for it in controller.partitions]
    names = {*usable, *(partition.qos for partition in partitions)}
    denies = any("denyonlimit" in planned.qos.get(name, {}).get("flags", ()) for name in names)
    return denies and any(partition.default_time is None for partition in partitions)
