"""The allocations above an account that stop its jobs, or will do so before its own does."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from sacctsync.allocations import words
from sacctsync.allocations.balance import Balance
from sacctsync.allocations.ledger import Amounts
from sacctsync.model.money import MONEY

_OF_EVERY_JOB = frozenset({"cpu", "mem", "node", "billing", MONEY})


class LimitAbove(NamedTuple):
    account: str
    stops: bool  # whether jobs wait for it now
    message: str
    tres: str = ""  # none if the whole allocation is outside its dates, or its use is unknown
    amounts: Amounts | None = None

    def may_cut_short(self, tres: str) -> bool:
        """Whether it may keep the account from using this TRES until the period's end."""
        if not self.amounts:
            return True
        is_needed = self.tres == tres or self.tres in _OF_EVERY_JOB
        return is_needed and (self.stops or self.amounts.runs_out is not None)


def limits_above(own: Mapping[str, Amounts], ancestors: Mapping[str, Balance], now: datetime) -> list[LimitAbove]:
    """`own` is the account's balance by TRES, if it has one. Those that stop jobs come first."""
    found = []
    for account, balance in ancestors.items():
        allocation = f"the allocation of {account} above it"
        if not balance.allocation.stops:
            if balance.allocation.takes_effect and balance.used_up and not balance.unknown:
                effect = words.when_used_up(balance.allocation)
                found.append(LimitAbove(account, False, f"{allocation} has nothing left, so {effect}"))
            continue
        if not balance.period:
            dates = words.outside_its_dates(balance.allocation, now)
            found.append(LimitAbove(account, True, f"its jobs wait, because {allocation} {dates}"))
        elif balance.unknown:
            found.append(LimitAbove(account, False, f"{allocation} binds it too, and what that has left is unknown"))
        for tres, amounts in balance.tres.items():
            if amounts.is_used_up:
                jobs = "its jobs" if tres in _OF_EVERY_JOB else f"its jobs that need {tres}"
                message = f"{jobs} wait, because {allocation} has used up its {tres}"
                found.append(LimitAbove(account, True, message, tres, amounts))
            elif _is_tighter(amounts, own.get(tres)):
                message = f"{allocation} leaves {words.leaves(tres, amounts, now, balance.allocation.currency)}"
                found.append(LimitAbove(account, False, message, tres, amounts))
    return sorted(found, key=lambda limit: not limit.stops)


def _is_tighter(above: Amounts, own: Amounts | None) -> bool:
    if own is None or above.left < own.left:
        return True
    if above.runs_out is None or own.is_used_up:
        return False
    return own.runs_out is None or above.runs_out < own.runs_out
