"""Usage as text. Only a terminal gets bars, charts and colour."""

import textwrap
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import groupby, pairwise

from sacctsync.allocations.account_usage import AccountUsage, Use
from sacctsync.allocations.report import UsageReport
from sacctsync.allocations.words import sentence
from sacctsync.model.names import some
from sacctsync.render.plan.entries import printable
from sacctsync.render.status.formats import text_table
from sacctsync.render.status.tables import Fraction, Row, Table, without_blank_columns
from sacctsync.render.usage import words
from sacctsync.render.usage.posted import balances_table

_AMOUNTS = ("TRES", ">Granted", ">Carried", ">Used", ">Left", ">Held", ">Can overdraw", ">Use", "Note")
_GRANTS = ("TRES", "From", "Until", ">Granted", ">Carried", ">Used", ">Left", "Reason")
_BLOCKS = "▁▂▃▄▅▆▇█"
_CHART_WIDTH = 60
_TEXT_WIDTH = 100
_HELD = "held is what running jobs may still use, if each runs to its time limit"


def usage_text(report: UsageReport, *, terminal: bool = False) -> str:
    title = "Unweighted usage" if report.is_raw else "Usage"
    lines = [f"{title} at {report.time.astimezone(report.zone).isoformat(' ', 'seconds')}"]
    lines += _lines(balances_table(report.balances, report.time, report.zone), terminal)
    lines += _details(report, terminal) if report.is_detailed else _overview(report, terminal)
    if not (report.accounts or report.balances or report.errors):
        lines += ["", "No account has an allocation, and none has used anything in that time."]
    return "\n".join(lines)


def _lines(table: Table, terminal: bool) -> list[str]:
    if not table.rows:
        return []
    return ["", *text_table(without_blank_columns(table), terminal)]


def _overview(report: UsageReport, terminal: bool) -> Iterator[str]:
    """A table for each cluster and period. Below it, each remark is made once for all accounts that share it."""

    def heading(entry: AccountUsage) -> str:
        return printable(f"Cluster {entry.cluster}, {words.span(entry.period, report.zone)}")

    for title, entries in groupby(sorted(report.accounts, key=heading), heading):
        rows: list[Row] = []
        grants: list[Row] = []
        remarks: dict[str, list[str]] = {}
        for entry in entries:
            way = entry.enforced.by if entry.enforced else ""
            for position, (*figures, note) in enumerate(_amounts(entry, report.zone)):
                is_first = position == 0
                rows.append((entry.account if is_first else "", *figures, way if is_first else "", note))
            grants += [(entry.account, *row) for row in _grants(entry, report.zone)]
            for remark in _remarks(entry):
                remarks.setdefault(remark, []).append(entry.account)
        yield from _lines(Table(title, ("Account", *_AMOUNTS[:-1], "Enforced by", "Note"), rows), terminal)
        yield from _paragraphs([f"{some('account', names)}: {remark}" for remark, names in remarks.items()], terminal)
        yield from _lines(Table("Their grants, in the order of charging", ("Account", *_GRANTS), grants), terminal)


def _details(report: UsageReport, terminal: bool) -> Iterator[str]:
    for entry in report.accounts:
        name = f"{entry.account} ({entry.title})" if entry.title else entry.account
        title = printable(f"{name} on {entry.cluster}, {words.span(entry.period, report.zone)}")
        yield from _lines(Table(title, _AMOUNTS, list(_amounts(entry, report.zone))), terminal)
        yield from _paragraphs(_remarks(entry), terminal)
        yield from _lines(
            Table("Grants, in the order of charging", _GRANTS, list(_grants(entry, report.zone))), terminal
        )
        if terminal:
            charts = [(tres, _chart(entry.curve(tres))) for tres, use in entry.tres.items() if use.used]
            yield from _lines(Table("Use over time", ("TRES", "From the start until now or the end"), charts), terminal)
        yield from _lines(_parts("Members", "User", entry.users, entry), terminal)
        yield from _lines(_own_allocations(entry, report.zone), terminal)
        yield from _lines(_parts("Sub-accounts", "Account", entry.sub_accounts, entry), terminal)


def _own_allocations(entry: AccountUsage, zone: tzinfo | None) -> Table:
    rows: list[Row] = []
    for user, balance in entry.member_balances.items():
        dates = words.first_and_last(balance.period, zone) if balance.period else ("", "")
        for tres, granted in balance.granted.items():
            amounts = balance.tres.get(tres)
            use = Use(amounts.used, amounts.granted, amounts) if amounts else Use(None, granted)
            rows.append((user, words.label(tres, entry), *dates, *_figures(tres, use)))
    return Table("Members' own allocations", ("User", "TRES", "From", "Until", *_AMOUNTS[1:-1]), rows)


def _remarks(entry: AccountUsage) -> list[str]:
    remarks = [limit.message for limit in entry.limits_above] + words.terms(entry)
    if any(use.held for use in entry.tres.values()):
        remarks.append(_HELD)
    if entry.enforced:
        remarks.append(words.enforcement(entry.enforced))
    return remarks


def _paragraphs(remarks: Sequence[str], terminal: bool) -> Iterator[str]:
    """Only a terminal gets its lines broken, so that grep finds a whole remark."""
    if remarks:
        yield ""
    for remark in remarks:
        line = f"  {printable(sentence(remark))}"
        yield from textwrap.wrap(line, _TEXT_WIDTH, subsequent_indent="    ") if terminal else [line]


def _amounts(entry: AccountUsage, zone: tzinfo | None) -> Iterator[Row]:
    for position, (tres, use) in enumerate(entry.tres.items()):
        notes = []
        if position == 0 and entry.note:
            notes.append(entry.note)
        if use.amounts and (outlook := words.outlook(use.amounts, zone)):
            notes.append(outlook)
        stopping = [limit.account for limit in entry.limits_above if limit.stops and limit.may_cut_short(tres)]
        if stopping:
            notes.append(f"stopped by {stopping[0]}")
        yield (words.label(tres, entry), *_figures(tres, use), "; ".join(notes))


def _grants(entry: AccountUsage, zone: tzinfo | None) -> Iterator[Row]:
    for tres, use in entry.tres.items():
        for it in words.grants(use.amounts):
            granted, used, left = (words.hours(tres, minutes) for minutes in (it.granted, it.used, it.left))
            carried = words.hours(tres, it.carried) if it.carried else ""
            dates = words.first_and_last(it.period, zone)
            yield words.label(tres, entry), *dates, granted, carried, used, left, printable(it.grant.reason)


def _figures(tres: str, use: Use) -> Row:
    def unless_zero(minutes: float | None) -> str:
        return words.hours(tres, minutes) if minutes else ""

    used, amounts = words.hours(tres, use.used), use.amounts
    if use.granted is None:
        return "", "", used, "", "", "", ""
    granted = words.hours(tres, use.granted)
    if amounts is None:
        return granted, "", used, words.UNKNOWN, "", "", ""
    carried, held, overdraft = map(unless_zero, (amounts.carried, use.held, use.overdraft))
    return granted, carried, used, words.hours(tres, amounts.left), held, overdraft, Fraction(amounts.percent / 100)


def _parts(title: str, heading: str, parts: Mapping[str, Mapping[str, float]], entry: AccountUsage) -> Table:
    def cells(minutes: Mapping[str, float]) -> Iterator[str]:
        for tres, use in entry.tres.items():
            yield from (words.hours(tres, minutes[tres]), words.share(minutes[tres], use.used))

    headings = [heading, *(name for tres in entry.tres for name in (f">{tres}", ">Part"))]
    return Table(title, headings, [(name, *cells(minutes)) for name, minutes in parts.items()])


def _chart(curve: Sequence[tuple[float, float]]) -> str:
    """A block for each equal slice of the time, as high as the use in it."""
    times = [time for time, _ in curve]

    def used_by(time: float) -> float:
        at = min(bisect_right(times, time), len(times) - 1)
        (start, before), (end, after) = curve[at - 1 : at + 1]
        return before + (after - before) * (time - start) / (end - start)

    width = min(_CHART_WIDTH, len(curve) - 1)
    sums = [used_by(times[0] + (times[-1] - times[0]) * step / width) for step in range(width + 1)]
    rates = [after - before for before, after in pairwise(sums)]
    return "".join(_BLOCKS[round(rate / max(rates) * (len(_BLOCKS) - 1))] for rate in rates)
