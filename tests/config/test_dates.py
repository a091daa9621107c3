"""Dates as people write them, and what the files say at each time."""

import json
import os
import subprocess
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from sacctsync.config.dates import parse_when


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        *(
            (text, "2027-06-30")
            for text in ("2027-06-30", "2027/6/30", "30.06.2027", "06/30/2027", "30 June 2027", "Jun 30, 2027")
        ),
        ("07/07/2027", "2027-07-07"),
        ("01.07.2031", "2031-07-01"),
        ("06.30.2027", "2027-06-30"),
        ("2027-06-30 17:00 pm", "2027-06-30 17:00"),
        ("2027-06-30 17:00", "2027-06-30 17:00"),
        ("2027-06-30T17:00:00", "2027-06-30 17:00"),
        ("6/30/2027 5:00 PM", "2027-06-30 17:00"),
        ("6/30/2027 12:05 am", "2027-06-30 00:05"),
        ("2027-06-30T17:00:09.250Z", "2027-06-30 17:00:09+00:00"),
        ("2027-06-30 9:00 +02:00", "2027-06-30 09:00+02:00"),
    ],
)
def test_a_spelling_with_one_meaning_is_read(text, meant):
    assert str(parse_when(text)) == meant


@pytest.mark.parametrize(
    ("lines", "error"),
    [
        ("until: 06/07/2027", "3: until: '06/07/2027' can mean 2027-06-07 or 2027-07-06"),
        ("until: 2027-02-30", "3: until: '2027-02-30' is not a day"),
        ("until: 9999-12-31", "3: until: '9999-12-31' is not a day from 1970 to 2999"),
        ("until: next week", "3: until: 'next week' is not a day"),
        ("until: 2027-06-30 25:00", "3: until: '2027-06-30 25:00' has no valid time of day"),
        ("until: 2027-06-30 13:00 am", "3: until: '2027-06-30 13:00 am' has no valid time of day: 13:00 is not am"),
        ("until: 2027-06-30 0:30 pm", "3: until: '2027-06-30 0:30 pm' has no valid time of day"),
        ("until: 30/06/27", "3: until: '30/06/27' is not a day"),
        ("until: 2027", "3: until: '2027' is not a day"),
        ("from: 2027-06-30\n  until: 2027-06-29", "4: until: 2027-06-29 is before from, 2027-06-30"),
        ("members: {from: 2027-06-30}\n  users: {bob: {until: 2027-01-01}}", "4: until: 2027-01-01 is before from"),
        ("temporary: [{maxjobs: 3}]", "3: temporary: each item needs an until"),
        ("temporary: [{from: 2027-06-30, until: 2027-06-01, maxjobs: 3}]", "3: until: 2027-06-01 is before from"),
        ("temporary: [{until: 2027-06-01, maxjob: 3}]", "3: unknown key 'maxjob'"),
        ("closed: [a]", "3: closed: expected true, false or a reason"),
    ],
)
def test_a_bad_date_is_an_error_with_its_line(files, offline, lines, error):
    files.accounts(f"lab:\n  share: 2\n  {lines}\n")
    assert f"accounts.yaml:{error}" in offline("validate", code=1).stderr


def test_an_unknown_time_zone_is_an_error(files, offline):
    files.accounts("lab:")
    files.settings(timezone="Mars/Olympus")
    assert "'Mars/Olympus' is not a time zone" in offline("validate", code=1).stderr


def origins(offline, account, at):
    document = json.loads(offline("show", account, "--at", at, "--format", "json").stdout)["*"][account]
    return {name: (item["value"], item["origin"].rpartition("/")[2]) for name, item in document["origins"].items()}


@pytest.mark.parametrize(
    ("at", "closed"),
    [
        ("2027-01-31T22:59Z", "it opens on 2027-02-01"),
        ("2027-01-31T23:00Z", False),
        ("2027-06-30T21:59Z", False),
        ("2027-06-30 23:59", False),
        ("2027-06-30T22:00Z", "it ended on 2027-06-30"),
    ],
)
def test_the_last_day_is_included_in_the_zone_of_the_site(files, offline, at, closed):
    files.settings(timezone="Europe/Berlin")
    files.accounts("cs101: {from: 2027-02-01, until: 2027-06-30}")
    assert origins(offline, "cs101", at)["closed"] == (closed, "accounts.yaml:1")


@pytest.mark.parametrize(("month", "last"), [("2026-12", "12-31"), ("02/2028", "02-29"), ("June 2027", "06-30")])
def test_a_month_runs_from_its_first_day_to_its_last(files, offline, month, last):
    files.accounts(f"lab: {{from: {month}, until: {month}}}")
    found = origins(offline, "lab", "2026-01-01")
    assert (found["from"][0][5:], found["until"][0][5:]) == (f"{last[:2]}-01", last)


@pytest.mark.parametrize(("order", "meant"), [("day-first", "2031-07-01"), ("month-first", "2031-01-07")])
def test_the_date_order_decides_only_what_is_open(files, offline, order, meant):
    files.settings(date_order=order)
    files.accounts("a: {until: 01/07/2031}\nb: {until: 01.07.2031}\nc: {until: 2031-07-01}")
    assert [origins(offline, name, "2026-01-01")["until"][0] for name in "abc"] == [meant, "2031-07-01", "2031-07-01"]


def test_a_date_against_the_date_order_is_refused(files, offline):
    files.settings(date_order="month-first")
    files.accounts("a: {until: 30/06/2031}")
    assert "accounts.yaml:1: until: '30/06/2031' is not month-first" in offline("validate", code=1).stderr


def test_the_callers_zone_does_not_move_the_days(files):
    files.accounts("lab: {until: 2027-06-30}")
    midnight = datetime(2027, 7, 1).astimezone()
    for zone, at, closed in (
        ("<-12>12", midnight, "it ended on 2027-06-30"),
        ("<+14>-14", midnight - timedelta(minutes=1), False),
    ):
        shown = files.run("show", "--at", at.isoformat(), "--format", "json", env=files.env | {"TZ": zone})
        assert json.loads(shown.stdout)["*"]["lab"]["closed"] == closed


def test_a_host_without_zone_files_knows_the_zones(files):
    files.settings(timezone="Europe/Berlin")
    files.accounts("lab: {until: 2027-06-30}")
    shown = files.run("show", "--at", "2027-06-30T22:00Z", "--format", "json", env=files.env | {"PYTHONTZPATH": ""})
    assert json.loads(shown.stdout)["*"]["lab"]["closed"] == "it ended on 2027-06-30"


def test_a_zone_that_no_file_names_is_found_by_its_clock():
    ask = [sys.executable, "-c", "from sacctsync.config.host_zone import host_zone_name; print(host_zone_name())"]
    name = subprocess.check_output(ask, env=os.environ | {"TZ": "<+0545>-5:45"}, text=True).strip()
    assert datetime(2027, 1, 1, tzinfo=ZoneInfo(name)).utcoffset() == timedelta(hours=5, minutes=45)


def test_the_tree_says_closed_only_of_what_is(files, offline):
    files.accounts("old: {closed: audit}\nlab: {until: 2999-01-01}\nnew: {closed: false}")
    assert [word for word in offline("show").stdout.split() if "closed" in word] == ["closed=audit"]


def test_show_names_the_account_above_that_is_closed(files, offline):
    files.accounts("dept: {closed: audit}\nlab: {parent: dept, closed: false}")
    assert origins(offline, "lab", "2027-01-01")["closed"] == ("audit", "from dept (accounts.yaml:1)")


def test_show_tells_of_a_suspension_and_a_rename(files, offline):
    files.accounts("lab: {users: [bea]}")
    files.users("bea: {closed: RT 123, renamed_from: bo}")
    words = " ".join(offline("show", "--user", "bea").stdout.split())
    assert "closed = RT 123 # users.yaml:1 renamed_from = bo # users.yaml:1" in words


BOOSTS = """
    lab:
      grptres: {cpu: 256, mem: 1G}
      temporary:
        - {from: 2027-03-01, until: 2027-03-15, grptres: {cpu: 1024}, maxjobs: 9, reason: RT 4711}
        - {from: 2027-03-10, until: 2027-03-11, grptres: {cpu: 2048}}
"""


@pytest.mark.parametrize(
    ("at", "cpu", "maxjobs"),
    [("2027-02-28", 256, None), ("2027-03-01", 1024, 9), ("2027-03-11", 2048, 9), ("2027-03-16", 256, None)],
)
def test_temporary_values_merge_by_type_and_a_later_item_wins(files, offline, at, cpu, maxjobs):
    files.accounts(BOOSTS)
    found = origins(offline, "lab", at)
    assert (found["grptres"][0], found["maxjobs"][0]) == ({"cpu": cpu, "mem": 1024}, maxjobs)
    assert maxjobs is None or found["maxjobs"][1] == "accounts.yaml:4, temporary until 2027-03-15: RT 4711"


def test_validate_warns_of_a_temporary_item_that_is_over(files, offline):
    files.accounts("lab:\n  temporary:\n    - {until: 2020-01-01, maxjobs: 1}\n    - {until: 2999-01-01, maxjobs: 2}")
    [warning] = offline("validate").stderr.splitlines()
    assert "accounts.yaml:3: this temporary item ended on 2020-01-01" in warning
