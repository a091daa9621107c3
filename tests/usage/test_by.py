"""`usage --by`, `--depth` and `--raw`."""

import csv
import json

import pytest

from sacctsync.model.job_usage import Gap
from tests.lab.job_rows import job
from tests.usage.asking import ago, day
from tests.usage.stored import DAYS, HOSTILE, write_priced_site, write_site

WINTER = ("--since", "2026-01-01")


@pytest.fixture
def usage(files, offline):
    write_site(files)
    return lambda *words, code=0: offline("usage", "--state", "snapshot.json", *words, code=code)


def hours(document):
    """CPU hours, by the values of the keys."""
    return {tuple(row.values())[:-1]: row["tres"]["cpu"]["used"] / 60 for row in document["rows"]}


def table(usage, *words, code=0):
    return json.loads(usage(*words, "--format", "json", code=code).stdout)


@pytest.mark.parametrize("keys", ["month", "cluster", "account", "user,qos", "partition,wckey", "month,account,user"])
def test_the_rows_add_up_to_the_total(usage, keys):
    found = table(usage, *WINTER, "--by", keys)
    assert sum(hours(found).values()) == found["total"]["cpu"]["used"] / 60 == 115 * 59
    assert list(found["rows"][0]) == [*keys.split(","), "tres"]


def test_accounts_roll_up_and_count_once_however_they_are_named(usage):
    assert hours(table(usage, *WINTER, "--depth", "1")) == {("art",): 59, ("biology",): 826, ("physics",): 5900}
    assert hours(table(usage, *WINTER, "--depth", "0")) == {("root",): 6785}
    both = table(usage, "physics", "quantum", *WINTER, "--by", "account")
    assert hours(both) == {("physics",): 4720, ("quantum",): 1180}
    assert hours(table(usage, "quantum", *WINTER, "--depth", "1")) == {("quantum",): 1180}


def test_raw_hours_are_unweighted_and_have_no_balance(usage):
    found = table(usage, "physics", *WINTER, "--by", "qos", "--by", "month", "--raw")
    assert (hours(found)["urgent", "2026-01"], hours(found)["urgent", "2026-02"]) == (310, 280)
    [entry] = table(usage, "physics", "--raw")["accounts"]
    assert (entry["tres"]["cpu"]["used"] / 60, entry["tres"]["cpu"]["left"]) == (5310, None)
    assert usage("physics", "--raw").stdout.startswith("Unweighted usage")


def test_text_and_csv(usage):
    text = usage("physics", "--at", "2026-02-01", "--by", "user,partition").stdout
    assert [" ".join(line.split()) for line in text.splitlines()] == [
        "Use, 2026-02-01 to 2026-02-28",
        "User Partition cpu gres/gpu",
        "alice not split 1,680 h 56 h",
        "bob not split 560 h 0 h",
        "carol not split 560 h 0 h",
        "Total 2,800 h 56 h",
    ]
    rows = list(csv.DictReader(usage(*WINTER, "--by", "user", "--format", "csv").stdout.splitlines()))
    assert (rows[0]["user"], sum(float(row["cpu"]) for row in rows)) == (f"'{HOSTILE}", 6785)


@pytest.mark.parametrize(("named", "total"), [((), 6785), (("physics", "quantum"), 5900), (("root",), 6785)])
def test_the_csv_of_balances_has_a_column_that_counts_each_hour_once(usage, named, total):
    rows = csv.DictReader(usage(*named, *WINTER, "--format", "csv").stdout.splitlines())
    assert sum(float(row["counted_once"] or 0) for row in rows if row["tres"] == "cpu") == total


def test_the_hours_of_an_account_that_has_only_a_row_of_money_count_in_the_row_above(usage, files):
    write_priced_site(files)
    files.accounts("physics: {prices: external, allocation: {money: 5, from: 2026-01-01}}")
    rows = csv.DictReader(usage(*WINTER, "--format", "csv").stdout.splitlines())
    assert sum(float(row["counted_once"]) for row in rows if row["tres"] == "cpu") == 6785


def test_an_unknown_month_has_no_row_and_there_is_no_total(usage, files):
    write_site(files, gaps=(Gap(DAYS[-3], DAYS[-2], "it was purged"),))
    found = table(usage, *WINTER, "--by", "month", code=1)
    assert (hours(found), found["total"]["cpu"]["used"]) == ({("2026-01",): 115 * 31}, None)
    assert found["errors"] == ["the use on alpha in month 2026-02 is unknown: it was purged"]


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["--by", "users"], 64, "did you mean 'user'?"),
        (["--depth", "-1"], 64, "--depth"),
        (["phisics", "--by", "user"], 1, "did you mean 'physics'?"),
    ],
)
def test_bad_input(usage, words, code, message):
    assert message in usage(*words, code=code).stderr


@pytest.mark.all_versions
def test_partitions_and_wckeys_come_from_slurm_the_cache_and_a_snapshot(asking, site):
    odd = "a|b\n7|c"
    asking.rows.add(
        job(ago(9), ago(9, 2), partition="Fat", wckey="*tides"),
        job(ago(9), ago(9, 3), partition="Fat", wckey="tides"),
        job(ago(9), ago(9, 4), wckey=odd),
        job(ago(2), ago(2, 1), wckey="*"),
    )
    words = ("--since", day(20), "--by", "partition,wckey")
    expected = {("Fat", "tides"): 5, ("main", odd): 4, ("main", ""): 1}
    assert hours(asking.report(*words)) == expected
    asking.rows.delete(f"time_start < {ago(5).timestamp()}")
    assert hours(asking.report(*words)) == expected
    site.write("snapshot.json", site.in_process("snapshot"))
    assert hours(asking.report(*words, "--state", "snapshot.json")) == expected
