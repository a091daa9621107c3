"""Use over days and periods, from records put into a real slurmdbd's database."""

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.lab.job_rows import job
from tests.run.planned import findings
from tests.usage.asking import ago, day


@pytest.mark.all_versions
def test_each_tres_is_weighed_by_the_factor_that_its_qos_had(asking, lab):
    lab.sacctmgr("add qos urgent usagefactor=2.5", "add qos gratis usagefactor=0")
    asking.allocate(**{"gres/gpu": "10h", "mem": "1000G h"})
    asking.rows.add(
        job(ago(9, 20), ago(7, 2), cpu=2, gres_gpu=1, mem=1500, energy=987654),
        job(ago(6), ago(6, 4), "bob", qos="urgent"),
        job(ago(6), ago(6, 9), "bob", qos="gratis"),
        job(ago(3), ago(3, 1), "carol", "quantum", cpu=8),
    )
    entry = asking.account()
    assert {tres: use["used"] / 60 for tres, use in entry["tres"].items()} == {"cpu": 78, "gres/gpu": 30, "mem": 45000}
    assert entry["sub_accounts"][0]["tres"]["cpu"] == {"used": 480}
    assert asking.members() == {"alice": 60, "bob": 10, "carol": 8}
    lab.sacctmgr("modify qos urgent set usagefactor=3", "delete qos gratis")
    assert asking.members()["bob"] == 10


def test_a_job_across_the_end_of_a_period_is_split_to_the_second(asking):
    start = ago(35).replace(day=min(28, ago(35).day), hour=12, minute=30)
    asking.allocate(every="month", carry_over="100%", **{"from": f"{start:%Y-%m-%d %H:%M}"})
    turn = datetime.fromisoformat(asking.account("--at", start.isoformat())["until"])
    asking.rows.add(job(turn.replace(hour=10), turn.replace(hour=13), cpu=4))
    assert asking.hours("--at", start.isoformat()) == 8
    assert asking.account()["tres"]["cpu"].items() >= {"used": 240, "carried": 992 * 60}.items()


@pytest.mark.parametrize(("date", "hours"), [("2025-03-30", 23), ("2025-10-26", 25)])
def test_a_job_across_a_change_of_the_clocks(asking, site, date, hours):
    site.settings(timezone="Europe/Berlin")
    site.env["TZ"] = "America/New_York"
    noon = datetime.fromisoformat(date).replace(hour=12, tzinfo=ZoneInfo("Europe/Berlin"))
    asking.rows.add(job(noon.replace(day=noon.day - 1), noon.replace(day=noon.day + 1)))
    assert asking.hours("--since", date, "--until", date) == hours
    assert asking.hours("--since", "2025-01-01", "--until", "2025-12-31") == hours + 24


@pytest.mark.all_versions
def test_suspended_time_is_taken_from_the_days_on_which_it_fell(asking):
    pauses = [(ago(9, 22), ago(8, 6)), (ago(7, 1), ago(7, 2))]
    asking.rows.add(job(ago(9, 12), ago(7, 12), pauses=pauses))
    assert [asking.hours("--since", day(n), "--until", day(n)) for n in (9, 8, 7)] == [10, 18, 11]
    asking.cache.unlink()
    asking.rows.sql("delete from alpha_suspend_table")  # as PurgeSuspendAfter does
    assert asking.hours() == pytest.approx(39)


@pytest.mark.all_versions
def test_use_follows_a_moved_sub_account_and_outlives_leavers_accounts_and_names(asking, lab):
    lab.spoiled = True
    asking.rows.add(job(ago(9), ago(9, 5), "carol", "quantum"), job(ago(8), ago(8, 2)), job(ago(2), ago(2, 1), "bob"))
    assert asking.members() == {"carol": 5, "alice": 2, "bob": 1}
    lab.sacctmgr("modify account where name=quantum cluster=alpha set parent=biology")
    assert (asking.hours(), asking.hours(name="biology")) == (3, 5)
    lab.sacctmgr("delete user carol", "delete account quantum", "modify user where name=alice set newname=alicia")
    for _ in ("from the cache", "from the records"):
        assert (asking.members(), asking.members(name="biology")) == ({"alicia": 2, "bob": 1}, {"carol": 5})
        asking.cache.unlink()


@pytest.mark.all_versions
def test_a_runaway_is_named_and_counts_only_once_its_end_is_known(asking):
    runaway, *_ = asking.rows.add(job(ago(12), None, "bob", cpu=8), job(ago(2), ago(2, 3)))
    report = asking.report("physics")
    assert f"job {runaway} (bob in physics)" in report["warnings"][0]
    assert asking.report("biology")["warnings"] == []
    assert asking.members() == {"alice": 3}
    assert asking.earliest_asked() == ago(3)  # it does not keep its days open
    asking.rows.change(runaway, time_end=ago(11).timestamp(), state=3)
    assert asking.members() == {"alice": 3, "bob": 192}
    assert asking.report()["warnings"] == []


def test_records_that_arrive_days_late_are_counted(asking):
    asking.rows.add(job(ago(15), ago(15, 1)), job(ago(9), ago(9, 1)))
    assert asking.hours() == asking.hours() == 2
    asking.rows.add(job(ago(10, 23), ago(9, 2)), job(ago(6), ago(6, 4)))  # the first of those that were queued
    assert asking.hours() == 9
    asking.rows.add(job(ago(5), ago(5, 8)), job(ago(1), ago(1, 1)))
    assert asking.hours() == 18
    assert asking.earliest_asked() == ago(2)


def test_the_cache_spares_old_days_and_changes_no_result(asking):
    asking.rows.add(*(job(ago(n, 18), ago(n - 1, 3), cpu=n) for n in range(2, 30)))
    first = asking.account()
    assert first["tres"]["cpu"]["used"] / 60 == 9 * sum(range(2, 21)) + 3 * 21
    assert asking.earliest_asked() == ago(2)
    assert asking.cache.stat().st_mode & 0o777 == 0o600
    whole = asking.cache.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:-5], whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], b"{}"):
        asking.cache.write_bytes(damaged)
        assert asking.account()["users"] == first["users"]
        assert asking.cache.read_bytes()[10:] == whole[10:]  # the header holds a time

    # An earlier start, a cut in a stored day and another zone each need days that the cache lacks.
    assert asking.hours("--since", day(40)) == 9 * sum(range(2, 30))
    assert asking.hours("--since", f"{day(10)} 20:00", "--until", f"{day(9)} 01:00") == 50
    asking.site.settings(timezone="Asia/Tokyo")
    assert asking.hours("--since", day(9), "--until", day(9)) == 90
    assert asking.hours("--since", day(40)) == 9 * sum(range(2, 30))


def test_a_folder_that_cannot_hold_the_cache_costs_only_time(asking, site):
    asking.rows.add(job(ago(5), ago(5, 2)))
    site.settings(state_dir="group/state")
    done = site.run("usage", "physics")
    assert "2 h" in done.stdout
    assert "so the next run reads the job records again" in done.stderr


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("echo 'sacct: error: no database' >&2; exit 1", "sacct failed: sacct: error: no database"),
        ('[ "$1" = --helpformat ] || echo "error: lost" >&2; exec $REAL "$@"', "sacct failed: error: lost"),
        ('$REAL "$@" | head -c -3', "a row that cannot be read"),
        ("echo 'JobID|State'", "a row that cannot be read"),
    ],
)
def test_use_that_cannot_be_read_is_unknown_and_leaves_no_trace(asking, site, fault, cause):
    asking.rows.add(job(ago(5), ago(5, 2)))
    site.wrap("sacct", fault)
    assert cause in asking.why_unknown()
    assert not asking.cache.exists()
    site.wrap("sacct", 'echo "sacct: error: an old line in slurm.conf" >&2; exec $REAL "$@"')
    assert asking.hours() == 2


@pytest.mark.all_versions
def test_a_query_that_fails_in_the_database_is_not_taken_for_no_jobs(asking):
    asking.rows.add(job(ago(9), ago(9, 2)), job(ago(2), ago(2, 1)))
    assert asking.hours() == 3
    asking.rows.sql("rename table alpha_resv_table to aside")
    try:
        assert "sacct" in asking.why_unknown()
    finally:
        asking.rows.sql("rename table aside to alpha_resv_table")
    assert asking.hours() == 3


def test_a_failed_query_reopens_no_account_although_there_is_no_cache(asking, site, lab):
    asking.rows.add(job(ago(9), ago(9, 2)))
    asking.allocate(cpu="1h")
    site.apply()
    asking.cache.unlink()
    asking.rows.sql("rename table alpha_resv_table to aside")
    try:
        assert "sacct shows no job at all" in site.run("apply", "--yes", code=3).stdout
        assert "sacct shows no job at all" in asking.why_unknown()
        assert "sacct shows no job at all" in asking.why_unknown("--since", day(30))
        assert "sacct shows no job at all" in findings(site, "allocation-unknown")[0]["message"]
    finally:
        asking.rows.sql("rename table aside to alpha_resv_table")
    assert "0" in lab.show("assoc account=physics format=grpjobs")
    assert site.plan()["changes"] == []


def test_a_snapshot_gives_the_same_report(asking, site):
    asking.rows.add(job(ago(50), ago(50, 7)), job(ago(9), ago(8, 2), gres_gpu=2), job(ago(4), None, "bob"))
    site.write("snapshot.json", site.run("snapshot").stdout)
    live, stored = asking.report(), asking.report("--state", "snapshot.json")
    assert (stored["accounts"], stored["warnings"]) == (live["accounts"], live["warnings"])
    assert "were read only from" in asking.why_unknown("--state", "snapshot.json", "--since", day(60))
    site.write("snapshot.json", site.run("snapshot", "--usage-since", day(60)).stdout)
    assert asking.hours("--state", "snapshot.json", "--since", day(60)) == 33
    site.write("snapshot.json", site.run("snapshot", "--usage-since", "60d").stdout)
    assert asking.hours("--state", "snapshot.json", "--since", day(60)) == 33

    site.wrap("sacct", "echo 'sacct: error: no database' >&2; exit 1")
    done = site.run("snapshot")
    assert "the snapshot lacks what jobs have used on alpha" in done.stderr
    assert "no database" in json.loads(done.stdout)["job_usage"]["alpha"]["failure"]


@pytest.mark.all_versions
def test_nothing_is_carried_into_a_new_accounts_first_period(asking, site, lab):
    def carried(name, *words):
        return asking.account(*words, name=name)["tres"]["cpu"]["carried"] / 60

    lab.sacctmgr("add account old cluster=alpha")
    asking.rows.sql(f"update txn_table set timestamp={ago(800).timestamp()} where name='old'")
    if lab.slurmdbd >= (23, 2):  # its allocation is from a release that did not note when it was first granted
        lab.sacctmgr("modify account old set comment='sacctsync allocation since=2024-01-01t00:00:00z total=cpu=60000'")
    yearly = {"cpu": "1000h", "every": "year", "carry_over": "100%"}
    site.accounts({name: {"share": 2, "allocation": dict(yearly)} for name in ("new", "old")})
    assert (carried("new"), carried("old")) == (0, 1000)
    planned = site.apply().stdout
    if lab.slurmdbd >= (23, 2):  # without comments, an allocation that sets no limit is no change
        assert "leaves 1,000 h of cpu" in planned
    assert (carried("new"), carried("old")) == (0, 1000)
    asking.rows.sql("delete from txn_table")  # as PurgeTXNAfter does
    assert (carried("new"), carried("old")) == (0, 1000)
    assert carried("new", "--at", f"{ago(0).year + 1}-06-01") == 1000


def test_a_span_back_from_now_leaves_the_caches_days_whole(asking):
    asking.rows.add(job(ago(9), ago(9, 2)), job(ago(3), ago(3, 5)), job(ago(1), ago(1, 1)))
    assert asking.hours() == 8
    stored = asking.cache.read_bytes()
    assert asking.hours("--since", "7d") == 6
    assert asking.cache.read_bytes() == stored
