"""Usage for programs and spreadsheets: JSON in minutes, CSV in hours. What is unknown is null or empty, never 0."""

from collections.abc import Iterator, Mapping
from datetime import tzinfo
from typing import Any

from sacctsync.allocations.report import AccountUsage, UsageReport, Use
from sacctsync.render.plan.entries import printable
from sacctsync.render.spreadsheet import csv_text
from sacctsync.render.usage import words

_AMOUNTS = ("granted", "carried", "used", "left")
_COLUMNS = ("cluster", "account", "description", "sub_account", "user", "from", "until", "tres", "unit")


def usage_document(report: UsageReport) -> dict[str, Any]:
    def parts(key: str, found: Mapping[str, Mapping[str, float]]) -> list[dict[str, Any]]:
        return [
            {key: name, "tres": {tres: {"used": round(used, 3)} for tres, used in minutes.items()}}
            for name, minutes in found.items()
        ]

    def amounts(use: Use) -> dict[str, Any]:
        numbers = (None if minutes is None else round(minutes, 3) for minutes in _minutes(use))
        return dict(zip(_AMOUNTS, numbers, strict=True)) | {"runs_out": _runs_out(use, report.zone)}

    return {
        "format": 1,
        "kind": "usage",
        "time": report.time.astimezone(report.zone).isoformat(),
        "accounts": [
            {
                "cluster": entry.cluster,
                "account": entry.account,
                "from": entry.period.start.isoformat(),
                "until": entry.period.end and entry.period.end.isoformat(),
                "unknown": entry.unknown or None,
                "tres": {tres: amounts(use) for tres, use in entry.tres.items()},
                "users": parts("user", entry.users),
                "sub_accounts": parts("account", entry.sub_accounts),
            }
            for entry in report.accounts
        ],
        "warnings": report.warnings,
        "errors": report.errors,
    }


def usage_csv(report: UsageReport) -> str:
    rows = (row for entry in report.accounts for row in _rows(entry, report))
    return csv_text([(*_COLUMNS, *_AMOUNTS, "runs_out", "note"), *rows])


def _rows(entry: AccountUsage, report: UsageReport) -> Iterator[tuple[Any, ...]]:
    names = (entry.cluster, entry.account, printable(entry.title))
    dates = words.first_and_last(entry.period, report.zone)

    def row(sub_account: str, user: str, tres: str, use: Use, note: str = "") -> tuple[Any, ...]:
        hours = (None if minutes is None else round(words.in_hours(tres, minutes), 4) for minutes in _minutes(use))
        return (*names, sub_account, user, *dates, tres, words.unit(tres), *hours, _runs_out(use, report.zone), note)

    for tres, use in entry.tres.items():
        yield row("", "", tres, use, entry.unknown or entry.note)
        if report.is_detailed:
            yield from (row("", user, tres, Use(minutes[tres])) for user, minutes in entry.users.items())
            yield from (row(name, "", tres, Use(minutes[tres])) for name, minutes in entry.sub_accounts.items())


def _minutes(use: Use) -> tuple[float | None, ...]:
    return use.granted, use.amounts and use.amounts.carried, use.used, use.amounts and use.amounts.left


def _runs_out(use: Use, zone: tzinfo | None) -> str | None:
    return words.day(use.amounts.runs_out, zone) if use.amounts and use.amounts.runs_out else None
