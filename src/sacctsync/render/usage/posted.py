"""The balances that Slurm alone tells, for `usage` and `why`."""

from collections.abc import Iterator, Sequence
from datetime import datetime, tzinfo
from typing import Any

from sacctsync.allocations.posted import PostedBalance
from sacctsync.config.grant import Period
from sacctsync.model.money import MONEY, as_shown
from sacctsync.render.status.tables import Row, Table, without_blank_columns
from sacctsync.render.usage import words

_HEADINGS = ("Account", "Member", "TRES", ">Granted", ">Left", "Period", "As of", "Note")


def balances_table(balances: Sequence[PostedBalance], now: datetime, zone: tzinfo | None) -> Table:
    has_clusters = len({balance.holder.cluster for balance in balances}) > 1
    rows = [(it.holder.cluster if has_clusters else "", *_cells(it, now, zone)) for it in balances]
    return without_blank_columns(Table("Balances", ("Cluster", *_HEADINGS), rows))


def _cells(balance: PostedBalance, now: datetime, zone: tzinfo | None) -> Row:
    tres, time = balance.tres, balance.figure.time
    return (
        balance.holder.account,
        balance.holder.user,
        f"{tres} ({balance.currency.upper()})" if tres == MONEY and balance.currency else tres,
        "" if balance.granted is None else words.hours(tres, balance.granted),
        words.hours(tres, balance.figure.left),
        words.span(Period(balance.since, balance.until), zone) if balance.since else "",
        _age(time, now, zone) if time else "",
        "; ".join(_notes(balance, now)),
    )


def _age(time: datetime, now: datetime, zone: tzinfo | None) -> str:
    return "now" if time >= now else f"{time.astimezone(zone):%Y-%m-%d %H:%M}"


def _notes(balance: PostedBalance, now: datetime) -> Iterator[str]:
    if balance.figure.unknown:
        yield balance.figure.unknown
    if balance.figure.is_used_up:
        yield "used up" if balance.tres else "outside its dates"
    if balance.stops and (balance.figure.is_used_up or balance.figure.unknown):
        yield f"only jobs under qos {balance.fallback_qos} start" if balance.fallback_qos else "jobs wait"
    if balance.until and balance.until <= now:
        yield "that period is over, and sacctsync has not run since"


def balances_data(balances: Sequence[PostedBalance], zone: tzinfo | None) -> list[dict[str, Any]]:
    def moment(time: datetime | None) -> str | None:
        return time.astimezone(zone).isoformat() if time else None

    def amount(tres: str, minutes: float | None) -> float | None:
        return None if minutes is None else as_shown(tres, round(minutes, 3))

    return [
        {
            "cluster": it.holder.cluster,
            "account": it.holder.account,
            "user": it.holder.user or None,
            "tres": it.tres or None,
            "currency": it.currency.upper() if it.tres == MONEY and it.currency else None,
            "from": moment(it.since),
            "until": moment(it.until),
            "granted": amount(it.tres, it.granted),
            "left": amount(it.tres, it.figure.left),
            "as_of": moment(it.figure.time),
            "source": it.figure.source or None,
            "stops": it.stops,
            "unknown": it.figure.unknown or None,
        }
        for it in balances
    ]
