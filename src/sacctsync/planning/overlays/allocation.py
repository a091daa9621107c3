"""Enforces allocations: by a steered limit where that is harmless, and by a stop once the hours are used up.

grptresmins = what the controller counts as used + what is left
"""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping, Set

from sacctsync.allocations import words
from sacctsync.allocations.balance import Balance, Books, balance
from sacctsync.allocations.counts import Counts
from sacctsync.allocations.enforcement import enforcements
from sacctsync.allocations.limits import is_slight, steered_limits, tolerance
from sacctsync.allocations.meter import Meter
from sacctsync.allocations.running import Held as HeldByJobs
from sacctsync.allocations.running import held_under_old_names
from sacctsync.config.allocation import Allocation
from sacctsync.model.causes import Causes, Why, because, stated
from sacctsync.model.change import Change
from sacctsync.model.job_usage import Charges
from sacctsync.model.money import MONEY, slurm_stand_in
from sacctsync.model.names import some
from sacctsync.model.overlays import Kind, Overlay, Slot
from sacctsync.model.plan import Code, Held, Notice
from sacctsync.model.qos_reach import overriding
from sacctsync.model.state import Key
from sacctsync.model.stops import Stops
from sacctsync.planning.overlays.posting import hides_usage, told_total, with_posting
from sacctsync.planning.resolver import Lay, Lift, Wishes
from sacctsync.planning.situation import Situation
from sacctsync.planning.unmarked import why_irreversible

_NOT_COUNTED = "the controller does not tell what it counts as used"
_NO_LIMIT = "; Slurm gets no limit, so it takes the daemon to stop jobs in time"
_ROUTINE = because(Why.ROUTINE)


def allocation(situation: Situation) -> Wishes:
    for key in situation.before.associations_with(Kind.ALLOCATION, Kind.USED_UP):
        if key not in situation.allocations and key.of_account in situation.wanted.sources:
            yield Lift(key, Kind.ALLOCATION, because(Why.ALLOCATION_GONE))
            yield Lift(key, Kind.USED_UP, because(Why.ALLOCATION_GONE))
    for cluster in situation.wanted.clusters:
        allocations = {key: it for key, it in situation.allocations.items() if key.cluster == cluster}
        if allocations and cluster in (situation.live.first_reading or situation.live).controllers:
            yield from _Cluster(cluster, allocations, situation).wishes()
        elif allocations:
            names = list(allocations)
            yield Notice(f"{_of(names, cluster)}: without its controller, the limits stay as they are")
            yield from _not_yet_enforced(allocations, situation)


def _not_yet_enforced(allocations: Mapping[Key, Allocation], situation: Situation) -> Iterator[Held]:
    """Without a controller nothing is worked out, so jobs would go by terms that the files no longer have."""
    edits = [change for change in situation.resolver.own_changes if change.action == "modify"]
    is_repriced = any({"parent", "usagefactor"} & change.fields.keys() for change in edits)
    for key, allocation in allocations.items():
        if allocation.takes_effect:
            is_behind = is_repriced or not _has_terms(key, allocation, situation)
        else:
            present = situation.before.overlay(key, Kind.ALLOCATION)
            is_behind = situation.before.has(key, Kind.USED_UP) or bool(present and present.sets)
        if is_behind:
            asked = Change("modify", key, {}, because(Why.ALLOCATION, "is not enforced yet", allocation.place))
            yield Held(asked, Code.CONTROLLER_DOWN, "its limits cannot be worked out without the controller")


def _has_terms(key: Key, allocation: Allocation, situation: Situation) -> bool:
    now, present = situation.site.now.time, situation.before.overlay(key, Kind.ALLOCATION)
    period, granted = allocation.period(now), allocation.granted(now)
    if period is None:
        return situation.before.has(key, Kind.REDUCED if allocation.reduced_values else Kind.USED_UP)
    if present and present.posting and present.posting.left.get(MONEY, 0) is None:  # the credit is private
        granted.pop(MONEY, None)
    if present is None or present.since != period.start or present.total.keys() != granted.keys():
        return False
    # Only the job records tell how much was carried, or is left of an older grant.
    if len(allocation.grants) > 1 and (amounts := situation.books.balance(key, now).tres):
        return all(abs(total - amounts[tres].total) < 1 for tres, total in present.total.items())
    if any(grant.carry_over for grant in allocation.grants):
        return all(present.total[tres] >= round(amount) for tres, amount in granted.items())
    return all(present.total[tres] == round(amount) for tres, amount in granted.items())


class _Cluster:
    """The allocations of one cluster. What many accounts have in common is collected, and told once."""

    def __init__(self, name: str, allocations: Mapping[Key, Allocation], situation: Situation) -> None:
        live, planned = situation.live, situation.planned
        # All through a run, the job records and the controller's counts are those of its first reading.
        first = live.first_reading or live
        self._name, self._allocations, self._situation = name, allocations, situation
        self._now = situation.site.now.time
        self._first, self._controller = first, first.controllers[name]
        self._books, self._books_before = situation.books, Books(situation.site, first)
        self._charges = self._books.charges(name)
        self._has_moves = _moves_any_use(self._books_before.charges(name), self._charges)
        # One job without a time limit would hold all that is left, however much, and so keep every other waiting.
        self._held = HeldByJobs(first, only_timed=True)
        self._under_old_names = held_under_old_names(first, name, planned, self._charges, self._books.successors(name))
        self._counts = Counts(live, name, planned)
        self._enforcements = enforcements(allocations, planned, first)
        self._stops = Stops(allocations.keys(), planned, live)
        self._has_qos_quotas = any("grptresmins" in values for values in planned.qos.values())
        self._unknown: dict[str, list[Key]] = defaultdict(list)  # cause to accounts
        self._warnings: dict[str, list[Key]] = defaultdict(list)

    def wishes(self) -> Wishes:
        for key, allocation in self._allocations.items():
            meter = self._books.meter(key)
            found = balance(allocation, meter, self._now)
            unknown = found.unknown
            if not unknown and self._is_steered(key) and not self._counts.is_known(key):
                unknown = _NOT_COUNTED
            if unknown:
                self._unknown[unknown].append(key)
                yield from self._lift_harmful_limits(key)
            else:
                yield from self._enforce(key, found, meter)
        for cause, names in self._unknown.items():
            asked = Change("modify", names[0], {}, stated("its allocation's limits stay as they are"))
            yield Held(asked, Code.USAGE_UNKNOWN, f"{_of(names, self._name)}: what was used is unknown: {cause}")
        yield from (Notice(f"{_of(names, self._name)}: {message}") for message, names in self._warnings.items())
        yield from self._about_runaways()

    def _enforce(self, key: Key, found: Balance, meter: Meter) -> Wishes:
        allocation, present = found.allocation, self._situation.before.overlay(key, Kind.ALLOCATION)
        effect, is_steered = self._effect_of_the_plan(key, found), self._is_steered(key)

        def news() -> Causes:
            return because(Why.ALLOCATION, words.summary(found, self._now) + effect, allocation.place)

        is_private = hides_usage(self._first, meter)
        total = told_total(found, is_private=is_private)
        start = found.period.start if found.period else None
        # An overlay that only its limits have shown has no period to compare.
        is_renewed = bool(present and present.since and (present.since, present.total) != (start, total))

        old = steered_limits(present)
        limits = {}
        if is_steered:
            limits = self._limits(key, found, {} if effect or is_renewed else old)
        used_up = set(map(slurm_stand_in, found.used_up))
        if used_up and (allocation.stops or allocation.fallback_qos):
            is_stopped = yield from self._stop(key, used_up, news())
            if not is_stopped and is_steered:  # the old limit is then all that holds its jobs
                limits |= {tres: limit for tres, limit in old.items() if tres in used_up}
        elif self._situation.before.has(key, Kind.USED_UP):
            yield Lift(key, Kind.USED_UP, news())

        if old and not limits and allocation.stops and not is_steered:
            causes = self._why_lifted(key)
        elif present and not (effect or is_renewed) and _is_correction(present, limits, total):
            causes = _ROUTINE
        elif start and allocation.stops and not (present or is_steered or used_up):
            causes = because(Why.ALLOCATION, words.summary(found, self._now) + effect + _NO_LIMIT, allocation.place)
        else:
            causes = news()
        if start or limits:
            since = start or (present.since if present else None)
            overlay = Overlay(_as_slots(limits), since, total, first=meter.first_granted)
            if self._first.has_comments:
                telling = {tres for tres in limits if (key.account, key.user, tres) not in self._under_old_names}
                overlay = with_posting(overlay, present, found, meter, self._now, telling, is_private=is_private)
            yield Lay(key, Kind.ALLOCATION, overlay, causes)
        else:
            yield Lift(key, Kind.ALLOCATION, causes)
        self._warn(key, allocation, effect and f"this plan {words.summary(found, self._now)}{effect}")

    def _limits(self, key: Key, found: Balance, old: Mapping[str, int]) -> dict[str, int]:
        """For each TRES of which something is left. An `old` limit stays if it is close enough."""
        limits = {}
        for tres, amounts in found.tres.items():
            if amounts.is_used_up or tres == MONEY:
                continue
            left = max(1, amounts.left - self._held_elsewhere(key, tres))
            count, lag = self._counts.count(key, tres), self._counts.lag(key, tres)
            limits[tres] = math.ceil(count + left + lag)
            # The count is rounded to minutes, and moves in steps while jobs run. Neither is worth a write.
            margin = tolerance(amounts.total) + math.ceil(lag)
            if tres in old and old[tres] > count and abs(old[tres] - limits[tres]) <= margin:
                limits[tres] = old[tres]
        return limits

    def _held_elsewhere(self, key: Key, tres: str) -> float:
        """A controller sets hours aside only for its own running jobs: not for a pool's others, or an old name's."""
        held = self._under_old_names.get((key.account, key.user, tres), 0)
        if not self._allocations[key].pooled:
            return held
        meter = self._books.meter(key)
        others = {cluster: charges for cluster, charges in meter.charges.items() if cluster != key.cluster}
        return held + self._held.of(meter._replace(charges=others), tres)

    def _stop(self, key: Key, used_up: Set[str], causes: Causes) -> Generator[Lay | Held, None, bool]:
        """Returns whether the stop holds."""
        situation, stop = self._situation, self._stops.of_use(key, used_up, self._allocations[key].fallback_qos)
        asked = Change("modify", key, {}, causes)
        if loss := why_irreversible(situation.wanted, situation.live, key, situation.resolver.layered(key), stop.sets):
            yield Held(asked, Code.NO_MARK, f"its jobs can still start: {loss}")
            return False
        yield Lay(key, Kind.USED_UP, Overlay(stop.sets), causes)
        if stop.leak:
            yield Held(asked, Code.UNSTOPPABLE, f"its jobs can still start: {stop.leak}")
        for cause in self._stops.not_spared(key, stop.sets, self._allocations[key].fallback_qos):
            yield Held(asked, Code.UNSTOPPABLE, cause)
        return not stop.leak

    def _lift_harmful_limits(self, key: Key) -> Wishes:
        """Even while the use is unknown, since such a limit can end running jobs."""
        present = self._situation.before.overlay(key, Kind.ALLOCATION)
        if present and present.sets and key in self._enforcements and not self._is_steered(key):
            yield Lay(key, Kind.ALLOCATION, present._replace(sets={}), self._why_lifted(key))

    def _is_steered(self, key: Key) -> bool:
        return key in self._enforcements and self._enforcements[key].by_limit

    def _why_lifted(self, key: Key) -> Causes:
        detail = f"now stops jobs once it is used up, and sets no limit: {self._enforcements[key].cause}"
        return because(Why.ALLOCATION, detail, self._allocations[key].place)

    def _effect_of_the_plan(self, key: Key, found: Balance) -> str:
        """What was left before, where a move changes that."""
        if not self._has_moves or key.user:  # no move changes what a member has used
            return ""
        before = self._books_before.balance(key, self._now).tres
        changed = [
            words.amount(tres, amounts.left, found.allocation.currency)
            for tres, amounts in before.items()
            if abs(amounts.left - found.tres[tres].left) >= 1
        ]
        return f" (before this plan: {', '.join(changed)})" if changed else ""

    def _warn(self, key: Key, allocation: Allocation, effect: str) -> None:
        messages = []
        if not allocation.takes_effect:
            messages = [effect] if effect else []
        elif not self._controller.enforces_limits:
            messages = ["nothing is enforced, since AccountingStorageEnforce lacks limits"]
        elif self._has_qos_quotas and self._is_steered(key):
            messages = [
                words.quota_in_its_place(name, tres)
                for tres in allocation.slurm_tres
                for name in overriding(self._situation.planned, self._stops.charged_qos(key), "grptresmins", tres)
            ]
        for message in messages:
            self._warnings[message].append(key)

    def _about_runaways(self) -> Iterator[Notice]:
        jobs = [
            job
            for job in self._charges.usage.runaways
            if not self._allocations.keys().isdisjoint(
                self._situation.planned.lineage(Key(self._name, job.account, job.user))
            )
        ]
        if jobs:
            yield Notice(words.not_counted(self._name, jobs))


def _moves_any_use(before: Charges, after: Charges) -> bool:
    """A new account brings no use along, unless the job records know its name."""
    known = before.parents.keys() | before.usage.sums.keys()
    return any(before.parents.get(account) != after.parents.get(account) for account in known)


def _is_correction(present: Overlay, limits: Mapping[str, int], total: Mapping[str, int]) -> bool:
    """Without a period to compare, only its size tells a correction from an edit."""
    old = steered_limits(present)
    return old.keys() == limits.keys() and (present.since is not None or is_slight(old, limits, total))


def _as_slots(limits: Mapping[str, int]) -> dict[Slot, int]:
    return {Slot("grptresmins", tres): limit for tres, limit in sorted(limits.items())}


def _of(holders: list[Key], cluster: str) -> str:
    accounts = list(dict.fromkeys(key.account for key in holders))
    whose = "members of " if all(key.user for key in holders) else ""
    return f"the allocation of {whose}{some('account', accounts)} on {cluster}"
