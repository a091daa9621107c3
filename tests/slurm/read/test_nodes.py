"""The readers of nodes and DrainedTRES, on COMPOSED text: Slurm 26.11 has not been run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.model.controller import Drained
from sacctsync.slurm.read.scontrol.nodes import parse_drained_tres, parse_nodes
from tests.slurm.read import composed

WORDS = st.sampled_from(["ecc", " ", ",", "fan 2", "gres/gpu:not_found", "State=DOWN", "mem:4"])
# Parentheses pair up, and what they hold may look like an entry.
REASONS = st.recursive(
    WORDS,
    lambda inner: st.lists(inner, max_size=3).map("".join) | inner.map("(a),cpu(IDX:1)({})".format),
    max_leaves=5,
)
RANGES = st.lists(st.tuples(st.integers(0, 99), st.integers(1, 9)), min_size=1, max_size=3)
ENTRIES = st.tuples(st.sampled_from(["gres/gpu", "cpu"]), RANGES, REASONS) | st.tuples(
    st.sampled_from(["mem", "gres/bandwidth", "gres/bandwidth:lustre"]), st.integers(1, 2**40), REASONS
)


def written(entry, grammar):
    tres, amount, reason = entry
    name = tres.removeprefix("gres/") if grammar == "source" else tres
    if isinstance(amount, int):
        return f"{name}:{amount}({reason})" if grammar == "source" else f"{name}(CNT:{amount})({reason})"
    indexes = ",".join(f"{first}-{first + length - 1}" if length > 1 else str(first) for first, length in amount)
    return f"{name}(IDX:{indexes})({reason})"


@given(st.lists(ENTRIES, max_size=4), st.sampled_from(["source", "manual"]))
def test_both_grammars_are_read(entries, grammar):
    text = ",".join(written(entry, grammar) for entry in entries)
    expected = tuple(
        Drained(tres, amount if isinstance(amount, int) else sum(length for _, length in amount), reason)
        for tres, amount, reason in entries
    )
    (node,), unreadable = parse_nodes(composed.node("n1", "IDLE+DEGRADED", text, "cpu:4", gres="gpu:4"))
    assert (node.drained, node.state, node.max_drained, unreadable) == (expected, ("idle", "degraded"), "cpu:4", ())


def test_a_lone_parenthesis_in_a_reason_swallows_no_entry():
    assert parse_drained_tres("gpu(IDX:0)(fan :-(),mem:4096(dimm)") == (
        Drained("gres/gpu", 1, "fan :-("),
        Drained("mem", 4096, "dimm"),
    )


@given(st.lists(st.sampled_from(["gpu", "(IDX:", "(CNT:", "3", "-", ",", ")", "(", ":", "x", " "])).map("".join))
def test_any_drained_tres_is_read_or_noted(text):
    (node,), unreadable = parse_nodes(composed.node("n1", drained=text))
    assert (node.drained is None) == bool(unreadable)


@pytest.mark.parametrize("text", ["gpu(IDX:3-1)(x)", "gpu(IDX:)(x)", "gpu(SLOT:1)(x)", "mem:4X(x)"])
def test_what_is_unreadable_is_not_taken_for_nothing_drained(text):
    (node,), unreadable = parse_nodes(composed.node("n1", drained=text))
    assert node.drained is None
    assert unreadable[0].startswith("cannot read DrainedTRES of node n1")


@pytest.mark.parametrize(
    ("gres", "tres"),
    [
        ("gpu:a100:4(S:0,1),nic:2", "gres/gpu:a100"),
        ("gpu:a100:2(S:0),gpu:v100:2(S:1)", "gres/gpu"),
        ("gpu:no_consume:4", "gres/gpu"),
        ("gpu:4(S:0-1)", "gres/gpu"),
        ("(null)", "gres/gpu"),
    ],
)
def test_a_drained_device_has_a_type_only_where_the_node_has_one(gres, tres):
    (node,), _ = parse_nodes(composed.node("n1", drained="gpu(IDX:0)(ecc)", gres=gres))
    assert node.drained == (Drained(tres, 1, "ecc"),)


def test_a_reason_is_not_read_as_fields():
    reason = "State=IDLE DrainedTRES=mem:1(x) MaxDrainedTres=cpu:1"
    (node,), _ = parse_nodes(composed.node("n1", "DOWN+DRAIN", reason=reason))
    assert (node.state, node.drained, node.max_drained, node.reason) == (("down", "drain"), (), "", reason)


def test_a_cluster_without_nodes():
    assert parse_nodes("No nodes in the system\n") == ((), ())
