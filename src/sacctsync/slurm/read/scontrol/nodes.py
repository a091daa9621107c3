"""Reads `scontrol show node`. Its many-line form is used, where each free text has a line to itself."""

import re
from collections.abc import Iterator
from dataclasses import replace

from sacctsync.model import kinds
from sacctsync.model.controller import Drained, Node
from sacctsync.model.units import parse_size

_FREE_TEXT = re.compile(r"^ +(?:OS|Reason|Comment|Extra)=.*(?:\n {4,}.*)*", re.MULTILINE)
_REASON = re.compile(r"^ +Reason=(.*)", re.MULTILINE)
_DRAINED = re.compile(r"(?<!\S)DrainedTRES=(.*\)|\S*)")
_PAIR = re.compile(r"(?<!\S)(NodeName|State|CfgTRES|Gres|MaxDrainedTres)=(\S*)")
_GRES = re.compile(r"(?:^|,)([a-z_][^:,()]*)(?::(?!no_consume)([^:,()]+)(?=:))?")


def parse_nodes(text: str) -> tuple[tuple[Node, ...], tuple[str, ...]]:
    """The nodes, and what could not be read."""
    nodes, unreadable = [], []
    for record in re.split(r"^(?=NodeName=)", text, flags=re.MULTILINE)[1:]:
        plain = _FREE_TEXT.sub("", record)
        pairs = dict(reversed(_PAIR.findall(_DRAINED.sub("", plain))))
        name = pairs["NodeName"]
        if "State" not in pairs:
            unreadable.append(f"cannot read the state of node {name}")
            continue
        reason, entries = _REASON.search(record), _DRAINED.search(plain)
        tres: dict[str, int] = {}
        gres = _gres_names(pairs.get("Gres", ""))
        drained = None
        try:
            tres.update(kinds.Tres().read(pairs.get("CfgTRES", "")))  # type: ignore[arg-type]
        except ValueError as error:
            unreadable.append(f"cannot read CfgTRES of node {name}: {error}")
        try:
            drained = _typed(parse_drained_tres(entries[1] if entries else ""), gres)
        except ValueError as error:
            unreadable.append(f"cannot read DrainedTRES of node {name}: {error}")
        state = tuple(pairs["State"].lower().split("+"))
        limits = pairs.get("MaxDrainedTres", "")
        nodes.append(Node(name, state, reason[1] if reason else "", tres, drained, limits, gres))
    return tuple(nodes), tuple(unreadable)


def _gres_names(text: str) -> tuple[str, ...]:
    """From a list such as gpu:a100:2(S:0,1),nic:1."""
    found = _GRES.findall(text.lower())
    return tuple(sorted({f"gres/{name}:{kind}".rstrip(":") for name, typed in found for kind in ("", typed)}))


def _typed(drained: tuple[Drained, ...], gres: tuple[str, ...]) -> tuple[Drained, ...]:
    """Slurm prints drained devices without their type, which is plain where the node has only one."""

    def typed(tres: str) -> str:
        types = [name for name in gres if name.startswith(f"{tres}:")]
        return types[0] if len(types) == 1 else tres

    return tuple(replace(entry, tres=typed(entry.tres)) for entry in drained)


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
