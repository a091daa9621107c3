import time
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.model.controller import SlurmConf
from sacctsync.status.quotas import decay_seconds, next_reset, recovery
from sacctsync.status.report import Recovery

WEEK = 7 * 86400
NOW = datetime(2027, 3, 27, 12, tzinfo=UTC)


@pytest.fixture
def zurich(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@given(st.integers(1, 10**9), st.floats(0.5, 50), st.integers(1, 86400), st.integers(1, 60))
def test_the_wait_is_that_of_decaying_step_by_step(limit, overrun, half_life, minutes):
    used, period, waited = limit * overrun, 60 * minutes, 0
    while used >= limit:
        used *= (1 - 0.693 / half_life) ** period
        waited += period
    assert decay_seconds(limit * overrun, limit, half_life, period) == waited


@pytest.mark.parametrize(
    ("period", "today", "expected"),
    [
        ("daily", "2026-12-31", "2027-01-01"),
        ("weekly", "2027-01-02", "2027-01-03"),
        ("weekly", "2027-01-03", "2027-01-10"),
        ("monthly", "2026-12-01", "2027-01-01"),
        ("quarterly", "2027-03-31", "2027-04-01"),
        ("quarterly", "2027-10-01", "2028-01-01"),
        ("yearly", "2027-01-01", "2028-01-01"),
    ],
)
def test_the_next_reset(period, today, expected):
    assert next_reset(period, date.fromisoformat(today)) == date.fromisoformat(expected)


@pytest.mark.parametrize(
    ("limit", "half_life", "reset", "expected"),
    [
        (10000, WEEK, "none", Recovery("decay", 531 * 300)),
        (10000, WEEK, "yearly", Recovery("decay", 531 * 300)),
        (10000, WEEK, "daily", Recovery("reset", 11 * 3600 + 300, date(2027, 3, 28))),
        # Summer time begins on the way.
        (10000, 0, "monthly", Recovery("reset", (4 * 24 + 10) * 3600 + 300, date(2027, 4, 1))),
        (10000, 0, "now", Recovery("never")),
        (0, WEEK, "daily", Recovery("never")),
        (10000, None, "none", Recovery("unknown")),
    ],
)
@pytest.mark.usefixtures("zurich")
def test_the_sooner_of_decay_and_reset(limit, half_life, reset, expected):
    assert recovery(12000, limit, half_life, SlurmConf(WEEK, 300, reset), NOW) == expected
