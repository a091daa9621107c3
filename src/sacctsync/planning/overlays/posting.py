"""What an allocation's mark tells users who have no files. Anyone can read it in Slurm's log.

It holds only what they cannot work out, so that most marks need no correction as jobs run.
"""

from collections.abc import Container, Mapping
from datetime import datetime

from sacctsync.allocations.balance import Balance
from sacctsync.allocations.ledger import Amounts
from sacctsync.allocations.limits import tolerance
from sacctsync.allocations.meter import Meter
from sacctsync.model.live import Live
from sacctsync.model.money import MONEY
from sacctsync.model.overlays import Overlay, Posting


def hides_usage(live: Live, meter: Meter) -> bool:
    """Whether PrivateData has `usage`, in slurmdbd or on any cluster whose use the meter counts."""
    controllers = (live.controllers[cluster] for cluster in meter.charges if cluster in live.controllers)
    return live.slurmdbd.hides_usage or any(controller.usage_rules.hides_usage for controller in controllers)


def told_total(found: Balance, *, is_private: bool) -> dict[str, int]:
    """A customer's credit is as private as their use."""
    return {tres: round(it.total) for tres, it in found.tres.items() if not (is_private and tres == MONEY)}


def with_posting(
    wanted: Overlay,
    present: Overlay | None,
    found: Balance,
    meter: Meter,
    now: datetime,
    told_by_limit: Container[str],
    *,
    is_private: bool,
) -> Overlay:
    """The present posting stays while it is close enough, unless the mark is written anyway."""
    needed = {
        tres: amounts
        for tres, amounts in found.tres.items()
        if not _can_be_worked_out(tres, amounts, meter, is_steered=tres in told_by_limit)
    }
    left = {tres: None if is_private else int(amounts.left) for tres, amounts in needed.items()}
    until = found.period.end if found.period else None
    currency = found.allocation.currency.lower() if MONEY in left else ""
    fresh = Posting(left, now if left and not is_private else None, until, currency)
    if present and present._replace(posting=None) == wanted:
        # A mark of 0.2.0 has no posting. Its limit or its stop then says enough.
        is_stopped = found.allocation.stops and all(it.is_used_up for it in needed.values())
        if present.posting is None and (not needed or (is_stopped and not meter.user)):
            return present
        if present.posting and _is_close(present.posting, fresh, needed):
            return present
    return wanted._replace(posting=fresh if fresh != Posting() else None)


def _can_be_worked_out(tres: str, amounts: Amounts, meter: Meter, *, is_steered: bool) -> bool:
    """By a member from their own job records, or for an account from its limit and the controller's count."""
    if tres == MONEY or len(meter.charges) > 1:
        return False
    if not meter.user:
        return is_steered
    has_old_names = any(len(charges.subtree(meter.account)) > 1 for charges in meter.charges.values())
    return not has_old_names and abs(amounts.total - amounts.used - amounts.left) < 1


def _is_close(old: Posting, new: Posting, amounts: Mapping[str, Amounts]) -> bool:
    if (old.left.keys(), old.until, old.currency) != (new.left.keys(), new.until, new.currency):
        return False
    return all(_is_close_amount(old.left[tres], left, amounts[tres].total) for tres, left in new.left.items())


def _is_close_amount(old: int | None, new: int | None, total: float) -> bool:
    if old is None or new is None:
        return old == new
    if old < 1 or new < 1:  # an overdraft that grows is worth no write
        return old < 1 and new < 1
    return abs(old - new) <= tolerance(total)
