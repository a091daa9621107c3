"""A statement as text, CSV and JSON, and the words that its page shares with the text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

from sacctsync.allocations.costs import Line
from sacctsync.allocations.statement import Customer, Statement
from sacctsync.config.grant import Period
from sacctsync.render.plan.entries import printable
from sacctsync.render.spreadsheet import csv_text
from sacctsync.render.status.formats import text_table
from sacctsync.render.status.tables import Row, Table
from sacctsync.render.usage import words

_PLACES = Decimal("0.0001")  # enough for a reader to check hours times price to the cent
_COLUMNS = ("cluster", "account", "month", "tres", "qos", "user", "hours", "unit", "price", "cost")


def dates(statement: Statement) -> str:
    span = words.span(Period(statement.since, statement.until), statement.zone)
    return f"{span} (provisional)" if statement.is_provisional else span


def places(customer: Customer) -> dict[str, list[str]]:
    """The cluster, the account and the month of each line, by their headings. Only those that tell lines apart."""
    columns = {
        "Cluster": [cluster for cluster, _ in customer.lines],
        "Account": [line.account for _, line in customer.lines],
        "Month": [_month(line) for _, line in customer.lines],
    }
    is_elsewhere = any(name != customer.account for name in columns["Account"])
    return {
        heading: names
        for heading, names in columns.items()
        if len(set(names)) > 1 or (heading == "Account" and is_elsewhere)
    }


def _month(line: Line) -> str:
    return line.month.isoformat()[:7]  # strftime takes ten times as long


def hours(amount: Decimal) -> Decimal:
    return amount.quantize(_PLACES)


def by_resource(customer: Customer) -> list[tuple[str, Decimal, Decimal]]:
    """Each TRES with its hours and its cost."""
    lines: dict[str, list[Line]] = defaultdict(list)
    for _, line in customer.lines:
        lines[line.tres].append(line)
    return [
        (tres, sum((hours(it.hours) for it in own), Decimal()), sum((it.cost for it in own), Decimal()))
        for tres, own in sorted(lines.items())
    ]


def credit_rows(customer: Customer) -> list[tuple[str, Decimal]]:
    """The last is the sum of the others."""
    if not (credit := customer.credit):
        return []
    rows = [("Credit before", credit.before)]
    if credit.granted:
        rows.append(("Granted, less what expired", credit.granted))
    rows.append(("This statement", 0 - customer.total))
    if credit.below:
        rows.append(("Statements of accounts below", -credit.below))
    return [*rows, ("Credit after", credit.after)]


def statement_text(statement: Statement, *, terminal: bool) -> str:
    lines = [f"Statement for {dates(statement)}, in {statement.currency}"]
    for customer in statement.customers:
        lines += ["", *text_table(_table(customer), terminal)]
        if credit := credit_rows(customer):
            width = max(len(label) + len(f"{amount:,}") for label, amount in credit) + 2
            lines += ["", *(f"  {label}{amount:>{width - len(label)},}" for label, amount in credit)]
    if len(statement.customers) > 1:
        lines += ["", f"Total of all accounts: {statement.total:,} {statement.currency}"]
    return "\n".join(lines)


def _table(customer: Customer) -> Table:
    where = places(customer)
    rows: list[Row] = []
    for position, (_, line) in enumerate(customer.lines):
        figures = (f"{hours(line.hours):,} {words.unit(line.tres)}", f"{line.price:f}", f"{line.cost:,}")
        rows.append((*(names[position] for names in where.values()), line.tres, line.qos, line.user, *figures))
    headings = (*where, "Resource", "QOS", "Member", ">Hours", ">Price", ">Cost")
    rows.append(("Total", *[""] * (len(headings) - 2), f"{customer.total:,}"))
    title = f"{customer.account} ({customer.title})" if customer.title else customer.account
    return Table(printable(title), headings, rows)


def _cells(cluster: str, line: Line) -> tuple[str | Decimal, ...]:
    names = (cluster, line.account, _month(line), line.tres, line.qos, line.user)
    return (*names, hours(line.hours), words.unit(line.tres), line.price, line.cost)


def statement_csv(statement: Statement) -> str:
    """Only lines, so that the sum of `cost` is the total. A customer's credit stands in their first row."""
    span = words.first_and_last(Period(statement.since, statement.until), statement.zone)

    def rows(customer: Customer) -> Iterator[Sequence[object]]:
        first = (customer.account, printable(customer.title), *span)
        credit = (customer.credit.before, customer.credit.after) if customer.credit else (None, None)
        lines: list[Sequence[object]] = [_cells(*line) for line in customer.lines]
        for cells in lines or [(*[None] * (len(_COLUMNS) - 1), customer.total)]:
            yield (*first, *cells, statement.currency, *credit)
            credit = (None, None)

    headings = ("customer", "description", "from", "until", *_COLUMNS, "currency", "credit_before", "credit_after")
    return csv_text([headings, *(row for customer in statement.customers for row in rows(customer))])


def statement_document(statement: Statement) -> dict[str, Any]:
    def as_text(names: Sequence[str], cells: Sequence[str | Decimal]) -> dict[str, str]:
        return {name: it if isinstance(it, str) else f"{it:f}" for name, it in zip(names, cells, strict=True)}

    return {
        "format": 1,
        "kind": "statement",
        "from": statement.since.astimezone(statement.zone).isoformat(),
        "until": statement.until.astimezone(statement.zone).isoformat(),
        "provisional": statement.is_provisional,
        "currency": statement.currency,
        "total": str(statement.total),
        "accounts": [
            {
                "account": customer.account,
                "total": str(customer.total),
                "credit": customer.credit and as_text(customer.credit._fields, customer.credit),
                "lines": [as_text(_COLUMNS, _cells(*line)) for line in customer.lines],
            }
            for customer in statement.customers
        ],
    }
