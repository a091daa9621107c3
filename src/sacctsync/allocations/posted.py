"""Balances as Slurm alone tells them, to someone who has no files."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from sacctsync.allocations.limits import steered_limits
from sacctsync.model.job_usage import NOT_READ, Charges
from sacctsync.model.live import Live
from sacctsync.model.overlays import Kind, Overlay, Posting, Slot
from sacctsync.model.state import Key

_PRIVATE = "PrivateData hides what was used"
_HIDDEN = "PrivateData hides its allocation, if it has one, and those above"
_NO_CONTROLLER = "the controller does not answer"
_NOT_POSTED = "sacctsync has not yet written it into Slurm"


class Figure(NamedTuple):
    """What is left of one TRES, in TRES-minutes or cents."""

    left: float | None = None
    time: datetime | None = None  # at which that was so
    source: Literal["limit", "records", "run", ""] = ""
    unknown: str = ""  # why there is no figure

    @property
    def is_used_up(self) -> bool:
        return self.left is not None and self.left < 1


class PostedBalance(NamedTuple):
    holder: Key  # an account, or a member
    tres: str  # none while the allocation is outside its dates
    granted: float | None  # with what was carried
    figure: Figure
    stops: bool  # whether jobs wait for this allocation now
    since: datetime | None = None
    until: datetime | None = None  # None if it never ends, or the mark does not say
    currency: str = ""
    fallback_qos: str = ""  # whose jobs start all the same


def binding_rows(live: Live, user: str, accounts: Collection[str] = ()) -> list[Key]:
    """These accounts or else the user's, with the user's own rows and the accounts above. Each is before its parent."""
    here = [key for key in live.state.associations if key.cluster in live.clusters]
    if accounts:
        lowest = [key for key in here if key.account in accounts and key.user in {"", user}]
    else:
        lowest = [key for key in here if key.user == user]
    rows = [link for key in sorted(lowest) for link in (key, *live.state.lineage(key.of_account))]
    return list(reversed(dict.fromkeys(reversed(rows))))


def record_bounds(live: Live, rows: Iterable[Key]) -> dict[str, set[datetime]]:
    """By cluster, the times between which a member's own jobs must be known."""
    bounds: dict[str, set[datetime]] = {}
    for key in rows:
        overlay = live.decoded.overlay(key, Kind.ALLOCATION)
        if key.user and overlay and overlay.since:
            until = overlay.posting and overlay.posting.until
            bounds.setdefault(key.cluster, set()).update(filter(None, [overlay.since, until]))
    return bounds


def posted_balances(live: Live, rows: Iterable[Key]) -> list[PostedBalance]:
    """`live` has the job records of the members among the rows. A member's partitions share one balance."""
    found: dict[tuple[Key, str], PostedBalance] = {}
    for key in rows:
        for balance in _balances(live, key):
            found.setdefault((balance.holder, balance.tres), balance)
    return list(found.values())


def _balances(live: Live, key: Key) -> Iterator[PostedBalance]:
    holder, stops = key._replace(partition=""), live.decoded.has(key, Kind.USED_UP)
    overlay = live.decoded.overlay(key, Kind.ALLOCATION)
    if overlay is None:
        if key not in live.state.associations:
            yield PostedBalance(holder, "", None, Figure(unknown=_HIDDEN), stops)
        elif stops:
            yield PostedBalance(holder, "", None, Figure(0, live.time, "limit"), stops)
        return
    if live.decoded.has(key.of_account, Kind.CLOSED):  # it binds no job, and an old name's is no longer kept up
        return
    posting = overlay.posting or Posting()
    reduced = live.decoded.overlay(key, Kind.REDUCED) or Overlay()
    terms = overlay.since, posting.until, posting.currency, reduced.sets.get(Slot("defaultqos"), "")
    for tres in sorted({*overlay.total, *posting.left}):
        figure = _figure(live, key, overlay, tres)
        granted = overlay.total.get(tres)
        yield PostedBalance(holder, tres, granted, figure, stops, *terms)


def _figure(live: Live, key: Key, overlay: Overlay, tres: str) -> Figure:
    posting, limit = overlay.posting or Posting(), steered_limits(overlay).get(tres)
    if tres in posting.left:
        left = posting.left[tres]
        return Figure(unknown=_PRIVATE) if left is None else Figure(left, posting.time, "run")
    if key.user:
        figure = _from_records(live, key, overlay, tres)
        if not figure.unknown or limit is None:
            return figure
    if limit is not None:
        return _from_limit(live, key, tres, limit)
    if live.decoded.has(key, Kind.USED_UP):
        return Figure(0, live.time, "limit")
    return Figure(unknown=_NOT_POSTED)


def _from_limit(live: Live, key: Key, tres: str, limit: int) -> Figure:
    controller = live.controllers.get(key.cluster)
    if controller is None:
        return Figure(unknown=_NO_CONTROLLER)
    if key not in controller.associations:
        return Figure(unknown=_PRIVATE)
    return Figure(limit - controller.counted_minutes(key).get(tres, 0), live.time, "limit")


def _from_records(live: Live, key: Key, overlay: Overlay, tres: str) -> Figure:
    usage = live.job_usage.get(key.cluster, NOT_READ)
    since, until = overlay.since or live.time, overlay.posting.until if overlay.posting else None
    if cause := usage.why_unknown(since, until):
        return Figure(unknown=cause)
    charges = Charges.of(usage, key.cluster, live.state).of_member(key.user, [key.account])
    return Figure(overlay.total[tres] - charges.used(key.account, tres, since, until) / 60, live.time, "records")
