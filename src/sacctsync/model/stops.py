"""Which limit stops which jobs. A job's or a partition's QOS overrides each group limit that it sets itself."""

from collections.abc import Collection, Iterable, Mapping, Set
from functools import cached_property
from typing import NamedTuple

from sacctsync.model.live import Live
from sacctsync.model.overlays import Overlay, Slot, Slots
from sacctsync.model.qos_reach import overriding, qos_within_reach, usage_factor
from sacctsync.model.state import Key, State, Values

SUBMITTED_JOBS, OWN_SUBMITTED_JOBS = Slot("grpsubmitjobs"), Slot("maxsubmitjobs")
RUNNING_JOBS, NODES = Slot("grpjobs"), Slot("grptres", "node")
NODE_MINUTES = Slot("grptresrunmins", "node")
OF_EVERY_JOB = frozenset({"cpu", "mem", "node"})

# Limits that no site reaches. A QOS gets them to override an association's. The amount is odd and below 2**53,
# since sacctmgr prints memory by way of a double, and with a unit that it may not have.
ENDLESS_AMOUNT, ENDLESS_COUNT = 9_000_000_000_000_001, 2_000_000_000


class Stop(NamedTuple):
    sets: Slots  # each to 0. None of them ends a running job.
    leak: str = ""  # why jobs get past it


class Stops:
    """Chooses the stops for these associations, under the QOS that `state` gives them and those below them."""

    def __init__(self, keys: Set[Key], state: State, live: Live) -> None:
        self._keys, self._state, self._live = keys, state, live

    @cached_property
    def _reach(self) -> Mapping[Key, frozenset[str]]:
        return qos_within_reach(self._keys, self._state)

    def of_starts(self, key: Key, present: Overlay | None) -> Stop:
        """No job starts. `present` is the stop that it has now."""
        return self._first_that_holds(key, self._reach[key], present, [[RUNNING_JOBS], [NODES]])

    def of_submissions(self, key: Key) -> Stop:
        """sbatch is refused, and queued jobs still run."""
        leaking = self._overriding(self._reach[key] | self._of_partitions(key), [SUBMITTED_JOBS])
        if not leaking:
            return Stop({SUBMITTED_JOBS: 0}, self._unenforced(key))
        suspects = {*leaking, *self._of_partitions(key)}
        fields = ("maxsubmitjobsperuser", "maxsubmitjobsperaccount")
        if any(overriding(self._state, suspects, field) for field in fields):
            return Stop({SUBMITTED_JOBS: 0}, _overridden_by(leaking))
        return Stop({SUBMITTED_JOBS: 0, OWN_SUBMITTED_JOBS: 0}, self._unenforced(key))

    def of_use(self, key: Key, used_up: Set[str], fallback: str = "") -> Stop:
        """No job starts that would be charged for one of these TRES, but for those under the `fallback` QOS.

        Where Slurm allows it, other jobs start.
        """
        free = self._spared(key, fallback)
        by_amount = [Slot("grptres", tres) for tres in sorted(used_up)]
        by_minutes = [Slot("grptresrunmins", tres) for tres in sorted(used_up)]
        choices = [[RUNNING_JOBS], [NODES]]
        if self._stops_every_job(key, used_up):
            sparing = [*choices, by_minutes, [NODE_MINUTES]]
        else:
            sparing = [by_amount, by_minutes, *choices, [NODE_MINUTES]]
            choices = [by_amount, *choices]
        if self.minutes_do_harm(key):
            sparing = [slots for slots in sparing if slots[0].field != "grptresrunmins"]
        if by_amount not in sparing and not self._stops_at_limit(key):
            sparing.append(by_amount)
        if free:
            choices = [slots for slots in sparing if self._spares(free, slots)] + choices
        return self._first_that_holds(key, self._reach[key] - free, None, choices)

    def minutes_do_harm(self, key: Key) -> bool:
        """Under DenyOnLimit, a job without --time gets its time from a limit on minutes. From 0 it gets 0, and ends."""
        controller = self._live.controllers.get(key.cluster)
        if controller and all(partition.default_time is not None for partition in controller.partitions):
            return False
        names = self._reach[key] | self._of_partitions(key)
        return any("denyonlimit" in self._state.qos.get(name, {}).get("flags", ()) for name in names)

    def free_qos(self, key: Key) -> list[str]:
        return sorted(name for name in self._reach[key] if usage_factor(self._state, name) == 0)

    def charged_qos(self, key: Key) -> frozenset[str]:
        """Those whose limits can take the place of the association's for a job that costs something."""
        return (self._reach[key] - set(self.free_qos(key))) | self._of_partitions(key)

    def not_spared(self, key: Key, stop: Slots, fallback: str) -> list[str]:
        """A sentence for each QOS whose jobs should get past a stop of use, and do not."""
        return [
            f"the jobs of qos {name} should still start, but every limit that could let them by is in use"
            for name in sorted(self._spared(key, fallback))
            if not self._spares([name], stop)
        ]

    def may_leak(self, key: Key, stop: Slots, fallback: str) -> list[str]:
        """While the controller is down, the QOS whose jobs may get past a stop of use, and should not."""
        leaking = self._overriding(self._reach[key], stop) | self._newly_overriding(stop)
        return sorted(leaking - self._spared(key, fallback))

    def _spared(self, key: Key, fallback: str) -> set[str]:
        return {*self.free_qos(key), fallback} - {""}

    def _stops_every_job(self, key: Key, used_up: Set[str]) -> bool:
        """Under assoc_limit_stop, a job that waits for a TRES holds up its partition. One behind grpjobs does not."""
        if self._stops_at_limit(key) and "billing" in used_up:
            return True
        return not used_up.isdisjoint(OF_EVERY_JOB)

    def _stops_at_limit(self, key: Key) -> bool:
        controller = self._live.controllers.get(key.cluster)
        return controller is not None and controller.usage_rules.stops_at_limit

    def _first_that_holds(self, key: Key, qos: Set[str], present: Overlay | None, choices: list[list[Slot]]) -> Stop:
        if key.cluster in self._live.outages:
            return self._without_partitions(qos, present, choices)
        every_qos = qos | self._of_partitions(key)
        for slots in choices:
            if not self._overriding(every_qos, slots):
                return Stop(dict.fromkeys(slots, 0), self._unenforced(key))
        return Stop({RUNNING_JOBS: 0}, self._unenforced(key) or _overridden_by(every_qos))

    def _without_partitions(self, qos: Set[str], present: Overlay | None, choices: list[list[Slot]]) -> Stop:
        """While the controller is down, any QOS may be a partition's. A stop that is in place was chosen knowing."""
        in_place = [slots for slots in choices if present and all(slot in present.sets for slot in slots)]
        if any(not self._overriding(qos, slots) and not self._newly_overriding(slots) for slots in in_place):
            return Stop({slot: 0 for slots in in_place for slot in slots})
        for slots in choices:
            if not self._overriding(self._state.qos, slots):
                return Stop(dict.fromkeys(slots, 0))
        every_limit = {slot: 0 for slots in choices for slot in slots}
        leaks = all(self._overriding(qos, slots) for slots in choices)
        return Stop(every_limit, _overridden_by(qos) if leaks else "")

    def _overriding(self, qos: Collection[str], slots: Iterable[Slot]) -> set[str]:
        return {name for slot in slots for name in overriding(self._state, qos, *slot)}

    def _newly_overriding(self, slots: Iterable[Slot]) -> set[str]:
        """The QOS to which this run gives one of these limits. Any of them may be a partition's."""
        before = (self._live.first_reading or self._live).state
        found: set[str] = set()
        for slot in slots:
            found |= set(overriding(self._state, self._state.qos, *slot)) - set(overriding(before, before.qos, *slot))
        return found

    def _spares(self, qos: Collection[str], slots: Iterable[Slot]) -> bool:
        return all(len(overriding(self._state, qos, *slot)) == len(qos) for slot in slots)

    def _of_partitions(self, key: Key) -> set[str]:
        controller = self._live.controllers.get(key.cluster)
        return controller.partition_qos if controller else set()

    def _unenforced(self, key: Key) -> str:
        controller = self._live.controllers.get(key.cluster)
        if controller and not controller.enforces_limits:
            return "AccountingStorageEnforce lacks limits"
        return ""


def _overridden_by(qos: Iterable[str]) -> str:
    return f"every limit that stops them is overridden by qos {', '.join(sorted(qos))}"


def is_closed(values: Values) -> bool:
    """By its limits, whoever set them."""
    if SUBMITTED_JOBS.value_in(values) != 0:
        return False
    return 0 in (RUNNING_JOBS.value_in(values), NODES.value_in(values))


def in_closed_account(state: State, key: Key) -> bool:
    return any(is_closed(state.associations.get(link, {})) for link in state.lineage(key.of_account))


def with_all_below(state: State, accounts: Set[Key]) -> set[Key]:
    """The associations that a closing of these accounts binds."""
    if not accounts:
        return set()
    bound = {key[:2] for key in state.associations if not key.user and not accounts.isdisjoint(state.lineage(key))}
    return {key for key in state.associations if key[:2] in bound}
