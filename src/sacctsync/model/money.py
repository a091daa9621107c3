"""Money in an allocation. It stands among the TRES, and is counted in cents where they are counted in minutes."""

import re
from decimal import Decimal
from functools import lru_cache

from sacctsync.model import kinds

MONEY = "money"
_AMOUNT = re.compile(r"[+-]?[0-9]{1,12}(\.[0-9]{1,2}0*)?")


@lru_cache(maxsize=256)
def is_granted(key: str) -> bool:
    """Whether this key of an allocation holds an amount."""
    return key == MONEY or kinds.is_tres(key)


def parse_cents(text: str) -> int:
    if not _AMOUNT.fullmatch(text):
        raise ValueError(f"{text!r} is not an amount of money: write it like 5000 or 99.50, with no comma or currency")
    return int(Decimal(text) * 100)


def from_cents(cents: float) -> Decimal:
    return Decimal(round(cents)).scaleb(-2)


def as_shown(tres: str, amount: float) -> float:
    """For JSON and metrics: minutes stay minutes, and cents become the currency."""
    return round(amount / 100, 2) if tres == MONEY else amount


def format_money(cents: float, currency: str = "") -> str:
    return f"{from_cents(cents):,} {currency}".rstrip()


def slurm_stand_in(tres: str) -> str:
    """Slurm cannot count money. To stop the jobs that cost some, it is told to stop those that need a CPU."""
    return "cpu" if tres == MONEY else tres
