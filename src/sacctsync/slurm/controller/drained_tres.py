"""Reads a node's DrainedTRES (Slurm 26.11), which its source and its manual spell differently:

gpu(IDX:0,2-3)(ecc),bandwidth:lustre:2(link),mem:4096(dimm)
gres/gpu(IDX:3)(ecc),gres/bandwidth(CNT:2)(link),mem(CNT:4096)(dimm)
"""

import re
from collections.abc import Iterator

from sacctsync.model.controller import Drained
from sacctsync.model.sizes import parse_size

_HEAD = r"([\w/.+-]+(?::[\w.+-]+)?)(?:\(IDX:([\d,-]+)\)(?:\(UUID:[^()]*\))?|\(CNT:(\d\w*)\)|:(\d\w*))"
_ENTRY = re.compile(rf"{_HEAD}(?:\((.*)\))?", re.ASCII | re.DOTALL)
_NEXT_ENTRY = re.compile(rf"(?<=\)),(?={_HEAD}\()", re.ASCII)


def parse_drained_tres(text: str) -> tuple[Drained, ...]:
    return tuple(map(_entry, _entries(text))) if text else ()


def _entries(text: str) -> Iterator[str]:
    """Reasons are not quoted. Where their parentheses pair up, what looks like an entry inside one is not taken."""
    paired = _is_paired(text)
    start = 0
    for comma in _NEXT_ENTRY.finditer(text):
        if not paired or _is_paired(text[start : comma.start()]):
            yield text[start : comma.start()]
            start = comma.end()
    yield text[start:]


def _is_paired(text: str) -> bool:
    return text.count("(") == text.count(")")


def _entry(text: str) -> Drained:
    match = _ENTRY.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a drained TRES")
    name, indexes, count, bare_count, reason = match.groups("")
    name = name.lower()
    tres = name if name in {"cpu", "mem"} or name.startswith("gres/") else f"gres/{name}"
    return Drained(tres, sum(map(_length, indexes.split(","))) if indexes else parse_size(count or bare_count), reason)


def _length(indexes: str) -> int:
    first, dash, last = indexes.partition("-")
    length = int(last if dash else first) - int(first) + 1
    if length < 1:
        raise ValueError(f"{indexes!r} is not a range")
    return length
