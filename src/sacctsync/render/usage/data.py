"""Usage for programs and spreadsheets: JSON in minutes, CSV in hours. What is unknown is null or empty, never 0."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from datetime import tzinfo
from math import inf
from typing import Any

from sacctsync.allocations.above import LimitAbove
from sacctsync.allocations.account_usage import AccountUsage, Use
from sacctsync.allocations.ledger import Amounts, Entry
from sacctsync.allocations.report import UsageReport
from sacctsync.model.money import as_shown
from sacctsync.render.plan.entries import printable
from sacctsync.render.spreadsheet import csv_text
from sacctsync.render.usage import words
from sacctsync.render.usage.posted import balances_data

_AMOUNTS = ("granted", "carried", "used", "left")
_COLUMNS = ("cluster", "account", "description", "sub_account", "user", "from", "until", "tres", "unit")
_LAST_COLUMNS = ("runs_out", "note", "held", "can_overdraw", "enforced_by", "enforcement", "extras", "counted_once")


def usage_document(report: UsageReport) -> dict[str, Any]:
    def parts(key: str, found: Mapping[str, Mapping[str, float]]) -> list[dict[str, Any]]:
        return [
            {key: name, "tres": {tres: {"used": _rounded(tres, used)} for tres, used in minutes.items()}}
            for name, minutes in found.items()
        ]

    def amounts(tres: str, use: Use) -> dict[str, Any]:
        figures: dict[str, Any] = {name: _rounded(tres, it) for name, it in zip(_AMOUNTS, _minutes(use), strict=True)}
        return figures | {
            "runs_out": _runs_out(use.amounts, report.zone),
            "grants": [_grant(tres, entry) for entry in use.amounts.entries] if use.amounts else [],
        }

    return {
        "format": 1,
        "kind": "usage",
        "time": report.time.astimezone(report.zone).isoformat(),
        "raw": report.is_raw,
        "accounts": [
            {
                "cluster": entry.cluster,
                "account": entry.account,
                "from": entry.period.start.isoformat(),
                "until": entry.period.end and entry.period.end.isoformat(),
                "currency": entry.currency or None,
                "pool": sorted(entry.meter.charges) if len(entry.meter.charges) > 1 else None,
                "unknown": entry.unknown or None,
                "tres": {tres: amounts(tres, use) for tres, use in entry.tres.items()},
                "held": {tres: _rounded(tres, use.held) for tres, use in entry.tres.items() if use.held is not None},
                "overdraft": {
                    tres: _rounded(tres, use.amounts.overdraft) for tres, use in entry.tres.items() if use.amounts
                },
                "enforcement": _enforcement(entry),
                "limited_by": [_limit_above(limit, report.zone) for limit in entry.limits_above],
                "extras": [
                    {
                        "date": str(extra.time.date()),
                        "tres": {tres: as_shown(tres, amount) for tres, amount in extra.amounts.items()},
                        "reason": extra.reason or None,
                    }
                    for extra in entry.extras
                ],
                "users": [_with_own_allocation(part, entry) for part in parts("user", entry.users)],
                "sub_accounts": parts("account", entry.sub_accounts),
            }
            for entry in report.accounts
        ],
        "balances": balances_data(report.balances, report.zone),
        "warnings": report.warnings,
        "errors": report.errors,
    }


def _with_own_allocation(part: dict[str, Any], entry: AccountUsage) -> dict[str, Any]:
    if balance := entry.member_balances.get(part["user"]):
        for tres, granted in balance.granted.items():
            amounts = balance.tres.get(tres)
            part["tres"][tres] |= {
                "granted": _rounded(tres, amounts.total if amounts else granted),
                "left": _rounded(tres, amounts.left) if amounts else None,
            }
    return part


def _grant(tres: str, entry: Entry) -> dict[str, Any]:
    start, end = entry.period
    dates = {"from": start.isoformat(), "until": end and end.isoformat(), "reason": entry.grant.reason or None}
    figures = {"granted": entry.granted, "used": entry.used, "left": entry.left}
    if entry.grant.carry_over:
        figures["carried"] = entry.carried
    return dates | {name: _rounded(tres, amount) for name, amount in figures.items()}


def _rounded(tres: str, minutes: float | None) -> float | None:
    """JSON has no number for what is without bound."""
    return None if minutes is None or minutes == inf else as_shown(tres, round(minutes, 3))


def _enforcement(entry: AccountUsage) -> dict[str, Any] | None:
    if not entry.enforced:
        return None
    overdraft = {tres: _rounded(tres, use.overdraft) for tres, use in entry.tres.items() if use.granted is not None}
    return {"by": entry.enforced.by, "cause": entry.enforced.cause or None, "can_overdraw": overdraft}


def _limit_above(limit: LimitAbove, zone: tzinfo | None) -> dict[str, Any]:
    return {
        "account": limit.account,
        "stops": limit.stops,
        "tres": limit.tres or None,
        "left": _rounded(limit.tres, limit.amounts.left) if limit.amounts else None,
        "runs_out": _runs_out(limit.amounts, zone),
        "message": limit.message,
    }


def usage_csv(report: UsageReport) -> str:
    shown: dict[tuple[str, str], set[str]] = defaultdict(set)  # the accounts that have a row, by cluster and TRES
    for entry in report.accounts:
        for tres in entry.tres:
            shown[entry.cluster, tres].add(entry.account)
    rows = (row for entry in report.accounts for row in _rows(entry, report, shown))
    return csv_text([(*_COLUMNS, *_AMOUNTS, *_LAST_COLUMNS), *rows])


def _rows(
    entry: AccountUsage, report: UsageReport, shown: Mapping[tuple[str, str], Set[str]]
) -> Iterator[tuple[Any, ...]]:
    names = (entry.cluster, entry.account, printable(entry.title))
    dates = words.first_and_last(entry.period, report.zone)
    notes = [entry.unknown or entry.note, *(limit.message for limit in entry.limits_above)]
    note = printable("; ".join(filter(None, notes)))
    enforcement = (entry.enforced.by, words.enforcement(entry.enforced)) if entry.enforced else ("", "")
    extras = printable("; ".join(words.terms(entry)))

    def first_cells(sub_account: str, user: str, tres: str, use: Use) -> tuple[Any, ...]:
        hours = (_hours(tres, minutes) for minutes in _minutes(use))
        return (*names, sub_account, user, *dates, tres, words.unit(tres, entry.currency), *hours)

    blank = ("",) * len(_LAST_COLUMNS)
    for tres, use in entry.tres.items():
        outlook = (_runs_out(use.amounts, report.zone), note, _hours(tres, use.held), _hours(tres, use.overdraft))
        # `used` holds the sub-accounts and a pool's other clusters, which have rows of their own.
        others = shown[entry.cluster, tres]
        once = None if use.used is None else entry.meter.used_apart_from(others, entry.cluster, tres, entry.period)
        yield (*first_cells("", "", tres, use), *outlook, *enforcement, extras, _hours(tres, once))
        if report.is_detailed:
            for user, minutes in entry.users.items():
                amounts = entry.member_balances[user].tres.get(tres) if user in entry.member_balances else None
                yield (*first_cells("", user, tres, Use(minutes[tres], amounts and amounts.granted, amounts)), *blank)
            for name, minutes in entry.sub_accounts.items():
                yield (*first_cells(name, "", tres, Use(minutes[tres])), *blank)


def _hours(tres: str, minutes: float | None) -> float | str | None:
    if minutes == inf:
        return words.hours(tres, minutes)
    return None if minutes is None else round(words.in_hours(tres, minutes), 4)


def _minutes(use: Use) -> tuple[float | None, ...]:
    return use.granted, use.amounts and use.amounts.carried, use.used, use.amounts and use.amounts.left


def _runs_out(amounts: Amounts | None, zone: tzinfo | None) -> str | None:
    return words.day(amounts.runs_out, zone) if amounts and amounts.runs_out else None
