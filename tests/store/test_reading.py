"""The history command, on a stored database of format 1."""

import contextlib
import csv
import json
import sqlite3
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from sacctsync.store import history
from sacctsync.store.history_filter import Filter

TEXT = r"""
2026-01-07 02:00:00 UTC  unfinished  run 8c9d0e1f: daemon by sacctsync on head1
  ! it is still writing, or was killed; any of these changes may have been made
  + user carol in genomics on alpha [unknown]  # in group bio

2026-01-06 02:00:00 UTC  failed  run 4e5f6a7b: daemon by sacctsync on head1, commit 222222222222
  ! reading back does not show 1 change
  - user bob in physics (partition debug) on alpha [not made]  # not in group hpc
      maxjobs was 3
  ~ default account of bob on alpha  # leaves physics
      defaultaccount = physics -> genomics

2026-01-05 09:00:00 UTC  applied  run 0a1b2c3d: apply by alice as root on head1, commit 111111111111 with uncommitted edits
  + qos urgent  # declared at qos.yaml:1
      usagefactor = 2.5
      flags = denyonlimit
  ~ account physics  # accounts.yaml:2
      description = old\x1b[2J -> physics
      coordinators = alice -> alice, bob
  ~ account physics on alpha  # accounts.yaml:3
      parent = free -> root
      maxwall = 06:00:00 -> 3-00:00:00
      grptres = none -> cpu=8,mem=2G
"""  # noqa: E501


@pytest.fixture
def database(files):
    files.settings(state_dir=".")
    with contextlib.closing(sqlite3.connect(files.folder / "history.db")) as connection:
        connection.executescript(Path(__file__).with_name("format-1.sql").read_text())
        yield connection


def listed(offline, *words):
    return json.loads(offline("history", "--format", "json", *words).stdout)["runs"]


def test_format_1_opens_whole(database, offline):
    assert offline("history").stdout == TEXT.lstrip()
    runs = listed(offline)[::-1]
    assert [tuple(run.values())[:-1] for run in runs] == [row[1:] for row in database.execute("SELECT * FROM runs")]
    stored = [json.loads(text) for (text,) in database.execute("SELECT fields FROM changes")]
    assert [change["fields"] for run in runs for change in run["changes"]] == stored


def test_runs_that_ended_earlier_can_be_left_out_but_not_one_that_never_ended(database, files):
    unfinished, failed, _ = history.read_runs(files.folder, Filter())
    ended = datetime.fromisoformat(failed.ended)
    assert history.read_runs(files.folder, Filter(), not_ended_before=ended) == [unfinished, failed]
    assert history.read_runs(files.folder, Filter(), not_ended_before=ended + timedelta(days=9)) == [unfinished]


def test_format_1_takes_new_runs_and_is_what_is_written_today(database, files):
    runs = history.read_runs(files.folder, Filter())
    for folder in (files.folder, files.folder / "new"):
        history.open_run(folder, runs[-1], keep=0)
        assert history.read_runs(folder, Filter(), 1) == runs[-1:]
    with contextlib.closing(sqlite3.connect(files.folder / "new/history.db")) as new:
        for query in ("SELECT sql FROM sqlite_master", "PRAGMA user_version"):
            assert new.execute(query).fetchall() == database.execute(query).fetchall()


@pytest.mark.parametrize(
    ("words", "kinds"),
    [
        ("--user BOB", ["user", "default_account", "account_record"]),
        ("--user alice", []),
        ("--account genomics", ["user", "default_account"]),
        ("--account genomics --user bob", ["default_account"]),
        ("--user bob --user carol --limit 2", ["user", "user", "default_account"]),
        ("--user %", []),
        ("--qos Urgent", ["qos"]),
        ("--since 2026-01-07T02:00Z", ["user"]),
        ("--since 2026-01-06T00:00Z --until 2026-01-07T02:00Z", ["user", "default_account"]),
        ("--since 5000w --until 1h --account genomics", ["user", "default_account"]),
    ],
)
def test_filters(database, offline, words, kinds):
    assert [change["kind"] for run in listed(offline, *words.split()) for change in run["changes"]] == kinds


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ("PRAGMA user_version = 2", "it has format 2, from a newer sacctsync"),
        ("PRAGMA application_id = 0", "another program's database"),
        ("UPDATE changes SET fields = '{'", "cannot read the history"),
    ],
)
def test_a_database_that_cannot_be_read_is_a_clear_error(database, offline, damage, words):
    database.executescript(damage)
    assert words in offline("history", code=1).stderr


def test_a_day_is_one_of_the_sites_zone_and_until_includes_it(database, files, offline):
    files.settings(timezone="America/Los_Angeles")
    assert [run["id"] for run in listed(offline, "--since", "2026-01-06", "--until", "6 Jan 2026")] == ["8c9d0e1f"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--since yesterday", "write it like 2027-06-30"),
        ("--until 3y", "not a length of time"),
        ("--since 1h --until 2h", "--since is not before --until"),
    ],
)
def test_a_bad_time_is_wrong_usage(database, offline, words, message):
    assert message in offline("history", *words.split(), code=64).stderr


def test_csv_has_a_row_for_each_field_and_no_formula(database, offline):
    database.executescript("""UPDATE changes SET fields = replace(fields, 'old', '=1+1, ') WHERE run = 1""")
    rows = list(csv.DictReader(offline("history", "--format", "csv").stdout.splitlines()))
    assert [tuple(row[key] for key in ("run", "outcome", "field", "from", "to")) for row in rows] == [
        ("8c9d0e1f", "unknown", "", "", ""),
        ("4e5f6a7b", "not made", "maxjobs", "3", ""),
        ("4e5f6a7b", "made", "defaultaccount", "physics", "genomics"),
        ("0a1b2c3d", "made", "usagefactor", "", "2.5"),
        ("0a1b2c3d", "made", "flags", "", "denyonlimit"),
        ("0a1b2c3d", "made", "description", r"'=1+1, \x1b[2J", "physics"),
        ("0a1b2c3d", "made", "coordinators", "alice", "alice, bob"),
        ("0a1b2c3d", "made", "parent", "free", "root"),
        ("0a1b2c3d", "made", "maxwall", "06:00:00", "3-00:00:00"),
        ("0a1b2c3d", "made", "grptres", "none", "cpu=8,mem=2G"),
    ]


def test_only_text_and_json_stop_at_20_runs_and_say_so(database, files, offline):
    [newest] = history.read_runs(files.folder, Filter(), 1)
    for _ in range(20):
        history.open_run(files.folder, newest, keep=0)
    done = offline("history")
    assert (done.stdout.count("8c9d0e1f"), done.stderr) == (20, "These are the newest 20; -n 0 shows all.\n")
    assert offline("history", "--format", "csv").stdout.count("8c9d0e1f") == 21


def test_no_history_is_no_error_and_creates_nothing(files, offline):
    files.settings(state_dir="state")
    assert offline("history").stdout == "The history in state has no changes.\n"
    assert not (files.folder / "state").exists()
