"""What `sacctsync show` prints of coordinators' members, sub-accounts and values."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from click import style

from sacctsync.model.change import HandEdit
from sacctsync.model.state import Key, Values
from sacctsync.render.plan.entries import printable
from sacctsync.render.plan.hand_edits import shown_time
from sacctsync.render.show import Shown, shown


@dataclass(frozen=True)
class Made:
    key: Key
    accounts: tuple[str, ...]  # its own, and those above it
    is_added: bool  # otherwise only its values are coordinators'
    values: Values
    edits: tuple[HandEdit, ...] = ()


def with_made(of_files: Shown, found: Sequence[Made], account: str | None, user: str | None) -> Shown:
    """Each goes under the nearest account that is shown, and under * if its cluster has no part of its own."""
    document, lines = of_files
    for cluster, part in document.items():
        here = [made for made in found if cluster == _heading(made.key.cluster, document)]
        if user:
            here = [made for made in here if made.key.user == user.lower()]
        elif account:
            here = [made for made in here if account in made.accounts]
        for made in here:
            holder: dict[str, Any] = part if user else next((part[name] for name in made.accounts if name in part), {})
            holder.setdefault("by_coordinators", []).append(_document(made))
        if here:
            lines[cluster] += ["", "  Left to coordinators:", *(line for made in here for line in _lines(made))]
    return document, lines


def _heading(cluster: str, headings: Iterable[str]) -> str:
    return cluster if cluster in headings else "*"


def _document(made: Made) -> dict[str, Any]:
    names = {name: value or None for name, value in made.key._asdict().items()}
    edits = [{"who": edit.who, "time": edit.time, "deed": edit.deed, "fields": edit.fields} for edit in made.edits]
    return names | {"added": made.is_added, "fields": made.values, "edits": edits}


def _lines(made: Made) -> list[str]:
    def by(edits: Iterable[HandEdit]) -> str:
        words = "; ".join(f"{edit.deed} by {edit.who} at {shown_time(edit.time)}" for edit in edits)
        return words and f"  {style(f'# {printable(words)}', dim=True)}"

    addition = {edit for edit in made.edits if not edit.fields}
    lines = [f"    {printable(str(made.key))} on {made.key.cluster}{by(addition)}"]
    for name, value in made.values.items():
        lines.append(f"        {name} = {shown(name, value)}{by(edit for edit in made.edits if name in edit.fields)}")
    return lines
