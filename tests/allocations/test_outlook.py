"""What `usage`, `show` and the plan say beside the balance."""

import csv
import json

import pytest

from sacctsync.allocations.balance import balances
from sacctsync.allocations.letters import letters
from sacctsync.model.controller import Job

FORMATS = ["text", "csv", "json", "html"]


def quarterly(amount, **keys):
    return {"cpu": amount, "every": "quarter", **keys}


@pytest.mark.parametrize(
    ("enforce", "used_up", "is_told"),
    [(("limits",), "stop", True), (("limits", "safe"), "stop", False), (("limits",), "warn", False)],
)
def test_the_first_plan_says_if_only_the_daemon_can_stop_jobs(cluster, offline, enforce, used_up, is_told):
    cluster.enforce = enforce
    cluster.grant(**quarterly("100h", used_up=used_up))
    assert ("it takes the daemon" in offline("plan", *cluster.snapshot()).stdout) == is_told


def entry_of(cluster, offline, account="lab", *words):
    [entry] = json.loads(offline("usage", account, *cluster.snapshot(), "--format", "json", *words).stdout)["accounts"]
    return entry


def family(cluster, parent):
    child = {"parent": "dept", "allocation": quarterly("100h", warn=["1%"]), "contact": "pi@example.org"}
    cluster.files.accounts({"dept": {"share": 5, "allocation": parent}, "lab": child, "plain": {"parent": "dept"}})
    cluster.apply()
    cluster.use(3)


@pytest.mark.parametrize("output_format", FORMATS)
def test_every_format_says_that_a_used_up_parent_stops_the_account(cluster, offline, output_format):
    family(cluster, quarterly("50h"))
    cluster.use(47, account="dept")
    for accounts in (["lab"], ["plain"], []):
        text = offline("usage", *accounts, *cluster.snapshot(), "--format", output_format).stdout
        assert "jobs wait, because the allocation of dept above it has used up its cpu" in text
        assert "lasts the period" not in text


@pytest.mark.parametrize(
    ("parent", "stops", "message", "lasts"),
    [
        (quarterly("50h", until="2027-01-31"), True, "ended on 2027-01-31", False),
        (quarterly("50h"), False, "leaves 7 h of cpu; runs out about 19 February", False),
        (quarterly("130h"), False, "leaves 87 h of cpu", True),
        (quarterly("999h") | {"gres/gpu": "0h"}, True, "its jobs that need gres/gpu wait", True),
        (quarterly("999h"), None, "", True),
        (quarterly("10h", used_up="warn"), None, "", True),
    ],
)
def test_an_allocation_above_is_named_where_it_binds_first(cluster, offline, parent, stops, message, lasts):
    family(cluster, parent)
    cluster.use(40, account="dept")
    limits = entry_of(cluster, offline)["limited_by"]
    assert [(limit["account"], limit["stops"]) for limit in limits] == ([("dept", stops)] if message else [])
    assert all(message in limit["message"] for limit in limits)
    assert ("lasts the period" in offline("usage", "lab", *cluster.snapshot(), "--format", "html").stdout) == lasts
    [letter] = letters(cluster.site, ("alpha",), balances(cluster.site, cluster.live))
    assert ("dept above it" not in " ".join(letter.paragraphs)) == lasts
    assert entry_of(cluster, offline, "lab", "--at", "2026-12-01")["limited_by"] == []


@pytest.mark.parametrize(
    ("enforce", "used_up", "way", "overdraft", "words"),
    [
        (("limits", "safe"), "stop", "limit", 120 + 6, "by Slurm"),
        (("limits",), "stop", "stopping", 120, "because AccountingStorageEnforce lacks safe"),
        (("limits", "safe"), "warn", "nothing", None, "overdraw without bound"),
    ],
)
def test_what_running_jobs_hold_and_how_far_it_can_overdraw(cluster, offline, enforce, used_up, way, overdraft, words):
    cluster.enforce = enforce
    cluster.files.qos({"dear": {"usagefactor": 2}, "gratis": {"usagefactor": 0}})
    cluster.files.accounts(
        {"lab": {"share": 5, "allocation": quarterly("10h", used_up=used_up)}, "sub": {"parent": "lab"}}
    )
    cluster.apply()
    cluster.use(4)
    cluster.jobs = (
        Job("1", "lab", "alice", qos="normal", minutes=300, seconds_left=2 * 3600, tres={"cpu": 2}),
        Job("2", "sub", "bob", qos="dear", minutes=300, seconds_left=2 * 3600, tres={"cpu": 1}),
        Job("3", "lab", "bob", qos="gratis", tres={"cpu": 64}),
        Job("4", "lab", "bob", qos="normal", pending=True, minutes=240, tres={"cpu": 1}),
    )
    entry = entry_of(cluster, offline)
    assert (entry["held"], entry["tres"]["cpu"]["left"]) == ({"cpu": 480}, 360)
    assert (entry["enforcement"]["by"], entry["enforcement"]["can_overdraw"]) == (way, {"cpu": overdraft})
    text, table, page = (
        offline("usage", "lab", *cluster.snapshot(), "--format", f).stdout for f in ("text", "csv", "html")
    )
    assert all(words in each for each in (text, table, page, offline("usage", *cluster.snapshot()).stdout))
    assert "cpu 10 h 4 h 6 h 8 h" in " ".join(text.split())
    assert "<dt>Held by running jobs</dt><dd>8 h</dd>" in page
    row = next(csv.DictReader(table.splitlines()))
    assert (row["held"], row["enforced_by"]) == ("8.0", way)
    assert entry_of(cluster, offline, "lab", "--at", "2026-12-01")["held"] == {}

    cluster.jobs = (Job("5", "lab", "alice", qos="normal", tres={"cpu": 1}),)  # it has no time limit
    assert entry_of(cluster, offline)["held"] == {"cpu": None}
    assert "unlimited" in offline("usage", "lab", *cluster.snapshot()).stdout


REFUND = {"cpu": "50h", "date": "2027-01-10", "reason": "refund <for> the outage"}
DEADLINE = {"cpu": "7h", "date": "2027-02-01", "reason": "a deadline"}


def with_template(cluster, own, **keys):
    extras = [REFUND, {"node": "1h", "date": "2027-01-11"}]
    cluster.files.settings(templates="templates.yaml")
    cluster.files.write("templates.yaml", {"small": {"allocation": quarterly("100h", node="9h", extra=extras)}})
    cluster.files.accounts({"lab": {"template": "small", "allocation": own, **keys}})


@pytest.mark.parametrize(
    ("own", "hours"),
    [
        ({"extra": [DEADLINE]}, 157),
        ({"extra": [REFUND, DEADLINE]}, 157),
        (quarterly("200h", extra=[DEADLINE]), 257),
        (quarterly("200h"), 250),
        (quarterly("200h", node="unlimited"), 250),
        ({"extra": []}, 100),
    ],
)
def test_the_extras_of_a_template_and_of_the_account_add_up(cluster, offline, own, hours):
    with_template(cluster, own)
    assert entry_of(cluster, offline)["tres"]["cpu"]["granted"] == hours * 60


def test_the_reasons_for_extras_are_shown(cluster, offline):
    with_template(cluster, {"extra": [DEADLINE]})
    state = cluster.snapshot()
    commands = [("show",), ("show", "lab"), ("plan", *state), *(("usage", *state, "--format", f) for f in FORMATS)]
    for command in commands:
        text = offline(*command).stdout
        assert "a deadline" in text
        assert ("refund &lt;for&gt; the outage" if "html" in command else REFUND["reason"]) in text


@pytest.mark.parametrize("dates", [{"until": "2027-01-31"}, {"from": "2027-02-02"}])
def test_an_extra_that_the_accounts_dates_leave_out_is_a_warning(cluster, offline, dates):
    cluster.grant(dates, extra=[DEADLINE])
    warning = "the extra of 2027-02-01 is outside every period of account lab"
    assert warning in offline("validate").stderr
    assert any(warning in notice.message for notice in cluster.apply().warnings)


def test_since_takes_a_span_back_from_the_reading(cluster, offline):
    cluster.grant()
    cluster.use(5, "2027-02-07")
    cluster.use(2, "2027-02-08")
    entry = entry_of(cluster, offline, "lab", "--since", "7d")
    assert (entry["from"], entry["tres"]["cpu"]["used"]) == ("2027-02-08T00:00:00+00:00", 120)
    assert entry_of(cluster, offline, "lab", "--since", "2w", "--until", "1w")["tres"]["cpu"]["used"] == 300
