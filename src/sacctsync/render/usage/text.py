"""Usage as text. Only a terminal gets bars, charts and colour."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import tzinfo
from itertools import groupby, pairwise

from sacctsync.allocations.report import AccountUsage, UsageReport
from sacctsync.render.plan.entries import printable
from sacctsync.render.status.formats import text_table
from sacctsync.render.status.tables import Fraction, Row, Table, without_blank_columns
from sacctsync.render.usage import words

_AMOUNTS = ("TRES", ">Granted", ">Carried", ">Used", ">Left", ">Use", "Note")
_BLOCKS = "▁▂▃▄▅▆▇█"
_CHART_WIDTH = 60


def usage_text(report: UsageReport, *, terminal: bool = False) -> str:
    lines = [f"Usage at {report.time.astimezone(report.zone).isoformat(' ', 'seconds')}"]
    for table in _details(report, terminal) if report.is_detailed else _overview(report):
        if table.rows:
            lines += ["", *text_table(without_blank_columns(table), terminal)]
    if not report.accounts and not report.errors:
        lines += ["", "No account has an allocation, and none has used anything in that time."]
    return "\n".join(lines)


def _overview(report: UsageReport) -> Iterator[Table]:
    """A table for each cluster and period."""

    def heading(entry: AccountUsage) -> str:
        return printable(f"Cluster {entry.cluster}, {words.span(entry.period, report.zone)}")

    for title, entries in groupby(sorted(report.accounts, key=heading), heading):
        rows = [
            ("" if position else entry.account, *row)
            for entry in entries
            for position, row in enumerate(_amounts(entry, report.zone))
        ]
        yield Table(title, ("Account", *_AMOUNTS), rows)


def _details(report: UsageReport, terminal: bool) -> Iterator[Table]:
    for entry in report.accounts:
        name = f"{entry.account} ({entry.title})" if entry.title else entry.account
        title = printable(f"{name} on {entry.cluster}, {words.span(entry.period, report.zone)}")
        yield Table(title, _AMOUNTS, list(_amounts(entry, report.zone)))
        if terminal:
            charts = [(tres, _chart(entry.curve(tres))) for tres, use in entry.tres.items() if use.used]
            yield Table("Use over time", ("TRES", "From the start until now or the end"), charts)
        yield _parts("Members", "User", entry.users, entry)
        yield _parts("Sub-accounts", "Account", entry.sub_accounts, entry)


def _amounts(entry: AccountUsage, zone: tzinfo | None) -> Iterator[Row]:
    for position, (tres, (used, granted, amounts)) in enumerate(entry.tres.items()):
        yield (
            tres,
            "" if granted is None else words.hours(tres, granted),
            words.hours(tres, amounts.carried) if amounts and amounts.carried else "",
            words.hours(tres, used),
            "" if granted is None else words.hours(tres, amounts.left if amounts else None),
            Fraction(amounts.percent / 100) if amounts else "",
            words.outlook(amounts, zone) if amounts else "" if position else entry.note,
        )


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
