"""The ledger against a naive one, which walks through every day since the beginning and never looks back."""

import os
import random
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from math import inf

import pytest

from sacctsync.allocations.ledger import Ledger
from sacctsync.config.allocation import Allocation
from sacctsync.config.dates import When
from sacctsync.config.grant import Dates, Extra, Grant

SEEDS = range(100 * int(os.environ.get("SACCTSYNC_SEEDS", "3")))
DAY = timedelta(days=1)
BEGINNING, END = date(2025, 1, 1), date(2027, 7, 1)
DAYS = [BEGINNING + DAY * count for count in range((END - BEGINNING).days)]


def midnight(day):
    return datetime.combine(day, time(), UTC)


def draw_grant(rng, days=DAYS):
    months = rng.choice([0, 0, 1, 3, 12])
    first = rng.choice([day for day in days if day.day <= 28])
    last = rng.choice([None, first + DAY * rng.randrange(400)])
    follows_the_calendar = months and days is DAYS and rng.random() < 0.4
    dates = Dates(months, None if follows_the_calendar else When(first), last and When(last), UTC)
    amount = rng.choices([0, rng.randrange(1, 20) * 100 * (months or 4), inf], [1, 20, 1])[0]
    extras = tuple(Extra(midnight(rng.choice(days)), {"cpu": 400}) for _ in range(rng.randrange(3)))
    carry_over = rng.choice([0, 25, 100]) if months else 0
    return Grant({"cpu": amount}, dates, carry_over, extras, lasts=not (months or last))


def draw(seed):
    rng = random.Random(seed)
    grants = [draw_grant(rng) for _ in range(rng.randint(1, 5))]
    busiest = rng.choice([30, 150, 400])
    return rng, grants, {day: rng.choice([0, rng.randrange(busiest)]) for day in DAYS}


@dataclass
class Pot:
    position: int
    first: date
    after: date
    granted: float
    carried: float
    taken: float = 0
    overdrawn: float = 0

    @property
    def room(self):
        return self.granted + self.carried - self.taken


def opens(grant, day):
    months, first, last, _ = grant.dates
    if (first and day < first.day) or (last and day > last.day):
        return False
    anchor = first.day if first else BEGINNING
    if not months:
        return day == anchor
    return day.day == anchor.day and (day.month - anchor.month) % months == 0


def open_pot(grant, position, day, pots):
    months, _, last, _ = grant.dates
    year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
    after = min(date(year, month + 1, day.day) if months else date.max, last.day + DAY if last else date.max)
    granted = grant.amounts["cpu"] + sum(it.amounts["cpu"] for it in grant.extras if day <= it.time.date() < after)
    carried = 0
    if granted != inf and (earlier := [pot for pot in pots if pot.position == position]):
        carried = max(0, min(earlier[-1].granted - earlier[-1].taken, earlier[-1].granted * grant.carry_over / 100))
    return Pot(position, day, after, granted, carried)


def naive(grants, use, today):
    """Every pot as it is tonight, and what no pot covered on each day."""
    pots, uncovered = [], {}

    def turn(pot):
        grant = grants[pot.position]
        return pot.granted != inf, pot.after, grant.dates.months or 99, grant.lasts, pot.first, pot.position

    for day in DAYS[: DAYS.index(today) + 1]:
        pots += [open_pot(grant, position, day, pots) for position, grant in enumerate(grants) if opens(grant, day)]
        in_force = sorted((pot for pot in pots if day < pot.after), key=turn)
        uncovered[day] = use[day]
        for pot in in_force:
            taken = min(uncovered[day], pot.room)
            pot.taken += taken
            uncovered[day] -= taken
        if in_force:
            in_force[0].overdrawn += uncovered[day]
    return pots, uncovered


def settled(grants, use, today):
    """Tonight's period and amounts. The account was made at the beginning."""
    period = Allocation(tuple(grants)).period(midnight(today))
    if not period:
        return None, None

    def used(_, since, until):
        return sum(use[since.date() + DAY * count] for count in range((until - since).days))

    ledger = Ledger(grants, period, midnight(today + DAY), lambda earlier: earlier.start >= midnight(BEGINNING))
    return period, ledger.amounts("cpu", used)


def figures(amounts):
    return amounts and (*amounts[:5], [entry[1:] for entry in amounts.entries])


def test_it_agrees_with_a_naive_ledger_and_charges_every_hour_once():
    seen = {"several": 0, "overdrawn": 0, "forgiven": 0, "carried": 0}
    for seed in SEEDS:
        rng, grants, use = draw(seed)
        for today in rng.sample(DAYS, 3):
            pots, uncovered = naive(grants, use, today)
            period, amounts = settled(grants, use, today)
            in_force = [pot for pot in pots if today < pot.after]
            assert bool(period) == bool(in_force), (seed, today)
            if not period:
                continue
            start = period.start.date()
            overdraft = sum(amount for day, amount in uncovered.items() if day >= start)
            assert amounts.overdraft == overdraft, (seed, today)
            assert amounts.left == (sum(pot.room for pot in in_force) or -overdraft), (seed, today)
            shown = [pot for pot in pots if pot.after > start]
            expected = [(pot.first, pot.granted, pot.carried, pot.taken + pot.overdrawn) for pot in shown]
            entries = [(it.period.start.date(), it.granted, it.carried, it.used) for it in amounts.entries]
            assert sorted(entries) == sorted(expected), (seed, today)

            # The parts add up, and the period's use went once, to a grant or to the overdraft.
            assert sum(entry.left for entry in amounts.entries) == amounts.left, (seed, today)
            assert amounts.used == sum(use[day] for day in uncovered if day >= start), (seed, today)
            assert amounts.total - amounts.counted == amounts.left, (seed, today)
            seen["several"] += len(in_force) > 1
            seen["overdrawn"] += amounts.left < 0
            seen["forgiven"] += overdraft > 0 and amounts.left > 0
            seen["carried"] += amounts.carried > 0
    assert min(seen.values()) > 10, seen


@pytest.mark.parametrize("edit", ["a further grant", "a renewal with another amount", "an extra"])
def test_an_edit_dated_in_the_future_changes_nothing_in_the_past(edit):
    for seed in SEEDS:
        rng, grants, use = draw(seed)
        today = rng.choice(DAYS[:-40])
        edited = [*grants]
        following = grants[0].dates.following(midnight(today))
        if edit == "a further grant":
            edited.insert(rng.randint(0, len(grants)), draw_grant(rng, DAYS[DAYS.index(today) + 1 :]))
        elif not following:
            continue
        elif edit == "an extra":
            edited[0] = grants[0]._replace(extras=(*grants[0].extras, Extra(following.start, {"cpu": 700})))
        else:
            day, dates = following.start.date(), grants[0].dates
            edited[0] = grants[0]._replace(dates=dates._replace(last=When(day - DAY)))
            edited.append(grants[0]._replace(amounts={"cpu": 12300}, dates=dates._replace(first=When(day))))
        for day in (today, rng.choice(DAYS[: DAYS.index(today) + 1])):
            assert figures(settled(edited, use, day)[1]) == figures(settled(grants, use, day)[1]), (seed, day)
