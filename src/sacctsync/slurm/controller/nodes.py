"""Reads `scontrol show node`. Its many-line form is used, where each free text has a line to itself."""

import re
from dataclasses import replace

from sacctsync.model import kinds
from sacctsync.model.controller import Drained, Node
from sacctsync.slurm.controller.drained_tres import parse_drained_tres

_FREE_TEXT = re.compile(r"^ +(?:OS|Reason|Comment|Extra)=.*(?:\n {4,}.*)*", re.MULTILINE)
_REASON = re.compile(r"^ +Reason=(.*)", re.MULTILINE)
_DRAINED = re.compile(r"(?<!\S)DrainedTRES=(.*\)|\S*)")
_PAIR = re.compile(r"(?<!\S)(NodeName|State|CfgTRES|Gres|MaxDrainedTres)=(\S*)")
_GRES_TYPE = re.compile(r"(?:^|,)([^:,()]+):(?!no_consume)([^:,()]+):")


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
        drained = None
        try:
            tres.update(kinds.Tres().read(pairs.get("CfgTRES", "")))  # type: ignore[arg-type]
        except ValueError as error:
            unreadable.append(f"cannot read CfgTRES of node {name}: {error}")
        try:
            drained = _typed(parse_drained_tres(entries[1] if entries else ""), pairs.get("Gres", ""))
        except ValueError as error:
            unreadable.append(f"cannot read DrainedTRES of node {name}: {error}")
        state = tuple(pairs["State"].lower().split("+"))
        nodes.append(Node(name, state, reason[1] if reason else "", tres, drained, pairs.get("MaxDrainedTres", "")))
    return tuple(nodes), tuple(unreadable)


def _typed(drained: tuple[Drained, ...], gres: str) -> tuple[Drained, ...]:
    """Slurm prints drained devices without their type, which is plain where the node has only one."""
    types: dict[str, set[str]] = {}
    for name, kind in _GRES_TYPE.findall(gres.lower()):
        types.setdefault(f"gres/{name}", set()).add(kind)
    only = {name: f"{name}:{min(found)}" for name, found in types.items() if len(found) == 1}
    return tuple(replace(entry, tres=only.get(entry.tres, entry.tres)) for entry in drained)
