"""When the daemon expects running jobs to have used the rest of an allocation."""

from dataclasses import replace
from math import inf

import pytest

from sacctsync.daemon.countdown import Countdown
from sacctsync.model.controller import Controller, Job
from sacctsync.model.job_usage import JobUsage
from sacctsync.model.state import Key, State
from tests.review.states import EMPTY

READ_AT = 1000
TREE = {Key("alpha", name): {"parent": parent} for name, parent in {"lab": "root", "sub": "lab", "x": "root"}.items()}
QOS = {"dear": {"usagefactor": 2}, "free": {"usagefactor": 0}}


def running(cpus, minutes, account="lab", qos="normal", state="running"):
    return Job("1", account, "alice", qos=qos, tres={"cpu": cpus}, state=state, seconds_left=minutes and minutes * 60)


def with_an_hour_left(*jobs):
    live = replace(
        EMPTY,
        state=State(TREE, qos=QOS),
        controllers={"alpha": Controller(jobs=jobs)},
        job_usage={"alpha": JobUsage([0, READ_AT])},
    )
    return Countdown(live, "alpha", {("lab", "cpu"): 60})


@pytest.mark.parametrize(
    ("jobs", "minutes"),
    [
        ([], inf),
        ([running(2, None)], 30),
        ([running(2, 29)], inf),
        ([running(4, 10), running(1, 600)], 20),
        ([running(1, 600, account="sub", qos="dear")], 30),
        ([running(8, 600, qos="free"), running(8, 600, account="x"), running(8, 600, state="suspended")], inf),
    ],
)
def test_each_job_counts_at_its_price_until_its_time_limit(jobs, minutes):
    assert with_an_hour_left(*jobs).runs_out == pytest.approx(READ_AT + minutes * 60)


def test_jobs_that_come_and_go_between_runs_add_up():
    countdown = with_an_hour_left()
    countdown.see([running(100, 1)], READ_AT + 30)
    countdown.see([], READ_AT + 60)
    assert countdown.runs_out == inf
    countdown.see([running(1, 600)], READ_AT + 90)
    assert countdown.runs_out == pytest.approx(READ_AT + 90 + 9.5 * 60)
