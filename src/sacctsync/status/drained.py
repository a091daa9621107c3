"""Nodes and parts of nodes that are out of service, their limits, and the capacity that is left."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sacctsync.model.controller import Node
from sacctsync.model.fields import LIMITS
from sacctsync.model.names import some
from sacctsync.model.release import Release, format_version
from sacctsync.model.state import State, Values
from sacctsync.model.units import format_amount, parse_size
from sacctsync.quirks.table import Quirk
from sacctsync.status.findings import Finding, about
from sacctsync.status.report import Capacity

_DRAINED = frozenset({"drain", "fail"})
_OUT = _DRAINED | {"down", "invalid_reg"}
_STAMP = re.compile(r" \[[^\[\]]*@[^\[\]]*\]$")  # who drained it, and when
_HELD_AT_ONCE = [name for name, limit in LIMITS.items() if limit.counts == "tres"]
_LARGEST = 2**64 - 3  # the next two numbers mean "not set" and "infinite"


def is_out(node: Node) -> bool:
    return not _OUT.isdisjoint(node.state)


def drained_amounts(node: Node) -> Counter[str]:
    """A typed GRES also counts as its untyped one."""
    amounts: Counter[str] = Counter()
    for entry in node.drained or ():
        for tres in {entry.tres, entry.tres.partition(":")[0]}:
            amounts[tres] += entry.count
    return amounts


def capacity(nodes: Iterable[Node]) -> tuple[Capacity, ...]:
    total: Counter[str] = Counter()
    left: Counter[str] = Counter()
    unknown: set[str] = set()
    for node in nodes:
        if "future" in node.state:
            continue
        # Billing is a price, not a resource.
        amounts = {tres: amount for tres, amount in node.tres.items() if tres != "billing"}
        total.update(amounts, node=1)
        if not is_out(node):
            drained = drained_amounts(node)
            left.update({tres: max(0, amount - drained[tres]) for tres, amount in amounts.items()}, node=1)
            # A drained device of unknown type may be of any of the node's types.
            untyped = {entry.tres for entry in node.drained or ()}
            unknown |= {t for t in amounts if node.drained is None or (":" in t and t.partition(":")[0] in untyped)}
    return tuple(Capacity(tres, total[tres], None if tres in unknown else left[tres]) for tres in sorted(total))


def capacity_findings(cluster: str, state: State, capacities: Iterable[Capacity]) -> Iterator[Finding]:
    """Limits that the whole cluster could meet, and what is left of it cannot."""
    short = {c.tres: (c.in_service, c.total) for c in capacities if c.in_service is not None and c.in_service < c.total}
    if not short:
        return

    def unmet(values: Values) -> Iterator[tuple[str, str]]:
        limits = [(name, tres, n) for name in _HELD_AT_ONCE if name in values for tres, n in values[name].items()]
        if "maxnodes" in values:
            limits.append(("maxnodes", "node", values["maxnodes"]))
        for name, tres, limit in limits:
            left, total = short.get(tres, (0, 0))
            if left < limit <= total:
                wanted, have, of = (format_amount(tres, amount) for amount in (limit, left, total))
                yield tres, f"{name} has {tres}={wanted}, but only {have} of {of} are in service"

    for key, values in state.associations.items():
        if values and key.cluster == cluster:
            yield from (about(key, "limit-over-capacity", text, tres) for tres, text in unmet(values))
    for name, values in state.qos.items():
        for tres, text in unmet(values):
            yield Finding("limit-over-capacity", f"QOS {name}: {text}", cluster, qos=name, tres=tres)


def node_findings(cluster: str, nodes: Sequence[Node], release: Release, setting: str | None) -> Iterator[Finding]:
    """Nodes with the same problem share one finding."""
    supported = Quirk.DRAINED_TRES.applies(release) or any(node.max_drained or node.drained for node in nodes)
    alike: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for node in nodes:
        for fact in _facts(node, setting if supported else None):
            alike[fact].append(node.name)
    for (code, tres, text), names in alike.items():
        yield Finding(code, f"{some('node', names)}: {text}", cluster, tres=tres, nodes=tuple(names))
    for entry, cause in parse_max_drained(setting or "").ignored.items():
        text = f"the setting max_drained_tres has {entry!r}, which Slurm would ignore: {cause}"
        yield Finding("max-drained-ignored", text, cluster)
    if setting and not supported:
        version = format_version(release.slurmdbd[:2])
        text = f"max_drained_tres is set, but Slurm {version} has no MaxDrainedTres: it needs 26.11"
        yield Finding("max-drained-unsupported", text, cluster)


def _facts(node: Node, setting: str | None) -> Iterator[tuple[str, str, str]]:
    """The code, TRES and message of each finding about one node."""
    if not _DRAINED.isdisjoint(node.state):
        yield "node-drained", "", f"drained: {_STAMP.sub('', node.reason) or 'no reason is given'}"
    for entry in node.drained or ():
        amount = format_amount(entry.tres, entry.count)
        yield "tres-drained", entry.tres, f"{entry.tres}={amount} is drained: {entry.reason or 'no reason is given'}"
    limits, ignored = parse_max_drained(node.max_drained)
    for text, cause in ignored.items():
        yield "max-drained-ignored", "", f"Slurm ignores {text!r} in MaxDrainedTres: {cause}"
    for tres, count in drained_amounts(node).items():
        if tres in limits and count > limits[tres]:
            yield "drained-over-limit", tres, f"{count} of {tres} drained, over MaxDrainedTres of {limits[tres]}"
        elif count and count == limits.get(tres):
            yield "drained-at-limit", tres, f"{count} of {tres} drained, at MaxDrainedTres: one more drains the node"
    if setting:
        # A limit on GPUs asks nothing of a node that has none.
        present = {"cpu", "mem", *node.gres, *node.tres, *limits}
        wanted = {tres: limit for tres, limit in parse_max_drained(setting).limits.items() if tres in present}
        if wanted != limits:
            text = f"MaxDrainedTres is {node.max_drained or 'not set'} in slurm.conf, but max_drained_tres is {setting}"
            yield "max-drained-differs", "", text


class MaxDrained(NamedTuple):
    limits: dict[str, int]
    ignored: dict[str, str]  # each entry that sets no limit, with the cause


def parse_max_drained(text: str) -> MaxDrained:
    """Reads MaxDrainedTres as Slurm 26.11 does."""
    found = MaxDrained({}, {})
    seen = set()
    for entry in filter(None, map(str.strip, text.split(","))):
        name, _, count = entry.lower().rpartition(":")
        try:
            if name and name in seen:
                raise ValueError(f"an earlier entry names {name}")
            seen.add(name)
            found.limits[name] = _limit(name, count)
        except ValueError as error:
            found.ignored[entry] = str(error)
    return found


def _limit(name: str, count: str) -> int:
    if not name or not count:
        raise ValueError("an entry is NAME:COUNT")
    if count.endswith("%"):
        raise ValueError("there are no percentages")
    if name in {"cpu", "mem"}:
        if not (count.isascii() and count.isdigit()):
            raise ValueError(f"{name} takes a plain number of {'MiB' if name == 'mem' else 'threads'}")
    elif not name.startswith("gres/") or name == "gres/":
        raise ValueError("the names are cpu, mem and gres/NAME")
    try:
        limit = parse_size(count)
    except ValueError:
        raise ValueError(f"{count!r} is not a count") from None
    if limit > _LARGEST:
        raise ValueError("the count is too large")
    return limit
