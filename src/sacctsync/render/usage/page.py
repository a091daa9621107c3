"""Usage as one HTML page that needs no other file and has no script."""

from collections.abc import Mapping
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from sacctsync.allocations.report import UsageReport
from sacctsync.allocations.words import sentence
from sacctsync.render.plan.entries import printable
from sacctsync.render.usage import words
from sacctsync.render.usage.chart import chart_of

_NAMES = {"cpu": "CPU", "gres/gpu": "GPU", "mem": "Memory", "node": "Node", "billing": "Billing"}


def usage_html(report: UsageReport) -> str:
    """In ASCII, so that it survives any locale and any mail program."""
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(printable=printable, sentence=sentence)
    environment.globals.update(
        words=words, chart_of=chart_of, largest_first=_largest_first, name_of=lambda tres: _NAMES.get(tres, tres)
    )
    template = environment.from_string(files("sacctsync.render.usage").joinpath("page.html").read_text("utf-8"))
    return template.render(report=report).encode("ascii", "xmlcharrefreplace").decode()


def _largest_first(parts: Mapping[str, Mapping[str, float]], tres: str) -> list[tuple[str, float]]:
    return sorted(((name, used[tres]) for name, used in parts.items() if used[tres]), key=lambda part: -part[1])
