"""Sizes of burst buffers and counts of GRES. Unlike in a limit, KB is 1000 here; K and KiB are 1024."""

import re

_SIZE = re.compile(r"([0-9]{1,20})(?:([kmgtp])(ib|b)?)?", re.ASCII | re.IGNORECASE)
_PREFIXES = "KMGTP"


def parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a size")
    digits, prefix, ending = match.groups("")
    base = 1000 if ending.lower() == "b" else 1024
    size: int = int(digits) * base ** (_PREFIXES.index(prefix.upper()) + 1 if prefix else 0)
    return size


def format_size(size: int) -> str:
    """Bytes for a person to read, to one decimal."""
    power = max((power for power in range(1, 6) if size >= 1024**power), default=0)
    return f"{size / 1024**power:.1f}".removesuffix(".0") + (f" {_PREFIXES[power - 1]}iB" if power else " B")
