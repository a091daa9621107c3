"""A plan for a pull-request comment.

Every name and value stands in a code block, where it can be neither markup, a mention nor a GitLab quick action.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from click import unstyle

from sacctsync.model.change import Change
from sacctsync.model.names import counted
from sacctsync.model.plan import Plan, Waiting
from sacctsync.render.plan.entries import (
    counts,
    entries,
    how_to_release,
    impact_entries,
    left_in_place,
    left_lines,
    printable,
)
from sacctsync.render.plan.text import entry_lines, impact_lines

# GitHub refuses a comment over 65,536 characters. The rest is room for headings, and for a pipeline's own words.
_MOST_BYTES = 60_000
_LONGEST_LINE = 2_000


class _Section(NamedTuple):
    title: str
    lines: list[str]
    folded: bool = False
    note: str = ""


def plan_markdown(plan: Plan, *, unfolded: bool = False) -> str:
    removals = [change for change in plan.changes if change.action == "remove"]
    rest = [change for change in plan.changes if change.action != "remove"]

    def listed(title: str, items: Sequence[Change | Waiting], folded: bool = False, note: str = "") -> _Section:
        return _Section(f"{title} ({len(items):,})", list(_change_lines(items, unfolded)), folded, note)

    impact = [
        line
        for cluster, found in impact_entries(plan, unfolded=unfolded).items()
        for line in (_heading(cluster), *_as_diff(impact_lines(found)))
    ]
    sections = [
        listed("Removals", removals),
        listed("Held: a person has to look", _by_key(plan.held), note=how_to_release(plan)),
        listed("Deferred: a later run removes these", _by_key(plan.deferred)),
        _Section("Impact", impact),
        _Section(f"Warnings ({len(plan.warnings):,})", [f"! {printable(str(words))}" for words in plan.warnings], True),
        listed("Additions and changes", rest, folded=True),
        _Section("Left in place", [f"# {line}" for line in left_lines(plan, unfolded=unfolded)], folded=True),
    ]
    blocks = map(_block, _fitted([section for section in sections if section.lines]))
    return "\n\n".join(filter(None, [f"### {counts(plan)}", *blocks, left_in_place(plan)]))


def _by_key(items: Sequence[Waiting]) -> list[Waiting]:
    return sorted(items, key=lambda item: item.change.names)


def _change_lines(items: Sequence[Change | Waiting], unfolded: bool) -> Iterator[str]:
    for cluster, group in groupby(entries(items, unfolded=unfolded), lambda entry: entry.cluster):
        yield _heading(cluster)
        for entry in group:
            yield from _as_diff(entry_lines(entry))


def _heading(cluster: str) -> str:
    return f"@@ cluster {printable(cluster)} @@" if cluster else "@@ all clusters @@"


def _as_diff(lines: Iterable[str]) -> Iterator[str]:
    """With the sign in the first column, where a diff's colours look for it."""
    return (unstyle(line).removeprefix("  ") for line in lines)


def _fitted(sections: list[_Section]) -> list[_Section]:
    """The sections within the size limit. The short ones stay whole, and the long ones share what is left."""
    room, fitted = _MOST_BYTES, {}
    for done, section in enumerate(sorted(sections, key=lambda section: sum(map(len, section.lines)))):
        lines = [line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + " ..." for line in section.lines]
        ends = accumulate(len(line.encode()) + 1 for line in lines)
        kept = [end for end in ends if end <= room // (len(sections) - done)]
        room -= max(kept, default=0)
        cut = f"{counted(len(lines) - len(kept), 'more line')} did not fit; the text and JSON formats have them."
        note = section.note if len(kept) == len(lines) else f"**{cut}** {section.note}".strip()
        fitted[section.title] = section._replace(lines=lines[: len(kept)], note=note)
    return [fitted[section.title] for section in sections]


def _block(section: _Section) -> str:
    # Only a line that starts with backticks could close the block, and each starts with a sign or a deep indent.
    body = "\n\n".join(filter(None, ["\n".join(["```diff", *section.lines, "```"]), section.note]))
    if section.folded:
        return f"<details><summary>{section.title}</summary>\n\n{body}\n\n</details>"
    return f"#### {section.title}\n\n{body}"
