"""A plan for a pull-request comment.

Every name and value stands in a code block, where it can be neither markup, a mention nor a GitLab quick action.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from click import unstyle

from sacctsync.impact.gains import Gains
from sacctsync.model.change import Change
from sacctsync.model.names import counted
from sacctsync.model.plan import Plan, Waiting
from sacctsync.model.state import State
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
from sacctsync.render.plan.text import entry_lines, impact_lines

# GitHub refuses a comment over 65,536 characters. The rest is room for headings, and for a pipeline's own words.
_MOST_BYTES = 60_000
_LONGEST_LINE = 2_000


class _Section(NamedTuple):
    title: str
    lines: list[str]
    folded: bool = False
    note: str = ""


def plan_markdown(plan: Plan, before: State, *, unfolded: bool = False) -> str:
    """`before` is the state that the plan was made from."""
    gaining = Gains(before, plan)
    removals: list[Change] = []
    closings: list[Change] = []
    gains: list[Change] = []
    rest: list[Change] = []
    for change in plan.changes:
        if change.action == "remove":
            removals.append(change)
        elif _is_closing(change):
            closings.append(change)
        elif change not in gaining:
            rest.append(change)
        # A closing that also grants something is listed twice.
        if change.action != "remove" and change in gaining:
            gains.append(change)

    def listed(title: str, items: Sequence[Change | Waiting], every_name: bool = False) -> _Section:
        lines = _change_lines(entries(items, unfolded=unfolded, every_name=every_name))
        return _Section(f"{title} ({len(items):,})", list(lines))

    impact = [
        line
        for cluster, found in impact_entries(plan, unfolded=unfolded).items()
        for line in (_heading(cluster), *_as_diff(impact_lines(found)))
    ]
    losses = [
        listed("Removals", removals),
        listed("Closings and blocks", closings, every_name=True),
        listed("Held: a person has to look", _by_key(plan.held))._replace(note=how_to_release(plan)),
        listed("Deferred: left to a later run", _by_key(plan.deferred)),
    ]
    others = [
        listed("New roles, QOS access and raised limits", gains, every_name=True),
        _Section("Impact", impact),
        _Section(f"Warnings ({len(plan.warnings):,})", [f"! {printable(str(words))}" for words in plan.warnings], True),
        listed("Other additions and changes" if gains or closings else "Additions and changes", rest)._replace(
            folded=True
        ),
        _Section("Left in place", [f"# {line}" for line in left_lines(plan, unfolded=unfolded)], folded=True),
    ]
    # Removals, closings and holds have the first claim on the room, but leave the others a quarter.
    losses = _fitted(losses, _MOST_BYTES - min(_size(others), _MOST_BYTES // 4))
    blocks = map(_block, [*losses, *_fitted(others, _MOST_BYTES - _size(losses))])
    return "\n\n".join(filter(None, [f"### {counts(plan)}", *blocks, left_in_place(plan)]))


def _is_closing(change: Change) -> bool:
    """Whether it stops all submitting or all starts, whatever asks for that."""
    if change.action != "modify":
        return False
    limits = [change.fields.get(name, (None, None)) for name in ("grpsubmitjobs", "grpjobs")]
    old_tres, new_tres = (amounts or {} for amounts in change.fields.get("grptres", (None, None)))
    return any(new == 0 and old != 0 for old, new in [*limits, (old_tres.get("node"), new_tres.get("node"))])


def _by_key(items: Sequence[Waiting]) -> list[Waiting]:
    return sorted(items, key=lambda item: item.change.names)


def _change_lines(listed: Sequence[Entry]) -> Iterator[str]:
    for cluster, group in groupby(listed, lambda entry: entry.cluster):
        yield _heading(cluster)
        for entry in group:
            yield from _as_diff(entry_lines(entry))


def _heading(cluster: str) -> str:
    return f"@@ cluster {printable(cluster)} @@" if cluster else "@@ all clusters @@"


def _as_diff(lines: Iterable[str]) -> Iterator[str]:
    """With the sign in the first column, where a diff's colours look for it."""
    return (unstyle(line).removeprefix("  ") for line in lines)


def _size(sections: Iterable[_Section]) -> int:
    return sum(len(line.encode()) + 1 for section in sections for line in section.lines)


def _fitted(sections: list[_Section], room: int) -> list[_Section]:
    """Those with any lines, within `room` bytes. The short ones stay whole, and the long ones share what is left."""
    sections, fitted = [section for section in sections if section.lines], {}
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
