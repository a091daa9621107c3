"""Works out the grptresmins of each account with an allocation, so that Slurm itself holds jobs once it is used up.

    grptresmins = what the controller counts as used + what is left

With nothing left, such a limit would end running jobs. It is then lifted, and jobs are kept from starting instead.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from sacctsync.allocations import words
from sacctsync.allocations.balance import Amounts, Balance, allocations_of, balance
from sacctsync.allocations.checked_usage import checked_charges
from sacctsync.allocations.counts import Counts
from sacctsync.allocations.enforcement import enforcements
from sacctsync.allocations.steered import Steered, is_slight, tolerance
from sacctsync.config.allocation import Allocation
from sacctsync.config.site import Site
from sacctsync.model.change import ROUTINE, Change
from sacctsync.model.live import Live
from sacctsync.model.names import some
from sacctsync.model.plan import Code, Held, Notice, Part
from sacctsync.model.state import Key, State, Values
from sacctsync.planning import stopping
from sacctsync.planning.wanted import Wanted
from sacctsync.quirks.table import Quirk

_OF_EVERY_JOB = frozenset({"cpu", "mem", "node"})
_NOT_COUNTED = "the controller does not tell what it counts as used"


@dataclass
class AllocationLimits:
    """Of one cluster. It collects what there is to say, so that a cause that many accounts share is told once."""

    cluster: str
    site: Site
    wanted: Wanted
    live: Live
    first: Live  # the run's first reading
    planned: State
    reach: Mapping[Key, set[str]]
    _held: list[Held] = field(default_factory=list)
    stuck: dict[Key, Code] = field(default_factory=dict)  # those with a limit that cannot be corrected now
    _unknown: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    _warnings: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        self.can_mark = Quirk.COMMENTS.applies(self.live.release)
        self._controller = self.first.controllers.get(self.cluster)
        self._counts = Counts(self.live, self.cluster, self.planned) if self._controller else None
        self._enforcements = enforcements(allocations_of(self.site, [self.cluster]), self.planned, self.first)
        allocations = allocations_of(self.site, [self.cluster])
        self._charges_before = checked_charges(self.first, self.cluster, allocations)
        self._charges = checked_charges(self.first, self.cluster, allocations, self.planned)
        self._has_moves = self._charges.parents != self._charges_before.parents

    def steer(self, key: Key, allocation: Allocation, old: Steered) -> tuple[Steered, str]:
        """The allocation's values, and why they change."""
        now = self.site.now.time
        by_limit = key in self._enforcements and self._enforcements[key].by_limit
        if self._counts is not None and not by_limit and old.limits:
            lifted = "its limit is lifted: " + (self._enforcements[key].cause if allocation.stops else "it only warns")
            steered, why = self.steer(key, allocation, old._replace(limits={}))
            return steered, why or lifted
        if self._counts is None:
            self._warnings["without its controller, the limits stay as they are"].append(key.account)
            return self._kept(key, old, Code.CONTROLLER_DOWN), ""
        found = balance(allocation, key.account, self._charges, now)
        if cause := found.unknown or ("" if self._counts.is_known(key) else _NOT_COUNTED):
            self._unknown[cause].append(key.account)
            return self._kept(key, old, Code.USAGE_UNKNOWN), ""
        why = f"the allocation at {allocation.place} {words.summary(found, now)}"
        effect = self._effect_of_the_plan(key, found)
        total = {tres: round(amounts.total) for tres, amounts in found.tres.items()}
        new = Steered({}, total, found.period.start if found.period else None)
        is_news = bool(effect) or (self.can_mark and (old.total, old.since) != (new.total, new.since))
        if not allocation.stops:
            if effect:
                self._warnings[f"this plan {words.summary(found, now)}{effect}"].append(key.account)
            return new, why if is_news or old.limits or old.stops else ""
        limits = {
            tres: self._limit(self._counts, key, tres, amounts, None if is_news else old.limits.get(tres))
            for tres, amounts in found.tres.items()
            if not amounts.is_used_up
        }
        used_up = allocation.minutes.keys() - limits.keys()
        new = self._stopped(key, used_up, new._replace(limits=limits if by_limit else {}), old, why)
        is_news = is_news or not self._is_routine(old, new)
        self._warn(key, allocation)
        return new, why + effect if is_news else ROUTINE if new.limits != old.limits else ""

    def _kept(self, key: Key, steered: Steered, code: Code) -> Steered:
        if steered.limits:
            self.stuck[key] = code
        return steered

    def _limit(self, counts: Counts, key: Key, tres: str, amounts: Amounts, old: int | None) -> int:
        count, lag = counts.count(key, tres), counts.lag(key, tres)
        limit = math.ceil(count + amounts.left + lag)
        # The count is rounded to minutes, and moves in steps while jobs run. Neither is worth a write.
        margin = tolerance(amounts.total) + math.ceil(lag)
        return old if old is not None and old > count and abs(old - limit) <= margin else limit

    def _is_routine(self, old: Steered, new: Steered) -> bool:
        if (old.limits.keys(), old.no_jobs, old.no_tres) != (new.limits.keys(), new.no_jobs, new.no_tres):
            return False
        # Without a mark, only its size tells a correction from an edit.
        return self.can_mark or is_slight(old.limits, new.limits, new.total)

    def _effect_of_the_plan(self, key: Key, found: Balance) -> str:
        """What was left before, where a move changes that."""
        if not self._has_moves:
            return ""
        before = balance(found.allocation, key.account, self._charges_before, self.site.now.time).tres
        changed = [
            f"{words.hours(tres, amounts.left)} of {tres}"
            for tres, amounts in before.items()
            if abs(amounts.left - found.tres[tres].left) >= 1
        ]
        return f" (before this plan: {', '.join(changed)})" if changed else ""

    def _stopped(self, key: Key, used_up: set[str], new: Steered, old: Steered, why: str) -> Steered:
        """Jobs that need none of the used-up TRES still start, unless a QOS leaves no way to tell them apart."""
        if not used_up:
            return new
        own, declared, qos = self.planned.associations[key], self.wanted.state.associations[key], self._charged_qos(key)
        by_tres = used_up.isdisjoint(_OF_EVERY_JOB)
        stop: Values | None = {"grptres": used_up}
        if by_tres and not any(stopping.overriding(self.planned, qos, "grptres", tres) for tres in used_up):
            stopped = new._replace(no_tres=frozenset(used_up))
        elif (stop := stopping.no_starting(own, self.planned, qos)) and "grptres" in stop:
            stopped = new._replace(no_tres=frozenset({"node"}))
        else:
            stopped = new._replace(no_jobs=True)
        if not self.can_mark and (lost := _overwritten(own, declared, stopped)):
            code, stopped = Code.NO_MARK, new
            cause = f"this Slurm has no comment in which to keep its {lost} meanwhile; declare that value first"
        elif cause := stopping.why_unstoppable(key, stop, qos, self.live):
            code = Code.UNSTOPPABLE
        else:
            return stopped._replace(no_tres=frozenset(t for t in stopped.no_tres if own.get("grptres", {}).get(t) != 0))
        self._held.append(Held(_asked(key, "used up", why), code, f"its jobs can still start: {cause}"))
        # The old limit is then all that holds them, so it stays, and the mark goes on naming it as ours.
        kept = {tres: limit for tres, limit in old.limits.items() if tres in used_up}
        if kept:
            self.stuck[key] = code
        total = dict(sorted({**dict.fromkeys(kept, 0), **new.total}.items()))
        return stopped._replace(limits={**new.limits, **kept}, total=total, since=new.since or old.since)

    def _charged_qos(self, key: Key) -> set[str]:
        """A QOS that charges nothing may override the limits: its jobs use no allocation."""
        of_partitions = self._controller.partition_qos if self._controller else set()
        return {name for name in self.reach[key] if self._charges.factors.get(name, 1) or name in of_partitions}

    def _warn(self, key: Key, allocation: Allocation) -> None:
        found = [
            f"the grptresmins of qos {name} takes the place of the limit on {tres} for its jobs"
            for tres in allocation.minutes
            for name in stopping.overriding(self.planned, self._charged_qos(key), "grptresmins", tres)
        ]
        if self._controller and not self._controller.enforces_limits:
            found.append("nothing is enforced, since AccountingStorageEnforce lacks limits")
        for message in found:
            self._warnings[message].append(key.account)

    def remarks(self) -> Part:
        warnings = (Notice(f"{self._of(names)}: {message}") for message, names in self._warnings.items())
        return Part(held=(*self._held, *self._held_as_unknown()), warnings=(*warnings, *self._runaways()))

    def _runaways(self) -> Iterator[Notice]:
        """`reach` has every allocation."""
        if jobs := [
            job
            for job in self._charges.usage.runaways
            if not self.reach.keys().isdisjoint(self.planned.lineage(Key(self.cluster, job.account)))
        ]:
            yield Notice(words.not_counted(self.cluster, jobs))

    def _held_as_unknown(self) -> Iterator[Held]:
        for cause, names in self._unknown.items():
            asked = _asked(Key(self.cluster, names[0]), "steered", "the limits stay as they are")
            yield Held(asked, Code.USAGE_UNKNOWN, f"{self._of(names)}: what was used is unknown: {cause}")

    def _of(self, accounts: list[str]) -> str:
        return f"the allocation of {some('account', accounts)} on {self.cluster}"


def _asked(key: Key, state: str, why: str) -> Change:
    return Change("modify", key, {"allocation": (None, state)}, why)


def _overwritten(own: Values, declared: Values, stopped: Steered) -> str:
    """An undeclared value that the stop would replace."""
    if stopped.no_jobs and own.get("grpjobs") and "grpjobs" not in declared:
        return "grpjobs"
    return "grptres" if "grptres" not in declared and any(map(own.get("grptres", {}).get, stopped.no_tres)) else ""
