"""Usage and statements as HTML pages that need no other file and have no script."""

from collections.abc import Mapping, Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from sacctsync.allocations.breakdown import Breakdown
from sacctsync.allocations.report import UsageReport
from sacctsync.allocations.statement import Statement
from sacctsync.allocations.summary import SOON, Summary
from sacctsync.allocations.words import sentence
from sacctsync.render.plan.entries import printable
from sacctsync.render.usage import breakdown as tables
from sacctsync.render.usage import statement as statements
from sacctsync.render.usage import words
from sacctsync.render.usage.chart import chart_of, month_bars
from sacctsync.render.usage.posted import balances_table

_NAMES = {"cpu": "CPU", "gres/gpu": "GPU", "mem": "Memory", "node": "Node", "billing": "Billing"}


def usage_html(report: UsageReport, summary: Summary | None) -> str:
    balances = balances_table(report.balances, report.time, report.zone)
    return _page("page.html", report=report, summary=summary, soon=SOON, balances=balances)


def breakdown_html(found: Breakdown, warnings: Sequence[str]) -> str:
    return _page("breakdown.html", found=found, warnings=warnings, tables=tables)


def statement_html(statement: Statement) -> str:
    return _page("statement.html", statement=statement, statements=statements)


def _page(template: str, **values: object) -> str:
    """In ASCII, so that it survives any locale and any mail program."""
    environment = Environment(
        loader=PackageLoader("sacctsync.render.usage", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(printable=printable, sentence=sentence)
    environment.globals.update(
        words=words,
        chart_of=chart_of,
        month_bars=month_bars,
        largest_first=_largest_first,
        name_of=lambda tres: _NAMES.get(tres, tres),
    )
    return environment.get_template(template).render(values).encode("ascii", "xmlcharrefreplace").decode()


def _largest_first(parts: Mapping[str, Mapping[str, float]], tres: str) -> list[tuple[str, float]]:
    return sorted(((name, used[tres]) for name, used in parts.items() if used[tres]), key=lambda part: -part[1])
