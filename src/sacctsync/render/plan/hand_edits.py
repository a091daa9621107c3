"""Words for the hand edits that changes undo."""

from collections.abc import Sequence

from sacctsync.model.change import Change, HandEdit
from sacctsync.model.names import counted

_EDITS_SHOWN = 4
_NAMES_SHOWN = 5


def shown_time(iso: str) -> str:
    return f"{iso[:19].replace('T', ' ')} UTC"


def shown_author(who: str, unless: str) -> str:
    return f"{who} (or by {unless})" if unless else who


def undone(changes: Sequence[Change], *, unfolded: bool = False) -> list[str]:
    """For changes that share an entry, such as "maxjobs set by carol at 2026-01-05 09:00:00 UTC"."""
    alike: dict[HandEdit, list[tuple[str, Change]]] = {}
    for change in changes:
        for edit in change.hand_edits:
            same = edit._replace(time=edit.time if unfolded else "", number=0)
            alike.setdefault(same, []).append((edit.time, change))
    lines = []
    for edit, found in alike.items():
        times = sorted({time for time, _ in found})
        deed = " ".join(filter(None, [", ".join(edit.fields), edit.deed]))
        line = (
            f"{deed} by {shown_author(edit.who, edit.unless)}{', last' * (len(times) > 1)} at {shown_time(times[-1])}"
        )
        if len(names := list(dict.fromkeys(_name(change, changes) for _, change in found))) < len(changes):
            most = len(names) if unfolded else _NAMES_SHOWN
            line += f", for {', '.join(names[:most])}" + f" and {len(names) - most:,} more" * (len(names) > most)
        lines.append(line)
    if unfolded or len(lines) <= _EDITS_SHOWN:
        return lines
    return [*lines[:_EDITS_SHOWN], f"{counted(len(lines) - _EDITS_SHOWN, 'more hand edit')}"]


def _name(change: Change, among: Sequence[Change]) -> str:
    names = change.names
    in_one_account = among[0].names.account == among[-1].names.account
    return names.user if names.user and in_one_account else " in ".join(filter(None, [names.user, names.account]))
