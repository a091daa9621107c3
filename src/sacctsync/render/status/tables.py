"""A status as tables of words, which the text and the Markdown form both print."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sacctsync.model.units import counts_mebibytes, format_size
from sacctsync.status import half_lives
from sacctsync.status.quotas import outlook
from sacctsync.status.report import AssociationUse, ClusterStatus, QosUse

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


def heading(cluster: ClusterStatus) -> str:
    if cluster.controller != "up":
        cause = "the controller does not answer" if cluster.controller == "down" else "it has no controller"
        return f"Cluster {cluster.name}: {cause}, so this is the database's side only"
    if cluster.conf is None:
        return f"Cluster {cluster.name}"
    reset = "" if cluster.conf.reset_period in {"none", "now"} else f", usage is reset {cluster.conf.reset_period}"
    return f"Cluster {cluster.name} (half-life of usage: {half_lives.show(cluster.conf.half_life)}{reset})"


def tables(cluster: ClusterStatus) -> list[Table]:
    """Those that have something to say."""
    quota = ("Quota", ">Used", ">Limit", ">Use", "Note")
    accounts = [
        row
        for use in cluster.associations
        for row in _with_quotas(("  " * use.depth + _name(use), str(use.share), _number(use.raw_usage)), use)
    ]
    qos = [row for use in cluster.qos for row in _with_quotas((use.name, _number(use.raw_usage)), use)]
    every = [
        Table("Accounts", ("Account", ">Share", ">Raw usage", *quota), accounts),
        Table("QOS", ("QOS", ">Raw usage", *quota), qos),
        Table("Half-lives", ("Of", "TRES", "Declared", "Reported", "From"), list(_half_lives(cluster))),
        Table("Capacity", ("TRES", ">In service", ">Total"), _capacity(cluster)),
        Table("Out of service", ("Node", "State", "Drained TRES", "MaxDrainedTres", "Reason"), _nodes(cluster)),
        Table("Burst buffer pools", ("Pool", ">Used", ">Free", ">Total"), _pools(cluster)),
        Table("Burst buffer use", ("Account", "TRES", ">Used", ">Limit", ">Use"), _buffer_use(cluster)),
    ]
    return [table if table.rows is None else _without_blank_columns(table) for table in every if table.rows != []]


def _without_blank_columns(table: Table) -> Table:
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
        yield (
            *first,
            f"{quota.tres or 'wall'} minutes",
            _number(quota.used),
            str(quota.limit),
            "" if quota.fraction is None else Fraction(quota.fraction),
            "; ".join(filter(None, [outlook(quota.recovery) if quota.recovery else "", note])),
        )
        first, note = [""] * len(first), ""


def _half_lives(cluster: ClusterStatus) -> Iterator[Row]:
    holders: Mapping[str, AssociationUse | QosUse] = {
        **{f"{_name(use)} in {use.account}" if use.user else use.account: use for use in cluster.associations},
        **{f"QOS {use.name}": use for use in cluster.qos},
    }
    for name, use in holders.items():
        for life in use.half_lives:
            # The heading has the global one.
            if life.declared is not None or life.source not in {half_lives.GLOBAL, ""}:
                declared = "" if life.declared is None else half_lives.show(life.declared)
                yield name, life.tres, declared, half_lives.show(life.reported), life.source


def _amount(tres: str, amount: int | None) -> str:
    return format_size(amount * 1024**2) if amount is not None and counts_mebibytes(tres) else _number(amount)


def _capacity(cluster: ClusterStatus) -> list[Row] | None:
    if cluster.capacity is None:
        return None
    return [(c.tres, _amount(c.tres, c.in_service), _amount(c.tres, c.total)) for c in cluster.capacity]


def _nodes(cluster: ClusterStatus) -> list[Row] | None:
    if cluster.nodes is None:
        return None
    return [
        (
            node.name,
            "+".join(node.state),
            UNKNOWN if node.drained is None else ",".join(f"{part.tres}={part.count}" for part in node.drained),
            node.max_drained,
            node.reason,
        )
        for node in cluster.nodes
    ]


def _pools(cluster: ClusterStatus) -> list[Row] | None:
    if cluster.pools is None:
        return None
    return [
        (f"{p.plugin}/{p.name}", *("unlimited" if n is None else format_size(n) for n in (p.used, p.free, p.total)))
        for p in cluster.pools
    ]


def _buffer_use(cluster: ClusterStatus) -> list[Row] | None:
    if cluster.buffer_use is None:
        return None
    return [
        (
            f"user {use.user} in {use.account}" if use.user else use.account,
            use.tres,
            format_size(use.used),
            "" if use.limit is None else format_size(use.limit),
            Fraction(use.used / use.limit) if use.limit else "",
        )
        for use in cluster.buffer_use
    ]
