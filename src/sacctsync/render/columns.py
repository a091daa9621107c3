"""Lines up the cells of a table. tabulate and prettytable take ten times as long, which a large `show` would feel."""

from collections.abc import Sequence

from click import unstyle


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """`sides` has a < or a > for each column, to align it left or right. Colour codes take no width."""
    columns = []
    for side, cells in zip(sides, zip(*rows, strict=True), strict=True):
        lengths = [len(unstyle(cell) if "\x1b" in cell else cell) for cell in cells]
        width, pad = max(lengths), str.rjust if side == ">" else str.ljust
        columns.append([pad(cell, width + len(cell) - length) for cell, length in zip(cells, lengths, strict=True)])
    return ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
