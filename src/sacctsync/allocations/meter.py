"""Whose use a balance counts."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from datetime import datetime, tzinfo
from typing import NamedTuple

from sacctsync.allocations.costs import Line, Tariff, cents_by_day, cost_in_cents, cost_lines
from sacctsync.config.grant import Period
from sacctsync.model.job_usage import Charges
from sacctsync.model.money import MONEY


class Meter(NamedTuple):
    """The use of an account and all below it, on one cluster or on those of a pool. In TRES-minutes, or in cents."""

    account: str
    charges: Mapping[str, Charges]  # by cluster
    tariffs: Mapping[str, Tariff]
    user: str = ""  # if the charges are one member's
    first_granted: datetime | None = None  # nothing is carried over from before it
    earlier_names: Sequence[str] = ()  # of the account

    @property
    def read_at(self) -> datetime | None:
        """None if nothing was read."""
        return max((it.usage.read_at for it in self.charges.values() if it.usage.edges), default=None)

    @property
    def zone(self) -> tzinfo | None:
        return self.tariffs[next(iter(self.charges))].zone

    def why_unknown(self, since: datetime, until: datetime | None = None) -> str:
        """Ask this first: figures for such a span are too low."""
        for cluster, charges in self.charges.items():
            if cause := charges.usage.why_unknown(since, until):
                return f"on {cluster}, {cause}" if len(self.charges) > 1 else cause
        return ""

    @property
    def has_prices(self) -> bool:
        return any(
            self.tariffs[cluster].list_of(name, charges.parents)
            for cluster, charges in self.charges.items()
            for name in charges.subtree(self.account)
        )

    def existed_before(self, time: datetime) -> bool:
        return any(
            charges.existed_before(name, time)
            for charges in self.charges.values()
            for name in (self.account, *self.earlier_names)
        )

    def used(self, tres: str, since: datetime, until: datetime | None = None) -> float:
        if tres == MONEY:
            return sum(
                cost_in_cents(charges, self.tariffs[cluster], self.account, since, until or charges.usage.read_at)
                for cluster, charges in self.charges.items()
                if charges.usage.edges
            )
        return sum(charges.used(self.account, tres, since, until) for charges in self.charges.values()) / 60

    def used_apart_from(self, others: Container[str], cluster: str, tres: str, period: Period) -> float:
        """On one cluster, without these accounts below it."""
        charges = self.charges[cluster]
        own = charges.down_to(self.account, others)
        if tres == MONEY:
            lines = self._replace(charges={cluster: charges})._lines(*period)
            return sum(int(line.cost * 100) for line in lines if line.account in own)
        return sum(seconds for _, _, seconds in charges.of_each(own, tres, *period)) / 60

    def unweighted(self) -> "Meter":
        return self._replace(charges={cluster: it.unweighted for cluster, it in self.charges.items()})

    def by_user(self, tres: str, since: datetime, until: datetime | None = None) -> Mapping[str, float]:
        users: Counter[str] = Counter()
        if tres == MONEY:
            for line in self._lines(since, until):
                users[line.user] += int(line.cost * 100)
            return users
        for charges in self.charges.values():
            users.update(charges.by_user(self.account, tres, since, until))
        return {user: seconds / 60 for user, seconds in users.items()}

    def by_day(self, tres: str) -> Mapping[float, float]:
        """By the edge at which the day starts. Money is not rounded."""
        days: dict[float, float] = defaultdict(float)
        for cluster, charges in self.charges.items():
            if tres == MONEY:
                amounts = cents_by_day(charges, self.tariffs[cluster], self.account)
            else:
                amounts = {day: seconds / 60 for day, seconds in charges.by_day(self.account, tres).items()}
            for day, amount in amounts.items():
                days[day] += amount
        return days

    def below(self) -> dict[str, "Meter"]:
        """Those of the sub-accounts."""
        parts: dict[str, dict[str, Charges]] = {}
        for cluster, charges in self.charges.items():
            for child in charges.children.get(self.account, ()):
                parts.setdefault(child, {})[cluster] = charges
        return {
            child: self._replace(account=child, charges=charges, earlier_names=()) for child, charges in parts.items()
        }

    def _lines(self, since: datetime, until: datetime | None) -> list[Line]:
        return [
            line
            for cluster, charges in self.charges.items()
            if charges.usage.edges
            for line in cost_lines(charges, self.tariffs[cluster], self.account, since, until or charges.usage.read_at)
        ]
