"""Allocations with real jobs. The QOS `dear` charges 60 times, so a second on 4 CPUs costs 4 CPU-minutes."""

import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.daemon.running import Daemon
from tests.lab.site import Site
from tests.lab.slurm import SAFE, wait_until
from tests.lab.smtp import Mailbox
from tests.run.planned import findings

PROMPT = "SchedulerParameters=sched_interval=1,batch_sched_delay=0\n"
# Its own quota takes the place of the account's, so its jobs start whatever they cost.
DEAR = {"usagefactor": 60, "grptresmins": {"cpu": 10**6, "billing": 10**6}}
YESTERDAY = str((datetime.now(UTC) - timedelta(days=1)).date())


def granting(folder, lab):
    site = Site(folder, lab)
    site.settings(timezone="UTC", prune=["users", "values"])
    site.qos({"dear": DEAR})
    return site


def account(**keys):
    return {"share": 10, "qos": ["normal", "dear"], "users": ["alice"], **keys}


def burn(lab, name, seconds):
    job = lab.submit("alice", f"-A {name} -q dear -n 4 -t 5", f"sleep {seconds}")
    lab.wait_for_job(job, "COMPLETED")


def minutes_by_sacct(lab, accounts):
    rows = lab.run("sacct", "-anPX", "-S", YESTERDAY, "-A", accounts, "-o", "cputimeraw,qos").stdout.split()
    return sum(int(seconds) * {"dear": 60, "normal": 1}[qos] for seconds, qos in (r.split("|") for r in rows)) / 60


def limit_and_count(lab, name):
    limit, count = re.search(r"cpu=(\w+)\((\d+)\)", lab.enforced()[name, "", ""]["GrpTRESMins"]).groups()
    return None if limit == "N" else int(limit), int(count)


def raw_usage(lab, name):
    return int(lab.run("sshare", "-nP", "-A", name, "-o", "rawusage").stdout.split()[0])


def wait_for_reason(lab, job, reason):
    wait_until(lambda: lab.run("squeue", "-hj", job, "-o", "%r").stdout.strip() == reason, f"{job} waits for {reason}")


def decay(lab):
    """A controller decays usage as it starts, which saves waiting for the minute's end."""
    lab.stop("slurmctld", "TERM")
    lab.start("slurmctld")
    wait_until(lambda: lab.run("squeue", check=False).returncode == 0, "the controller is back")


@pytest.mark.all_versions
def test_an_allocation_binds_while_usage_decays(lab_with, tmp_path):
    lab = lab_with(PROMPT + SAFE + "PriorityDecayHalfLife=2")
    site = granting(tmp_path, lab)
    allocation = {"cpu": "1h", "every": "year", "from": YESTERDAY, "warn": ["5%"]}
    site.accounts({"lab": account(allocation=allocation)})
    assert "leaves 1 h of cpu" in site.apply().stdout
    assert limit_and_count(lab, "lab") == (60, 0)

    burn(lab, "lab", 8)
    used = minutes_by_sacct(lab, "lab")
    decay(lab)
    wait_until(lambda: limit_and_count(lab, "lab")[1] < used - 2, "the count has decayed", 90)
    site.apply()
    limit, count = limit_and_count(lab, "lab")
    assert limit - count == pytest.approx(60 - used, abs=1)
    [finding] = findings(site, "allocation-nearly-used")
    assert f"({int(100 * used / 60)}%)" in finding["message"]

    # Less is granted than was used, while the count is below the limit and a job runs.
    running = lab.submit("alice", "-A lab -q normal -t 10")
    lab.wait_for_job(running, "RUNNING")
    allocation["cpu"] = f"{int(used)}min"
    site.accounts({"lab": account(allocation=allocation)})
    assert count < int(used)
    assert "leaves no cpu" in site.apply().stdout
    assert limit_and_count(lab, "lab")[0] is None
    waiting = lab.submit("alice", "-A lab -q normal -t 1", "true")
    wait_for_reason(lab, waiting, "AssocGrpJobsLimit")

    # The daemon's schedule is 15 minutes, so only the period's start can set off the run that lets the job in.
    turn = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=6)
    allocation |= {"every": "month", "from": f"{turn.replace(year=turn.year - 4):%Y-%m-%d %H:%M:%S}"}
    site.accounts({"lab": account(allocation=allocation)})
    daemon = Daemon(site)
    try:
        lab.wait_for_job(waiting, "COMPLETED")
    finally:
        daemon.close()
    started = lab.run("env", "SLURM_TIME_FORMAT=%s", "sacct", "-nPXj", waiting, "-o", "start").stdout
    assert int(started) >= turn.timestamp()
    assert lab.run("squeue", "-hj", running, "-o", "%T").stdout.strip() == "RUNNING"
    assert raw_usage(lab, "lab") > count * 60 / 4
    assert site.plan()["changes"] == []


@pytest.mark.all_versions
def test_without_decay_slurm_stops_jobs_by_itself_and_a_move_keeps_the_room(lab_with, tmp_path):
    lab = lab_with(PROMPT + SAFE + "PriorityDecayHalfLife=0\nPriorityUsageResetPeriod=NONE")
    site = granting(tmp_path, lab)
    accounts = {"small": account(allocation={"cpu": "8min", "from": YESTERDAY}), "guest": account()}
    site.accounts(accounts)
    site.apply()
    burn(lab, "small", 3)
    waiting = lab.submit("alice", "-A small -q normal -t 1", "true")
    wait_for_reason(lab, waiting, "AssocGrpCPUMinutesLimit")

    # What guest has used is before host's period, so it adds to the count and not to the use.
    burn(lab, "guest", 3)
    time.sleep(1)
    before = raw_usage(lab, "small")
    accounts["host"] = account(allocation={"cpu": "5min", "from": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"})
    site.accounts(accounts)
    site.apply()
    assert limit_and_count(lab, "host") == (5, 0)
    brought = limit_and_count(lab, "guest")[1]
    assert brought > 5

    site.wrap("sacctmgr", '[ "$1" = -i ] || exec $REAL "$@"; tee -a written | $REAL "$@"')
    site.accounts(accounts | {"guest": account(parent="host")})
    site.apply()
    written = (site.folder / "written").read_text()
    assert written.index("grptresmins=") < written.index("parent=")
    assert limit_and_count(lab, "host") == (brought + 5, brought)

    site.accounts(accounts)
    site.apply()
    assert limit_and_count(lab, "host") == (5, 0)

    accounts["small"]["allocation"]["extra"] = [{"cpu": "1h", "date": YESTERDAY}]
    site.accounts(accounts | {"guest": account(parent="host")})
    site.wrap("sacct", "echo 'sacct: error: Problem talking to the database' >&2; exit 1")
    unread = site.run("apply", "--yes", code=None)
    assert unread.returncode
    assert "what was used is unknown" in unread.stdout
    assert (limit_and_count(lab, "host")[0], limit_and_count(lab, "small")[0]) == (5, None)
    assert "root" in lab.show("assoc account=guest format=parentname")
    wait_for_reason(lab, waiting, "AssocGrpJobsLimit")

    site.unwrap("sacct")
    site.accounts(accounts)
    site.apply()
    assert raw_usage(lab, "small") >= before > 0
    lab.wait_for_job(waiting, "COMPLETED")
    limit, count = limit_and_count(lab, "small")
    assert limit - count == pytest.approx(68 - minutes_by_sacct(lab, "small"), abs=1)

    site.accounts({name: account() for name in accounts})
    site.apply()
    assert set(lab.show("assoc cluster=alpha format=grptresmins,grpjobs")) == {"|"}


def test_under_safe_only_the_jobs_that_are_charged_wait_and_contacts_hear_of_it(lab_with, tmp_path, request):
    lab = lab_with(PROMPT + SAFE)
    site = granting(tmp_path, lab)
    site.qos({"dear": DEAR, "spare": {"usagefactor": 0, "grpjobs": 99}})
    qos = ["normal", "dear", "spare"]
    names = ("cpu", "billing")
    keys = {"qos": qos, "contact": "pi@example.org"}
    site.accounts({name: account(**keys, allocation={name: "20min", "from": YESTERDAY}) for name in names})
    mailbox = Mailbox()
    mailbox.start()
    request.addfinalizer(mailbox.server.stop)
    site.settings(mail=mailbox.settings)
    site.apply()
    wait_for_reason(lab, too_long := lab.submit("alice", "-A cpu -q normal -t 21"), "AssocGrpCPUMinutesLimit")
    lab.cancel(too_long)
    for job in [lab.submit("alice", f"-A {name} -q dear -n 4 -t 1", "sleep 6") for name in names]:
        lab.wait_for_job(job, "COMPLETED")
    site.run("daemon", "--once", "--dry-run")
    assert mailbox.messages == []
    site.apply()
    site.run("daemon", "--once")
    assert [subject.split()[1] for subject in sorted(mailbox.subjects())] == ["billing", "cpu"]
    wait_for_reason(lab, lab.submit("alice", "-A billing -q normal -t 1"), "AssocGrpBillingRunMinutes")
    wait_for_reason(lab, lab.submit("alice", "-A cpu -q normal -t 1"), "AssocGrpJobsLimit")
    lab.wait_for_job(lab.submit("alice", "-A cpu -q spare -t 1", "true"), "COMPLETED")
