"""Changes on one line each, for a log or a chat."""

from collections.abc import Iterable

from sacctsync.model.plan import Change
from sacctsync.render.entries import entries


def change_lines(changes: Iterable[Change]) -> list[str]:
    lines = []
    for entry in entries(changes):
        details = filter(None, (entry.names, *(f"{name} {value}" for name, value in entry.fields)))
        where = f" on {entry.cluster}" if entry.cluster else ""
        lines.append(f"{entry.sign} {entry.title}{where}: {'; '.join(details)}".removesuffix(": "))
    return lines


def first(lines: list[str], most: int, width: int) -> list[str]:
    shown = [line if len(line) <= width else f"{line[: width - 1]}…" for line in lines[:most]]
    return [*shown, f"and {len(lines) - most:,} more"] if len(lines) > most else shown
