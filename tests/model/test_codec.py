"""The texts below are stored in sites' databases, so they must keep their meaning."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.model.codec import IN_COMMENT, IN_DESCRIPTION, detour_comments
from sacctsync.model.overlays import Kind, Layered, Overlay, Posting, Slot

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
SINCE = "since=2026-03-01t12:00:00z"
OWN = {"grpsubmitjobs": 7, "grptres": {"cpu": 4}, "parent": "old lab", "comment": "ask x=y"}
CPU_MINUTES = Slot("grptresmins", "cpu")
# An overlay of each kind, and its mark on OWN.
MARKS = {
    Kind.STAND_IN: (Overlay(), "sacctsync stand-in"),
    Kind.GENERATED: (Overlay(), "sacctsync generated"),
    Kind.DELEGATED: (Overlay(), "sacctsync delegated"),
    Kind.DECLARED: (Overlay(), "sacctsync declared"),
    Kind.LEAVING: (Overlay(), "sacctsync leaving"),
    Kind.ORPHANED: (Overlay(since=NOON), f"sacctsync orphaned {SINCE}"),
    Kind.TEMPORARY: (
        Overlay({Slot("grptres", "cpu"): 64, Slot("grptres", "gres/gpu:a100"): 2, Slot("comment"): "boost"}),
        "sacctsync temporary grptres:cpu=4 grptres:gres/gpu:a100= note=ask%20x=y",
    ),
    Kind.FREE: (Overlay({Slot("grptresrunmins", "cpu"): 9}), "sacctsync free grptresrunmins:cpu="),
    Kind.DEAR: (Overlay({Slot("maxtresmins", "cpu"): 20}), "sacctsync dear maxtresmins:cpu="),
    Kind.REDUCED: (Overlay({Slot("qos"): ("+low",), Slot("defaultqos"): "low"}), "sacctsync reduced qos= defaultqos="),
    Kind.BLOCKED: (Overlay({Slot("grpsubmitjobs"): 0}, NOON), f"sacctsync blocked {SINCE} grpsubmitjobs=7"),
    Kind.CLOSED: (Overlay({Slot("grptres", "node"): 0}, NOON), f"sacctsync closed {SINCE} grptres=cpu=4"),
    Kind.SUSPENDED: (Overlay({Slot("grpjobs"): 0}, NOON), f"sacctsync suspended {SINCE} grpjobs=none"),
    Kind.ALLOCATION: (Overlay({CPU_MINUTES: 700}, NOON, {"cpu": 600}), f"sacctsync allocation {SINCE} total=cpu=600"),
    Kind.USED_UP: (Overlay({Slot("grpjobs"): 0}), "sacctsync used up grpjobs=none"),
    Kind.NEWCOMER: (Overlay(), "sacctsync added during a hold"),
    Kind.DETOUR: (Overlay({Slot("maxjobs"): 1, Slot("parent"): "root"}), "sacctsync detour maxjobs= parent=old%20lab"),
}


@pytest.mark.parametrize("kind", Kind)
def test_a_mark_stands_before_the_persons_comment(kind):
    overlay, text = MARKS[kind]
    layered = Layered(OWN, {kind: overlay})
    row = IN_COMMENT.encode(layered)
    assert row == {**layered.resolved(), "comment": f"{text} comment={layered.resolved()['comment']}"}
    assert IN_COMMENT.decode(row) == layered


amounts = st.dictionaries(st.sampled_from(["cpu", "mem", "node"]), st.integers(0, 4096), min_size=1)
comments = st.from_regex(r"\A[a-z=|%]+( [a-z=]+)*\Z") | st.sampled_from([text for _, text in MARKS.values()])
own_values = st.fixed_dictionaries(
    {},
    optional={
        "grpjobs": st.integers(0, 9),
        "grpsubmitjobs": st.integers(0, 9),
        "grptres": amounts,
        "grptresmins": amounts,
        "comment": comments,
    },
)


@given(own_values, st.lists(st.sampled_from(Kind), max_size=20), st.randoms())
def test_overlays_put_on_and_taken_off_in_any_order_give_back_the_own_values(own, steps, random):
    row, present = IN_COMMENT.encode(Layered(own)), set()

    def toggle(kind):
        layered = IN_COMMENT.decode(row)
        assert (layered.own, layered.overlays.keys()) == (own, present)
        present.symmetric_difference_update({kind})
        if kind not in present:
            layered = layered.without([kind])
        # As in a run, the features ask again for the overlays that stay.
        for wanted in present:
            layered = layered.with_overlay(wanted, MARKS[wanted][0])
        return IN_COMMENT.encode(layered)

    for kind in steps:
        row = toggle(kind)
    for kind in random.sample(sorted(present), len(present)):
        row = toggle(kind)
    assert IN_COMMENT.decode(row) == Layered(own)


def test_marks_are_read_in_any_order():
    older_on_top = f"sacctsync generated comment=sacctsync closed {SINCE} grpjobs=0 comment=sacctsync used up grpjobs=3"
    layered = IN_COMMENT.decode({"grpjobs": 0, "comment": older_on_top})
    assert (layered.own, layered.overlays.keys()) == ({"grpjobs": 3}, {Kind.GENERATED, Kind.CLOSED, Kind.USED_UP})


@pytest.mark.parametrize(
    ("posting", "words"),
    [
        (Posting(until=NOON), "until=2026-03-01t12:00:00z"),
        (Posting({"cpu": None}), "left=cpu=private"),
        (
            Posting({"cpu": -5, "money": 70}, NOON, None, "eur"),
            "left=cpu=-5,money=70 currency=eur at=2026-03-01t12:00:00z",
        ),
    ],
)
def test_an_allocations_mark_tells_what_is_left(posting, words):
    layered = Layered({}, {Kind.ALLOCATION: Overlay({}, NOON, {"cpu": 600}, posting)})
    row = {"comment": f"sacctsync allocation {SINCE} total=cpu=600 {words} limit=none"}
    assert (IN_COMMENT.encode(layered), IN_COMMENT.decode(row)) == (row, layered)


def test_a_stop_owns_only_its_zeros_in_a_list_of_tres():
    row = {"grptres": {"cpu": 50, "gres/gpu": 0}, "comment": "sacctsync used up grptres=none"}
    assert IN_COMMENT.decode(row).own == {"grptres": {"cpu": 50}}


@pytest.mark.parametrize(
    ("own", "sets", "words"),
    [({}, {}, "limit=none"), ({"grptresmins": {"cpu": 9}}, {CPU_MINUTES: 700}, "grptresmins:cpu=9")],
)
def test_an_allocations_mark_says_which_limits_are_not_its_own(own, sets, words):
    layered = Layered(own, {Kind.ALLOCATION: Overlay(sets, NOON, {"cpu": 600, "mem": 2048})})
    row = IN_COMMENT.encode(layered)
    assert row["comment"] == f"sacctsync allocation {SINCE} total=cpu=600,mem=2G {words}"
    assert IN_COMMENT.decode(row) == layered


def test_a_qos_has_its_marks_in_its_description():
    layered = Layered({"priority": 5, "description": "fast"}, {Kind.TEMPORARY: Overlay({Slot("priority"): 9})})
    row = IN_DESCRIPTION.encode(layered)
    assert row == {"priority": 9, "description": "sacctsync temporary priority=5 comment=fast"}
    assert IN_DESCRIPTION.decode(row) == layered


@pytest.mark.parametrize(
    "comment",
    ["sacctsync", "sacctsync blocked", "sacctsync blocked since=x", "sacctsync detour no=1", "a sacctsync detour"],
)
def test_what_only_looks_like_a_mark_is_the_persons_own(comment):
    assert IN_COMMENT.decode({"comment": comment}) == Layered({"comment": comment})


def test_a_mark_keeps_only_what_a_command_can_carry_of_a_comment():
    own = {"parent": "old", "comment": 'pi\'s "own"\\\n'}
    assert IN_COMMENT.encode(Layered(own, {Kind.GENERATED: Overlay()}))["comment"].endswith(" comment=pi s  own")
    assert detour_comments(own, ["parent"]) == ("sacctsync detour parent=old comment=pi s  own", "pi s  own")
