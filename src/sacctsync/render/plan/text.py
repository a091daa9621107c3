"""A plan for a terminal or a log. The colours are ANSI codes, which click drops anywhere but on a terminal."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from click import style

from sacctsync.model.plan import Notice, Plan, Waiting
from sacctsync.render.plan.entries import (
    Entry,
    counts,
    entries,
    how_to_release,
    impact_entries,
    left_in_place,
    left_lines,
    printable,
)

_COLOURS = {"+": "green", "~": "yellow", "-": "red"}
_REASON_COLUMN = 38


def plan_text(plan: Plan, *, unfolded: bool = False) -> str:
    sections = [
        _section(f"Cluster {cluster}" if cluster else "All clusters", list(group))
        for cluster, group in groupby(entries(plan.changes, unfolded=unfolded), lambda entry: entry.cluster)
    ]
    sections += waiting_sections(plan, unfolded=unfolded)
    sections += [
        [style(f"Impact on {cluster}", bold=True), *impact_lines(listed)]
        for cluster, listed in impact_entries(plan, unfolded=unfolded).items()
    ]
    sections.append(warning_lines(plan.warnings))
    sections.append([left_in_place(plan), *(f"  {line}" for line in left_lines(plan, unfolded=unfolded))])
    sections.append([style(counts(plan), bold=True)])
    return join_sections(sections)


def join_sections(sections: Sequence[Sequence[str]]) -> str:
    return "\n\n".join(filter(None, ("\n".join(filter(None, lines)) for lines in sections)))


def warning_lines(warnings: Sequence[Notice | str]) -> list[str]:
    return [f"{style('Warning:', fg='yellow', bold=True)} {printable(str(warning))}" for warning in warnings]


def waiting_sections(plan: Plan, *, unfolded: bool = False) -> list[list[str]]:
    def sections(heading: str, items: Sequence[Waiting]) -> list[list[str]]:
        listed = entries(sorted(items, key=lambda item: item.change.names), unfolded=unfolded)
        return [
            _section(heading.format(f" on {cluster}" if cluster else ""), list(group))
            for cluster, group in groupby(listed, lambda entry: entry.cluster)
        ]

    return [
        *sections("Deferred{}: left to a later run", plan.deferred),
        *sections("Held{}: a person has to look", plan.held),
        [how_to_release(plan)],
    ]


def _section(heading: str, listed: Sequence[Entry]) -> list[str]:
    return [style(heading, bold=True), *(line for entry in listed for line in entry_lines(entry))]


def impact_lines(listed: Sequence[tuple[str, str]]) -> Iterator[str]:
    for sign, words in listed:
        first, *rest = textwrap.wrap(words, 110, break_on_hyphens=False, break_long_words=False)
        yield f"  {style(sign, fg='red' if sign == '!' else 'cyan', bold=True)} {first}"
        yield from (" " * 6 + line for line in rest)


def entry_lines(entry: Entry) -> Iterator[str]:
    sign = style(entry.sign, fg=_COLOURS[entry.sign], bold=True)
    yield f"  {sign} {entry.title:<{_REASON_COLUMN - 6}}  {style(f'# {printable(entry.why)}', dim=True)}"
    indent = " " * 6
    yield from textwrap.wrap(entry.names, 110, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
    width = max((len(field.name) for field in entry.fields), default=0)
    for field in entry.fields:
        yield f"{indent}{field.name:<{width}} = {field.value}"
    yield from (f"{indent}{style('undoes:', fg='cyan')} {words}" for words in entry.undoes)
    if entry.cause:
        yield f"{indent}{style('!', fg='yellow', bold=True)} {printable(entry.cause)}"
