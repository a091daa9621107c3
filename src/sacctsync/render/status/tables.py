"""A status as tables of words, which the text and the Markdown form both print."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import inf
from typing import NamedTuple, TypeVar

from sacctsync.allocations.words import hours
from sacctsync.model.controller import Node, Pool
from sacctsync.model.money import MONEY
from sacctsync.model.units import counts_mebibytes, format_size
from sacctsync.status import half_lives
from sacctsync.status.quotas import outlook
from sacctsync.status.report import (
    UPCOMING_DAYS,
    AllocationQuota,
    AssociationUse,
    BufferUse,
    Capacity,
    ClusterStatus,
    QosUse,
    Quota,
    Status,
)

T = TypeVar("T")
UNKNOWN = "unknown"


class Fraction(NamedTuple):
    """A cell that a terminal shows as a bar."""

    value: float

    def __str__(self) -> str:
        return f"{int(self.value * 100 + 1e-9)}%"  # rounded down, so that only what is used up reads 100%


Row = Sequence[str | Fraction]


class Table(NamedTuple):
    title: str
    headings: Sequence[str]  # one that starts with > is aligned right
    rows: Sequence[Row] | None  # None: unknown


def site_tables(status: Status) -> Iterator[Table]:
    """Those that belong to no one cluster."""
    if rows := [(f"{date.time:%Y-%m-%d %H:%M %Z}", date.event, date.place) for date in status.upcoming]:
        yield Table(f"Due in the next {UPCOMING_DAYS} days", ("When", "What", "Where"), rows)


def heading(cluster: ClusterStatus) -> str:
    if cluster.controller != "up":
        cause = "the controller does not answer" if cluster.controller == "down" else "it has no controller"
        return f"Cluster {cluster.name}: {cause}, so this is the database's side only"
    if cluster.conf is None:
        return f"Cluster {cluster.name}"
    reset = "" if cluster.conf.reset_period in {"none", "now"} else f", usage is reset {cluster.conf.reset_period}"
    return f"Cluster {cluster.name} (half-life of usage: {half_lives.show(cluster.conf.half_life)}{reset})"


def tables(cluster: ClusterStatus) -> list[Table]:
    """The cluster's tables, without empty tables and blank columns."""
    quota = ("Quota", ">Used", ">Limit", ">Use", "Note")
    enforcement = ("Account", "TRES", "By", ">Running jobs hold", ">Can overdraw", "Because")
    accounts = [
        row
        for use in cluster.associations
        for row in _with_quotas(("  " * use.depth + _name(use), str(use.share), _number(use.raw_usage)), use)
    ]
    qos = [row for use in cluster.qos for row in _with_quotas((use.name, _number(use.raw_usage)), use)]
    nodes, buffer_use = _rows(cluster.nodes, _node), _rows(cluster.buffer_use, _buffer_use)
    every = [
        Table("Accounts", ("Account", ">Share", ">Raw usage", *quota), accounts),
        Table("Enforcement of allocations", enforcement, list(_enforcements(cluster))),
        Table("QOS", ("QOS", ">Raw usage", *quota), qos),
        Table("Half-lives", ("Of", "TRES", "Declared", "Reported", "From"), list(_half_lives(cluster))),
        Table("Capacity", ("TRES", ">In service", ">Total"), _rows(cluster.capacity, _capacity)),
        Table("Out of service", ("Node", "State", "Drained TRES", "MaxDrainedTres", "Reason"), nodes),
        Table("Burst buffer pools", ("Pool", ">Used", ">Free", ">Total"), _rows(cluster.pools, _pool)),
        Table("Burst buffer use", ("Account", "TRES", ">Used", ">Limit", ">Use"), buffer_use),
    ]
    return [table if table.rows is None else without_blank_columns(table) for table in every if table.rows != []]


def without_blank_columns(table: Table) -> Table:
    rows = table.rows or ()
    kept = [column for column in range(len(table.headings)) if any(row[column] != "" for row in rows)]
    return Table(table.title, [table.headings[c] for c in kept], [[row[c] for c in kept] for row in rows])


def _name(use: AssociationUse) -> str:
    return f"user {use.user}" + (f" ({use.partition})" if use.partition else "") if use.user else use.account


def _number(number: float | None) -> str:
    return UNKNOWN if number is None else str(int(number))


def _with_quotas(first: Sequence[str], use: AssociationUse | QosUse) -> Iterator[Row]:
    """A line for each quota."""
    above = use.held_by if isinstance(use, AssociationUse) else ()
    note = f"a quota of {', '.join(above)} is used up" if above else ""
    if not use.quotas:
        yield (*first, "", "", "", "", note)
    for quota in use.quotas:
        *amounts, remark = _allocation(quota) if isinstance(quota, AllocationQuota) else _quota(quota)
        fraction = "" if quota.fraction is None else Fraction(quota.fraction)
        yield *first, *amounts, fraction, "; ".join(filter(None, [remark, note]))
        first, note = [""] * len(first), ""


def _quota(quota: Quota) -> Sequence[str]:
    remark = outlook(quota.recovery) if quota.recovery else ""
    return f"{quota.tres or 'wall'} minutes", _number(quota.used), str(quota.limit), remark


def _allocation(quota: AllocationQuota) -> Sequence[str]:
    dates = {"runs out about": quota.runs_out, "next period on": quota.next_period}
    remark = "; ".join(f"{label} {date:%Y-%m-%d}" for label, date in dates.items() if date)
    name = "pool" if quota.pooled else "allocation"
    return f"{quota.tres} {name}", _hours(quota.tres, quota.used), _hours(quota.tres, quota.limit), remark


def _enforcements(cluster: ClusterStatus) -> Iterator[Row]:
    ways = {"limit": "Slurm's limit", "stopping": "stopping starts", "nothing": "nothing"}
    for use in cluster.associations:
        for quota in use.quotas:
            if isinstance(quota, AllocationQuota) and quota.enforced_by:
                overdraft = inf if quota.enforced_by == "nothing" else quota.can_overdraw
                amounts = (_hours(quota.tres, minutes) for minutes in (quota.held, overdraft))
                name = f"{use.account}, {_name(use)}" if use.user else use.account
                yield name, quota.tres, ways[quota.enforced_by], *amounts, quota.enforcement_cause


def _hours(tres: str, minutes: float | None) -> str:
    if minutes is None:
        return UNKNOWN
    return hours(tres, minutes * 100 if tres == MONEY else minutes)


def _half_lives(cluster: ClusterStatus) -> Iterator[Row]:
    holders: Mapping[str, AssociationUse | QosUse] = {
        **{f"{_name(use)} in {use.account}" if use.user else use.account: use for use in cluster.associations},
        **{f"QOS {use.name}": use for use in cluster.qos},
    }
    for name, use in holders.items():
        for life in use.half_lives:
            # The cluster's heading shows the global half-life.
            if life.declared is not None or life.source not in {half_lives.GLOBAL, ""}:
                declared = "" if life.declared is None else half_lives.show(life.declared)
                yield name, life.tres, declared, half_lives.show(life.reported), life.source


def _amount(tres: str, amount: int | None) -> str:
    return format_size(amount * 1024**2) if amount is not None and counts_mebibytes(tres) else _number(amount)


def _rows(items: Iterable[T] | None, row: Callable[[T], Row]) -> list[Row] | None:
    return None if items is None else list(map(row, items))


def _capacity(capacity: Capacity) -> Row:
    return capacity.tres, _amount(capacity.tres, capacity.in_service), _amount(capacity.tres, capacity.total)


def _node(node: Node) -> Row:
    drained = UNKNOWN if node.drained is None else ",".join(f"{part.tres}={part.count}" for part in node.drained)
    return node.name, "+".join(node.state), drained, node.max_drained, node.reason


def _pool(pool: Pool) -> Row:
    sizes = ("unlimited" if size is None else format_size(size) for size in (pool.used, pool.free, pool.total))
    return f"{pool.plugin}/{pool.name}", *sizes


def _buffer_use(use: BufferUse) -> Row:
    holder = f"user {use.user} in {use.account}" if use.user else use.account
    limit = "" if use.limit is None else format_size(use.limit)
    return holder, use.tres, format_size(use.used), limit, Fraction(use.used / use.limit) if use.limit else ""
