"""What a controller counts against the grptresmins of each account, which is not what the account has used."""

from collections import Counter, defaultdict

from sacctsync.model.live import Live
from sacctsync.model.moves import moving_loads
from sacctsync.model.names import ROOT
from sacctsync.model.state import Key, State

_USUAL_CALC_PERIOD = 300  # seconds


class Counts:
    """In TRES-minutes. All through a run they go by its first reading, which the job records match."""

    def __init__(self, live: Live, cluster: str, planned: State) -> None:
        first = live.first_reading or live
        self._before, self._controller = first.state, first.controllers[cluster]
        self._moved: dict[Key, Counter[str]] = defaultdict(Counter)
        for key, count in self._moving(cluster, planned).items():
            was_above = set(self._before.lineage(key))
            for ancestor in set(planned.lineage(key)) - was_above:
                self._moved[ancestor].update(count)
            # Only once the move is seen: until then, a lower limit could end running jobs.
            for ancestor in was_above - set(live.state.lineage(key)):
                self._moved[ancestor].subtract(count)
        self._running: dict[tuple[str, ...], dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for (account, user, qos), amounts in self._running_by_member().items():
            factor = self._before.qos.get(qos, {}).get("usagefactor", 1.0)
            for link in planned.lineage(Key(cluster, account, user)):
                for tres, amount in amounts.items():
                    self._running[link[:3]][tres] += amount * factor

    def is_known(self, key: Key) -> bool:
        enforced = self._controller.associations.get(key)
        return "grptresmins" not in enforced.unknown if enforced else key not in self._before.associations

    def count(self, key: Key, tres: str) -> int:
        """With what the accounts that move in bring along."""
        count = self._controller.counted_minutes(key).get(tres, 0)
        if key in self._moved:
            count += self._moved[key][tres]
        return max(0, count)

    def lag(self, key: Key, tres: str) -> float:
        """The most that running jobs have used and the controller has yet to count."""
        if key[:3] not in self._running:
            return 0
        period = self._controller.usage_rules.calc_period
        return self._running[key[:3]][tres] * (_USUAL_CALC_PERIOD if period is None else period) / 60

    def _moving(self, cluster: str, planned: State) -> dict[Key, Counter[str]]:
        """Each account that moves, with the count of all that moves with it."""
        moving = [
            key
            for key, values in self._before.associations.items()
            if "parent" in values and key.cluster == cluster
            if planned.associations.get(key, {}).get("parent", ROOT) != values["parent"]
        ]
        return moving_loads(self._before, {key: self._controller.counted_minutes(key) for key in moving})

    def _running_by_member(self) -> dict[tuple[str, str, str], Counter[str]]:
        amounts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        for job in self._controller.jobs:
            if not job.pending:
                amounts[job.account, job.user, job.qos].update(job.tres)
        return amounts
