"""Grants, money and a pool with real jobs. The QOS `dear` charges 60 times, so a second on 4 CPUs costs 4 minutes."""

import json
import re
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.lab import job_rows
from tests.lab.site import Site
from tests.lab.slurm import SAFE, wait_until

CONF = f"SchedulerParameters=sched_interval=1,batch_sched_delay=0\n{SAFE}"
YESTERDAY = str((datetime.now(UTC) - timedelta(days=1)).date())
PRICES = [{"from": YESTERDAY, "cpu": "45"}]
MEMBER = {"share": 10, "qos": ["normal", "dear"], "users": ["alice"]}


@pytest.fixture
def site(lab_with, tmp_path):
    site = Site(tmp_path, lab_with(CONF))
    site.settings(timezone="UTC", currency="EUR", prices={"external": PRICES})
    # Its own quota takes the place of the account's, so its jobs start whatever they cost.
    site.qos({"dear": {"usagefactor": 60, "grptresmins": {"cpu": 10**6}}})
    return site


def submit(lab, account, options, script="true", cluster="alpha"):
    return lab.submit("alice", f"-M {cluster} -A {account} {options}", script).partition(";")[0]


def burn(lab, *accounts, cluster="alpha"):
    """Returns the weighted CPU-minutes of each, by sacct."""
    jobs = [submit(lab, account, "-q dear -n 4 -t 5", "sleep 2", cluster) for account in accounts]
    for job in jobs:
        lab.wait_for_job(job, "COMPLETED", cluster=cluster)
    return [int(lab.run("sacct", "-nPX", "-M", cluster, "-j", job, "-o", "cputimeraw").stdout) for job in jobs]


def waits(lab, job, reason, cluster="alpha"):
    query = ("squeue", "-M", cluster, "-hj", job, "-o", "%r")
    wait_until(lambda: reason in lab.run(*query).stdout.split(), f"{job} waits for {reason} on {cluster}")


def usage(site, account):
    return json.loads(site.in_process("usage", account, "--format", "json"))["accounts"]


def room(lab, account, cluster):
    """The CPU-minutes that the controller still allows."""
    record = lab.run("scontrol", "-M", cluster, "-o", "show", "assoc_mgr", f"accounts={account}", "flags=assoc").stdout
    limit, count = re.search(r"GrpTRESMins=cpu=(\d+)\((\d+)\)", record).groups()
    return int(limit) - int(count)


def test_hours_and_money_stop_jobs_and_credit_that_is_bought_later_starts_them(site):
    lab = site.lab
    hours, money = [{"cpu": "3min", "every": "year", "from": YESTERDAY}], [{"money": "2.50", "from": YESTERDAY}]
    accounts = {
        "smith": MEMBER | {"allocation": {"grants": hours}},
        "acme": MEMBER | {"prices": "external", "allocation": {"grants": money}},
    }
    site.accounts(accounts)
    site.apply()
    running = submit(lab, "acme", "-q normal -t 600", "sleep 600")  # it could cost far more than there is
    lab.wait_for_job(running, "RUNNING")
    lab.run("scontrol", "suspend", running)
    used, _ = burn(lab, "smith", "acme")
    site.apply()
    waiting = [submit(lab, account, "-q normal -t 5") for account in accounts]
    for job in waiting:
        waits(lab, job, "AssocGrpJobsLimit")
    assert "has used up its allocation of money" in site.in_process("why", waiting[1])
    rows = (row.split("|") for row in lab.run("sacct", "-anPX", "-A", "acme", "-o", "cputimeraw,qos").stdout.split())
    cost = sum(int(seconds) * {"dear": 60, "normal": 1}[qos] for seconds, qos in rows) * 45 / 3600
    assert usage(site, "acme")[0]["tres"]["money"]["used"] == pytest.approx(cost, abs=0.0051)

    time.sleep(1)
    now = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"
    hours.append({"cpu": "6min", "from": now, "reason": "order 77"})
    money.append({"money": "1", "from": now})
    site.accounts(accounts)
    assert [(it["used"], it["left"]) for it in usage(site, "smith")[0]["tres"]["cpu"]["grants"]] == [(used, 0), (0, 6)]
    site.apply()
    for job in waiting:
        lab.wait_for_job(job, "COMPLETED")
    waits(lab, submit(lab, "smith", "-q normal -t 10"), "AssocGrpCPUMinutesLimit")
    assert lab.run("squeue", "-hj", running, "-o", "%T").stdout.strip() == "SUSPENDED"

    # No balance needs that month, so its records are read for this plan alone.
    long_ago = (datetime.now(UTC) - timedelta(days=70)).replace(day=10)
    job_rows.JobRows(lab).add(job_rows.job(long_ago, long_ago + timedelta(hours=3), account="acme", cpu=2))
    site.settings(prices={"external": [*PRICES, {"from": f"{long_ago:%Y-%m}", "cpu": "0.015"}]})
    assert f"{long_ago:%Y-%m} cost 0.00 EUR, and now costs 0.09 EUR" in site.apply().stdout
    assert "this edit" not in str(site.plan()["warnings"])


def test_two_controllers_draw_on_one_pool(site):
    lab, clusters = site.lab, ("alpha", "beta")
    lab.start_beta()
    site.settings(clusters=list(clusters))
    allocation = {"cpu": "100min", "from": YESTERDAY, "pooled": True}
    site.accounts({"national": MEMBER | {"allocation": allocation}})
    site.apply()
    [on_beta] = burn(lab, "national", cluster="beta")
    site.apply()  # alpha has no job at all, which is not taken for lost records
    assert room(lab, "national", "alpha") == 100 - on_beta

    # What a job on one cluster may still use is not there for the other.
    running = submit(lab, "national", "-q normal -t 70", "sleep 600")
    lab.wait_for_job(running, "RUNNING")
    site.apply()
    waiting = submit(lab, "national", "-q normal -t 40", cluster="beta")
    waits(lab, waiting, "AssocGrpCPUMinutesLimit", "beta")
    lab.cancel(running)
    site.apply()
    lab.wait_for_job(waiting, "COMPLETED", cluster="beta")

    # Neither cluster has used it up by itself.
    [on_alpha] = burn(lab, "national")
    allocation["cpu"] = f"{on_alpha + on_beta - 1}min"
    site.accounts({"national": MEMBER | {"allocation": allocation}})
    site.apply()
    for cluster in clusters:
        waits(lab, submit(lab, "national", "-q normal -t 1", cluster=cluster), "AssocGrpJobsLimit", cluster)
    for entry in usage(site, "national"):
        assert entry["tres"]["cpu"]["used"] == pytest.approx(on_alpha + on_beta, abs=1)

    # Without one cluster's use, the other's stop stays.
    plans = [site.plan("--cluster", "alpha", code=3)]
    site.wrap("sacct", '[[ "$*" = *beta* ]] && exit 1; exec $REAL "$@"')
    plans.append(site.plan(code=3))
    for plan in plans:
        assert (plan["changes"], {hold["code"] for hold in plan["held"]}) == ([], {"usage-unknown"})
    site.unwrap("sacct")
    assert site.plan()["changes"] == []
