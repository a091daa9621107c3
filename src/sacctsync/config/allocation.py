"""An account's `allocation`: its grants, and what happens as they are used up."""

from dataclasses import dataclass, field
from datetime import datetime
from math import inf

from sacctsync.config.declared import Declarations
from sacctsync.config.grant import Extra, Grant, Period
from sacctsync.errors import Place
from sacctsync.model.money import MONEY
from sacctsync.model.overlays import NOTHING


@dataclass(frozen=True, slots=True)
class Allocation:
    grants: tuple[Grant, ...]
    warn: tuple[float, ...] = (80, 100)  # in percent
    stops: bool = True  # whether Slurm holds jobs once it is used up
    pooled: bool = False  # one balance for all clusters
    currency: str = ""
    place: Place | None = None
    # Either of these takes the place of the stop.
    reduced_values: Declarations = field(default_factory=lambda: NOTHING)
    fallback_qos: str = ""

    @property
    def takes_effect(self) -> bool:
        """Whether anything changes in Slurm once it is used up."""
        return self.stops or bool(self.reduced_values or self.fallback_qos)

    @property
    def places(self) -> dict[str, Place]:
        """Each TRES that any grant names, and money, with a line that does."""
        return {tres: grant.places[tres] for grant in self.grants for tres in grant.amounts}

    @property
    def tres(self) -> list[str]:
        """All that any grant names, with money."""
        if len(self.grants) == 1:
            return sorted(self.grants[0].amounts)
        return sorted({tres for grant in self.grants for tres in grant.amounts})

    @property
    def slurm_tres(self) -> list[str]:
        """Those that Slurm can count."""
        counted = self.tres
        if MONEY in counted:
            counted.remove(MONEY)
        return counted

    @property
    def extras(self) -> list[Extra]:
        return [extra for grant in self.grants for extra in grant.extras]

    @property
    def start(self) -> datetime | None:
        """None if a grant follows the calendar, and so has always been in force."""
        starts = [grant.dates.start for grant in self.grants]
        return None if None in starts else min(filter(None, starts))

    def in_force(self, time: datetime) -> list[tuple[Grant, Period]]:
        return [(grant, period) for grant in self.grants if (period := grant.dates.period(time))]

    def period(self, time: datetime) -> Period | None:
        """The one for which a balance is told. None if no grant is in force.

        It is that of the grant that is renewed next, or else of the oldest one that ends, or else of the oldest.
        """
        if len(self.grants) == 1:
            return self.grants[0].dates.period(time)
        in_force = self.in_force(time)
        if renewed := [(grant.turn(period), period) for grant, period in in_force if grant.dates.months]:
            return min(renewed)[1]
        periods = [period for grant, period in in_force if not grant.lasts] or [period for _, period in in_force]
        return min(periods, key=lambda period: period.start, default=None)

    def granted(self, time: datetime) -> dict[str, float]:
        """What the grants in force give, for each TRES that binds jobs at this time.

        A TRES binds from its first grant on, unless a grant leaves it unlimited. While no grant is in force, all do.
        """
        if not self.period(time):
            return dict.fromkeys(self.tres, 0)
        amounts: dict[str, float] = {}
        for grant in self.grants:
            if period := grant.dates.period(time):
                for tres in grant.amounts:
                    amounts[tres] = amounts.get(tres, 0) + grant.granted(tres, period)
            elif not grant.dates.following(time):
                amounts = dict.fromkeys(grant.amounts, 0) | amounts
        return {tres: amount for tres, amount in sorted(amounts.items()) if amount != inf}

    def extras_in(self, period: Period) -> list[Extra]:
        """Those that count in this period."""
        found = []
        for grant in self.grants:
            for extra in grant.extras:
                own = grant.dates.period(extra.time)
                if own and (own.holds(period.start) or period.holds(own.start)):
                    found.append(extra)
        return found

    def next_start(self, time: datetime, tres: str = "") -> datetime | None:
        """When the next period of any grant starts, or of one that has this TRES."""
        following = (grant.dates.following(time) for grant in self.grants if not tres or tres in grant.amounts)
        return min((period.start for period in following if period), default=None)

    def next_change(self, time: datetime) -> datetime | None:
        """When the next period starts, or one that is in force ends."""
        ends = (period.end for _, period in self.in_force(time))
        return min(filter(None, [self.next_start(time), *ends]), default=None)

    def most(self, tres: str, time: datetime) -> float:
        """What no balance from this time on can exceed."""
        return sum(grant.most(tres, time) for grant in self.grants)
