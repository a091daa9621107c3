"""What makes the cells of an account unusable, though each would pass as a value in a file."""

import re
from collections.abc import Iterator, Sequence

from sacctsync.config.generating.filling import Use
from sacctsync.config.generating.generator import Generator
from sacctsync.config.generating.sources import Item
from sacctsync.errors import Problem

# Half the world's spreadsheets write 144000 so.
_THOUSANDS_OR_DECIMALS = re.compile(r"(?<![\d.])([1-9]\d{0,2})\.(\d{3})(?![\d.])")
_FAILED_FORMULA = re.compile(r"#N/A|#[A-Z/0]+[!?]")


def cell_problems(name: str, generator: Generator, items: Sequence[Item]) -> Iterator[Problem]:
    first, *others = items
    for item in items:
        if item.fault:
            yield item.fault
    for use in generator.delicate_uses:
        cell, key = first.row[use.placeholder], use.key
        if key == "users_file" and ("/" in cell.text or ".." in cell.text):
            yield Problem(cell.place or use.place, f"users_file: {cell.text!r} would lead to another folder")
        if key == "closed" and cell.place and _FAILED_FORMULA.fullmatch(cell.text):
            yield Problem(cell.place, f"closed: {cell.text!r} is a spreadsheet's error, and no reason")
        if cell.place and (number := _THOUSANDS_OR_DECIMALS.search(cell.text)) and use.is_amount:
            whole, decimal = number[1] + number[2], f"{float(number[0]):g}"
            cure = "write it without a thousands separator, or with another number of decimals"
            yield Problem(cell.place, f"{key}: {number[0]!r} can mean {whole} or {decimal}; {cure}")
    for other in others:
        yield from differences(name, generator.uses, first, other)


def differences(name: str, uses: Sequence[Use], first: Item, other: Item) -> Iterator[Problem]:
    """Between two items that give one account, and may differ only in their members."""
    for use in uses:
        cell, differing = first.row[use.placeholder], other.row[use.placeholder]
        if use.key and not use.names_members and differing.text.lower() != cell.text.lower():
            values = f"{use.placeholder} is {differing.text!r} in {other.label}, but {cell.text!r} in {first.label}"
            yield Problem(differing.place or use.place, f"{name} is given twice, and {values}")
