"""Use by jobs that really run, judged by sacct's own sums."""

import time

import pytest

from sacctsync.slurm.read.usage import reading
from tests.lab.job_rows import job
from tests.lab.slurm import wait_until
from tests.usage.asking import ago


def cpu_seconds(lab, user):
    return sum(map(int, lab.run("sacct", "-nPXD", "-u", user, "-S", "now-1hour", "-o", "cputimeraw").stdout.split()))


@pytest.mark.all_versions
def test_requeued_and_suspended_jobs_and_arrays(asking, lab):
    requeued, suspended = lab.submit("alice", "-n 2"), lab.submit("bob", "-n 3")
    lab.submit("carol", "--array=1-3%2", "sleep 2")
    for each in (requeued, suspended):
        lab.wait_for_job(each, "RUNNING")
    time.sleep(2)
    lab.run("scontrol", "suspend", suspended)
    lab.run("scontrol", "requeue", requeued)
    wait_until(lambda: lab.run("squeue", "-hj", requeued, "-o", "%T").stdout.strip() == "PENDING", "it is requeued")
    # slurmd refuses a launch in the second in which it revoked the earlier one.
    lab.run("scontrol", "update", f"job={requeued}", "starttime=now+2")
    lab.wait_for_job(suspended, "SUSPENDED")
    time.sleep(2)
    assert asking.members()["bob"] * 3600 == pytest.approx(cpu_seconds(lab, "bob"), abs=0.1)
    lab.run("scontrol", "resume", suspended)
    lab.wait_for_job(requeued, "RUNNING")
    time.sleep(2)
    assert asking.report()["warnings"] == []
    lab.cancel(requeued)
    lab.cancel(suspended)
    wait_until(lambda: not lab.run("squeue", "-h").stdout, "the array has ended")
    wait_until(lambda: "RUNNING" not in lab.run("sacct", "-aX").stdout, "the database knows it")

    assert "REQUEUED" in lab.run("sacct", "-nPXD", "-j", requeued, "-o", "state").stdout
    expected = {user: cpu_seconds(lab, user) for user in ("alice", "bob", "carol")}
    assert min(expected.values()) >= 6
    assert {user: hours * 3600 for user, hours in asking.members().items()} == pytest.approx(expected, abs=0.1)


@pytest.mark.all_versions
def test_a_resized_job_counts_at_each_size(asking, lab):
    lab.spoiled = True
    lab.run("scontrol", "update", "nodename=n2", "state=resume", check=False)
    lab.run("sh", "-c", "slurmd -N n2 </dev/null >/dev/null 2>&1")
    resized = lab.submit("alice", "-N 2 -n 4 -w n[1-2]")
    lab.wait_for_job(resized, "RUNNING")
    time.sleep(2)
    lab.run("sh", "-c", f"cd /lab/tmp && scontrol update job={resized} nodelist=n1")
    time.sleep(2)
    assert asking.report()["warnings"] == []
    lab.run("scancel", resized)
    records = ("sacct", "-nPXD", "-j", resized, "-o", "state")
    wait_until(lambda: "CANCELLED" in lab.run(*records).stdout, "it has ended")
    assert "RESIZING" in lab.run(*records).stdout
    assert asking.hours() * 3600 == pytest.approx(cpu_seconds(lab, "alice"), abs=0.1)


def test_a_long_job_counts_while_it_runs_and_not_once_it_is_a_runaway(asking, lab):
    running = lab.submit("bob", "-t 16:00:00")
    lab.wait_for_job(running, "RUNNING")
    asking.rows.change(running, time_start=ago(10).timestamp(), time_eligible=ago(10).timestamp())
    asking.rows.add(job(ago(2), ago(2, 1)))
    for _ in ("from the records", "from the cache"):
        assert asking.members()["bob"] == pytest.approx((time.time() - ago(10).timestamp()) / 3600, abs=0.02)
    assert asking.earliest_asked() == ago(3)
    assert asking.account()["held"] == {"cpu": pytest.approx(16 * 60, abs=10)}
    asking.rows.change(running, id_job=777)  # the controller knows no such job
    assert asking.members() == {"alice": 1}


def test_use_is_unknown_while_records_are_on_their_way_or_the_controller_is_down(asking, lab, monkeypatch):
    monkeypatch.setattr(reading, "RECORD_DELAY", 0)
    running = lab.submit("bob")
    lab.wait_for_job(running, "RUNNING")
    time.sleep(2)
    asking.rows.sql("create table queued as select * from alpha_job_table; delete from alpha_job_table")
    assert f"have not reached the database, which lacks job {running}" in asking.why_unknown()
    asking.rows.sql("insert into alpha_job_table select * from queued")
    assert asking.hours() > 0

    asking.site.wrap("squeue", "echo 'slurm_load_jobs error: Unable to contact slurm controller' >&2; exit 1")
    assert f"the controller does not answer, and the database has no end for job {running}" in asking.why_unknown()


def test_a_job_that_ran_while_slurmdbd_was_down_is_counted_afterwards(asking, lab):
    assert asking.hours() == 0
    lab.stop("slurmdbd", "TERM")
    lab.submit("alice", "-n 2", "sleep 2")
    wait_until(lambda: not lab.run("squeue", "-h").stdout, "the job has ended")
    lab.start("slurmdbd")
    wait_until(lambda: "COMPLETED" in lab.run("sacct", "-aX").stdout, "its record has arrived")
    assert asking.hours() * 3600 == pytest.approx(cpu_seconds(lab, "alice"), abs=0.1)
    assert cpu_seconds(lab, "alice") >= 4
