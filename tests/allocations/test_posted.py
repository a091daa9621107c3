"""What a mark and the controller's count tell someone who has no files."""

from datetime import UTC, datetime

import pytest

from sacctsync.allocations.posted import binding_rows, posted_balances
from sacctsync.model.controller import Controller, Enforced
from sacctsync.model.live import Live
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
LAB = Key("alpha", "lab")
MARK = "sacctsync allocation since=2026-01-01t00:00:00z total=cpu=6000"
STOP = "sacctsync used up grpjobs=none"
LIMIT = {"grptresmins": {"cpu": 5000}}


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ({**LIMIT, "comment": MARK}, ("cpu", 3800, NOW, False)),
        ({**LIMIT, "comment": f"{MARK} left=cpu=70 at=2026-02-01t12:00:00z"}, ("cpu", 70, NOW.replace(month=2), False)),
        ({**LIMIT, "comment": f"{MARK} limit=none"}, ("cpu", None, None, False)),
        ({"grpjobs": 0, "comment": f"{STOP} comment={MARK}"}, ("cpu", 0, NOW, True)),
        ({"grpjobs": 0, "comment": STOP}, ("", 0, NOW, True)),
    ],
    ids=["steered", "pooled", "another's limit", "used up under 0.2.0", "outside its dates"],
)
def test_what_is_left(row, told):
    state = State({Key("alpha", "root"): {}, LAB: {"parent": "root", **row}, Key("alpha", "lab", "alice"): {}})
    controller = Controller({LAB: Enforced({}, {"grptresmins": {"cpu": 1200}})})
    live = Live(NOW, Release((26, 5, 5), (26, 5, 5)), ("alpha",), ("alpha",), frozenset(), state, {"alpha": controller})
    [found] = posted_balances(live, binding_rows(live, "alice"))
    assert (found.tres, found.figure.left, found.figure.time, found.stops) == told
