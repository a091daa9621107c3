"""The texts below are stored in sites' databases, so they must keep their meaning."""

from datetime import UTC, datetime
from itertools import permutations

import pytest

from sacctsync.model import marks
from sacctsync.model.marks import Purpose

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
OWN = {"grpsubmitjobs": 7, "parent": "old lab", "comment": "ask x=y"}
# What each mark sets, its time, and its text on OWN.
MARKS = {
    Purpose.BLOCK: ({"grpsubmitjobs": 0}, NOON, "sacctsync blocked since=2026-03-01t12:00:00z grpsubmitjobs=7"),
    Purpose.DETOUR: ({"maxjobs": 1, "parent": "root"}, None, "sacctsync detour maxjobs= parent=old%20lab"),
    Purpose.NEWCOMER: ({}, None, "sacctsync added during a hold"),
    Purpose.CLOSED: (
        {"grptres": {"cpu": 4, "node": 0}},
        NOON,
        "sacctsync closed since=2026-03-01t12:00:00z grptres=none",
    ),
    Purpose.SUSPENDED: ({"grpjobs": 0}, NOON, "sacctsync suspended since=2026-03-01t12:00:00z grpjobs=none"),
    Purpose.GENERATED: ({}, None, "sacctsync generated"),
    Purpose.ORPHANED: ({}, NOON, "sacctsync orphaned since=2026-03-01t12:00:00z"),
    Purpose.ALLOCATION: ({}, NOON, "sacctsync allocation since=2026-03-01t12:00:00z"),
    Purpose.USED_UP: ({"grpjobs": 0}, None, "sacctsync used up grpjobs=none"),
    Purpose.STAND_IN: ({}, None, "sacctsync stand-in"),
}


def marked(values, *purposes):
    for purpose in purposes:
        values = marks.add(values, purpose, *MARKS[purpose][:2])
    return values


@pytest.mark.parametrize("purpose", Purpose)
def test_a_mark_stands_before_the_persons_comment(purpose):
    sets, since, text = MARKS[purpose]
    values = marked(OWN, purpose)
    assert values == {**OWN, **sets, "comment": f"{text} comment=ask x=y"}
    assert (marks.purposes(values), marks.find(values, purpose).since) == ({purpose}, since)
    assert marks.without(values, purpose) == OWN


@pytest.mark.parametrize("order", list(permutations(Purpose, 2)), ids=str)
def test_each_of_two_marks_goes_by_itself(order):
    both = marked(OWN, *order)
    assert [marks.without(both, purpose) for purpose in order] == [marked(OWN, other) for other in reversed(order)]


def test_an_allocations_mark_holds_its_total():
    total = {"cpu": 600, "gres/gpu:a100": 0, "mem": 2048}
    values = marks.add({}, Purpose.ALLOCATION, since=NOON, total=total)
    assert values["comment"] == f"{MARKS[Purpose.ALLOCATION][2]} total=cpu=600,gres/gpu:a100=0,mem=2G"
    assert marks.find(values, Purpose.ALLOCATION).total == total


def test_a_newer_mark_takes_over_the_value_that_an_older_one_kept():
    both = marks.add(marked(OWN, Purpose.BLOCK), Purpose.DETOUR, {"grpsubmitjobs": 1})
    assert marks.without(both, Purpose.BLOCK) == marks.add(OWN, Purpose.DETOUR, {"grpsubmitjobs": 1})


@pytest.mark.parametrize(
    "comment",
    ["sacctsync", "sacctsync blocked", "sacctsync blocked since=x", "sacctsync detour no=1", "a sacctsync detour"],
)
def test_what_only_looks_like_a_mark_is_the_persons_own(comment):
    assert marks.parse(comment) == ((), comment)
