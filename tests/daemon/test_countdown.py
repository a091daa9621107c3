"""When the daemon expects running jobs to have used the rest of an allocation."""

from dataclasses import replace
from datetime import UTC, datetime
from math import inf

import pytest

from sacctsync.allocations.balance import Books
from sacctsync.daemon.countdown import Countdown, Rest, countdowns
from sacctsync.model.controller import Controller, Job
from sacctsync.model.job_usage import JobUsage
from sacctsync.model.state import Key, State
from sacctsync.run.inputs import Inputs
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
    return Countdown(live, "alpha", {("lab", "", "cpu"): Rest(60)}, Books(None, live))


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


def test_the_clusters_of_a_pool_spend_its_money_together(files):
    files.settings(timezone="UTC", currency="EUR", prices={"external": [{"from": "1970-01-01", "cpu": "0.50"}]})
    files.accounts({"lab": {"prices": "external", "allocation": {"money": 10, "from": "1970-01-02", "pooled": True}}})
    jobs = {"alpha": running(1, 6000), "beta": running(2, 6000, qos="dear")}
    now = datetime(1970, 1, 3, tzinfo=UTC)
    live = replace(
        EMPTY,
        time=now,
        clusters=tuple(jobs),
        state=State({Key(cluster, "lab"): {"parent": "root"} for cluster in jobs}, qos=QOS),
        controllers={cluster: Controller(jobs=(job,)) for cluster, job in jobs.items()},
        job_usage=dict.fromkeys(jobs, JobUsage([0, now.timestamp()])),
    )
    found = countdowns(Inputs(config=files.folder / "sacctsync.yaml").site(), live)
    assert [countdown.runs_out - now.timestamp() for countdown in found] == pytest.approx([4 * 3600] * 2)
