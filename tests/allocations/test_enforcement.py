"""No value that sacctsync works out ends a running job or strands one that fits, whatever slurm.conf says."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.daemon.running import Daemon
from tests.lab.job_rows import JobRows, job
from tests.lab.site import Site
from tests.lab.slurm import SAFE, wait_until
from tests.run.planned import findings
from tests.why.asking import EAGER, limits_of, pick, reasons, wait_for_reason, why, why_text

SHORT = "PartitionName=short Nodes=n1 MaxTime=60"
LAST_WEEK = (datetime.now(UTC) - timedelta(days=7)).replace(hour=0, minute=0, second=0, microsecond=0)


@pytest.fixture
def site_with(lab_with, tmp_path):
    def start(*conf):
        lab = lab_with("\n".join([EAGER, *conf]))
        site = Site(tmp_path, lab)
        site.settings(timezone="UTC")
        return site, lab

    return start


def account(user="alice", **keys):
    return {"share": 10, "users": [user], **keys}


def granted(**amounts):
    return {**amounts, "from": str(LAST_WEEK.date())}


def use(lab, hours, name="lab", **tres):
    start = LAST_WEEK + timedelta(hours=1)
    JobRows(lab).add(job(start, start + timedelta(hours=hours), account=name, **tres))


def until_released(site):
    """A job's script, which ends well once `release` is called."""
    return f"until [ -e {release_file(site)} ]; do sleep 0.2; done"


def release_file(site):
    return f"/lab/released-{site.folder.name}"


def release(site):
    site.lab.run("touch", release_file(site))


def runs(lab, options, user="alice"):
    lab.wait_for_job(lab.submit(user, options, "true"), "COMPLETED")


def limit_of(lab, name="lab"):
    return lab.show(f"assoc cluster=alpha account={name} user='\"\"' format=grptresmins")[0]


def allocation_in_status(site, name="lab"):
    [cluster] = json.loads(site.in_process("status", "--format", "json"))["clusters"]
    [row] = [row for row in cluster["associations"] if (row["account"], row["user"]) == (name, "")]
    return row["quotas"][0]


def test_without_safe_jobs_finish_and_the_daemon_stops_later_ones(site_with):
    site, lab = site_with()
    site.settings(schedule={"every": "1d"})
    site.qos({"dear": {"usagefactor": 60}, "spare": {"usagefactor": 0}})
    site.accounts({"lab": account(qos=["normal", "dear", "spare"], allocation=granted(cpu="4min"))})
    daemon = Daemon(site)
    try:
        daemon.run(1)
        assert limit_of(lab) == ""
        # They start after that run, and a second of the first costs 4 CPU-minutes.
        running = [lab.submit("alice", f"-t 30 -q {it}", until_released(site)) for it in ("dear -n 4", "spare")]
        wait_until(lambda: "cpu=0(" in lab.enforced()["lab", "", ""]["GrpTRESRunMins"], "starts are stopped", 120)
        wait_for_reason(lab, lab.submit("alice", "-q normal -t 1"), "AssocGrpCPURunMinutesLimit")
        wait_until(lambda: daemon.metrics().get("findings{allocation-used-up,error}"), "the metrics have followed")
        metrics = daemon.metrics()
    finally:
        daemon.close()
    assert metrics["allocation_enforcement{lab,stopping,alpha,,cpu}"] == 1
    assert 29 * 4 * 3600 < metrics["allocation_overdraft_seconds{lab,alpha,,cpu}"] < 31 * 4 * 3600
    release(site)
    for number in running:
        lab.wait_for_job(number, "COMPLETED")
    quota = allocation_in_status(site)
    assert quota["enforced_by"] == "stopping"
    assert "lacks safe" in quota["enforcement_cause"]
    assert site.plan()["changes"] == findings(site, "limit-not-applied") == []


@pytest.mark.all_versions
def test_an_upgrade_lifts_a_limit_that_was_steered_without_safe(site, lab):
    site.settings(timezone="UTC")
    site.accounts({"lab": account()})
    site.apply()
    shutil.rmtree(site.folder / "state")  # 0.2.0 kept no record of its last apply
    as_in_0_2_0 = "grptresmins=cpu=240"
    if lab.client >= (23, 2):
        as_in_0_2_0 += f" 'comment=sacctsync allocation since={LAST_WEEK:%Y-%m-%d}t00:00:00z total=cpu=240'"
    lab.sacctmgr(f"modify account where name=lab cluster=alpha set {as_in_0_2_0}")
    site.accounts({"lab": account(allocation=granted(cpu="4h"))})
    assert "lacks safe" in site.apply().stdout
    assert limit_of(lab) == ""


@pytest.mark.all_versions
def test_a_job_without_a_time_limit_runs_where_a_limit_would_strand_it(site_with):
    site, lab = site_with("AccountingStorageEnforce=associations,limits,qos,safe", SHORT)
    site.settings(rules={"maxwall": "unlimited"})
    site.qos({"strict": {"flags": ["DenyOnLimit"]}})
    accounts = {"lab": account(qos=["normal", "strict"], allocation=granted(cpu="100000h"))}
    site.accounts(accounts)
    site.apply()
    runs(lab, "-p short -q normal")
    runs(lab, "-p short -q strict")
    assert "DefaultTime" in allocation_in_status(site)["enforcement_cause"]

    # A quota that the files ask for is applied, and named.
    site.accounts(accounts | {"own": account("bob", qos=["normal", "strict"], grptresmins={"cpu": 6_000_000})})
    assert [pick(it, "account", "field") for it in site.plan()["impact"] if it["code"] == "no-default-time"] == [
        ("own", "grptresmins")
    ] * 2
    site.apply()
    endless, too_long = (lab.submit("bob", f"-p short -q {qos}") for qos in ("normal", "strict"))
    wait_for_reason(lab, endless, "AssocGrpCPUMinutesLimit")
    wait_for_reason(lab, too_long, "PartitionTimeLimit")
    for number in (endless, too_long):
        [limit] = limits_of(site, number)
        assert pick(limit, "code", "account", "field") == ("no-default-time", "own", "grptresmins")
    assert "counts as endless in partition short" in why_text(site, endless)
    said = " ".join(finding["message"] for finding in findings(site, "no-default-time"))
    assert f"job {endless}" in said
    assert f"job {too_long}" in said


@pytest.mark.all_versions
def test_a_maxwall_beyond_the_partitions_is_held_if_implied_and_named_if_written(site_with):
    site, lab = site_with(SHORT)
    site.accounts({"lab": account()})
    held = site.run("apply", "--yes", code=3).stdout
    assert "short" in held
    assert "DefaultTime" in held
    runs(lab, "-p short")
    assert findings(site, "no-default-time") == []
    lab.sacctmgr("modify account lab set maxwall=3-0")  # as earlier releases did
    assert "the maxwall that Slurm has for account lab" in site.run("apply", "--yes", code=3).stdout
    lab.sacctmgr("modify account lab set maxwall=-1")

    queued, timed = (lab.submit("alice", f"-p short --hold {options}", "true") for options in ("", "-t 30"))
    site.accounts({"lab": account(maxwall="2-00:00:00")})
    impact = {item["code"]: item for item in site.plan()["impact"]}
    assert "gets 2-00:00:00, but partition short has MaxTime=01:00:00" in impact["no-default-time"]["message"]
    assert impact["job-may-be-stranded"]["jobs"] == [queued]
    site.apply()
    lab.run("scontrol", "release", f"{queued},{timed}")
    later = lab.submit("alice", "-p short", "true")
    lab.wait_for_job(timed, "COMPLETED")
    for number in (queued, later):
        wait_for_reason(lab, number, "PartitionTimeLimit")
        assert pick(limits_of(site, number)[0], "code", "field", "set_by") == ("no-default-time", "maxwall", "file")
    [finding] = findings(site, "no-default-time")
    assert pick(finding, "account", "partition") == ("lab", "short")
    assert {queued, later} == set(finding["message"].rpartition("jobs ")[2].split(", "))

    # The cures that `why` names do work.
    lab.run("scontrol", "update", f"jobid={queued}", "timelimit=10")
    lab.wait_for_job(queued, "COMPLETED")
    lab.run("scontrol", "update", "partitionname=short", "defaulttime=10")
    runs(lab, "-p short")
    assert findings(site, "no-default-time") == []
    assert "its time limit is 2-00:00:00, and partition short allows 01:00:00" in why_text(site, later)


def test_each_limit_that_strands_a_job_without_a_time_limit_is_named_and_no_other(site_with):
    site, lab = site_with(SHORT)
    site.settings(rules={"maxwall": "unlimited"})
    long = {"maxwall": 600}
    exempt = {"flags": ["PartitionTimeLimit"], **long}
    site.qos({"long": long, "barred": long, "exempt": exempt, "brief": {"maxwall": 30}})
    stranding = {
        "wall": {"grpwall": 600},
        "perjob": {"maxtresmins": {"cpu": 600}},
        "running": {"grptresrunmins": {"cpu": 600}},
        "byqos": {"qos": ["long"]},
    }
    harmless = {
        "fits": {"maxwall": 60, "maxtresmins": {"cpu": 600}},
        "unsafe": {"grptresmins": {"cpu": 600}},
        "overridden": {"qos": ["brief"], **long},
        "allowed": {"qos": ["exempt"]},
    }
    keys = stranding | harmless | {"elsewhere": {"qos": ["barred"]}}
    site.accounts({name: account(**values) for name, values in keys.items()})
    site.apply()
    lab.run("scontrol", "update", "partitionname=short", "denyqos=barred")
    for name in harmless:
        runs(lab, f"-p short -A {name}")
    named = []
    by_slurm = (
        "PartitionTimeLimit",
        "AssocMaxCpuMinutesPerJobLimit",
        "AssocGrpCPURunMinutesLimit",
        "PartitionTimeLimit",
    )
    for name, reason in zip(stranding, by_slurm, strict=True):
        number = lab.submit("alice", f"-p short -A {name}", "true")
        wait_for_reason(lab, number, reason)
        named.append(pick(limits_of(site, number)[0], "code", "field"))
        lab.run("scancel", number)  # it would keep the node from the next one
    assert named == [("no-default-time", field) for field in ("grpwall", "maxtresmins", "grptresrunmins", "maxwall")]
    holders = {finding["account"] or finding["qos"] for finding in findings(site, "no-default-time")}
    assert holders == {"wall", "perjob", "running", "long"}


def test_a_free_qos_runs_whatever_is_left_and_only_closing_stops_it(site_with):
    site, lab = site_with(SAFE)
    site.qos({"scavenger": {"usagefactor": 0}})
    allocations = {"lab": {"cpu": "10h"}, "spent": {"cpu": "1h"}, "condo": {"billing": "1h"}}
    accounts = {
        name: account(qos=["normal", "scavenger"], allocation=granted(**it)) for name, it in allocations.items()
    }
    site.accounts(accounts)
    site.apply()
    rows = JobRows(lab)
    start = LAST_WEEK + timedelta(hours=1)
    rows.add(*(job(start, start + timedelta(hours=2), account=name, billing=1) for name in ("spent", "condo")))
    site.apply()
    charged = [lab.submit("alice", f"-A {name} -q normal -n 4 -t 10:00:00") for name in accounts]
    for name in accounts:
        runs(lab, f"-A {name} -q scavenger -n 4 -t 10:00:00")
    wait_until(lambda: all(reasons(lab).get(number, "").startswith("AssocGrp") for number in charged), "the rest wait")
    for number in charged[1:]:
        assert "has used up its allocation" in why_text(site, number)
    shown = why_text(site, "--user", "alice") + site.in_process("status")
    assert "9000000000000001" not in shown.replace(",", "")
    assert findings(site, "undeclared-zero") + findings(site, "limit-not-applied") == []

    queued = lab.submit("alice", "-A spent -q scavenger -t 1 --hold", "true")
    accounts["spent"]["closed"] = True
    site.accounts(accounts)
    site.apply()
    lab.run("scontrol", "release", queued)
    wait_until(lambda: reasons(lab).get(queued, "").startswith("AssocGrp"), "the closing holds the free job")
    assert lab.try_submit("alice", "-A spent -q scavenger -t 1").returncode


def test_used_up_gpu_hours_stop_no_cpu_job_where_a_free_qos_has_its_own_grpjobs(site, lab):
    site.qos({"scavenger": {"usagefactor": 0, "grpjobs": 99}})
    site.accounts({"lab": account(qos=["normal", "scavenger"], allocation=granted(**{"gres/gpu": "0h"}))})
    site.apply()
    runs(lab, "-q normal -t 1")


def test_under_safe_a_job_waits_if_its_price_or_the_running_jobs_leave_too_little(site_with):
    site, lab = site_with(SAFE)
    site.qos({"dear": {"usagefactor": 4}})
    site.accounts(
        {
            "lab": account(qos=["normal", "dear"], allocation=granted(cpu="80min")),
            "busy": account("bob", allocation=granted(cpu="10h", every="year")),
            "other": account("carol", qos=["normal", "dear"]),
        }
    )
    site.apply()
    costly = lab.submit("alice", "-q dear -t 60")
    wait_for_reason(lab, costly, "AssocMaxCpuMinutesPerJobLimit")
    assert [limit["code"] for limit in limits_of(site, costly)] == ["allocation"]
    assert "At the price of this QOS, about 0.333 h are left; the job asks for 1 h" in why_text(site, costly)
    runs(lab, "-q dear -t 15")
    runs(lab, "-q normal -t 60")
    runs(lab, "-q dear -t 3-0", "carol")  # all of the implied maxwall
    assert pick(allocation_in_status(site), "enforced_by", "enforcement_cause") == ("limit", "")

    running = lab.submit("bob", "-t 8:00:00", until_released(site))
    lab.wait_for_job(running, "RUNNING")
    waiting = lab.submit("bob", "-t 4:00:00", "true")
    wait_for_reason(lab, waiting, "AssocGrpCPUMinutesLimit")
    [limit] = limits_of(site, waiting)
    assert (limit["held"], limit["jobs"], limit["clears"]["by"]) == (pytest.approx(480, abs=3), [running], "job-end")
    assert f"are left, of which running jobs hold 8 h (job {running}); the job asks for 4 h" in why_text(site, waiting)
    release(site)
    for number in (running, waiting):
        lab.wait_for_job(number, "COMPLETED")


def test_under_priority_basic_starts_stop_once_the_records_show_it_used_up(site_with):
    site, lab = site_with(SAFE, "PriorityType=priority/basic")
    site.accounts({"lab": account(allocation=granted(cpu="1h")), "own": account("bob", grptresmins={"cpu": 600})})
    site.apply()
    runs(lab, "-t 2:00:00")
    use(lab, 1.89)
    site.apply()
    waiting = lab.submit("alice", "-t 1")
    wait_for_reason(lab, waiting, "AssocGrpJobsLimit")
    assert "account lab has used up its allocation" in why_text(site, waiting)
    quota = allocation_in_status(site)
    assert (quota["enforced_by"], quota["used"]) == ("stopping", pytest.approx(1.89 * 60, abs=1))
    assert "priority/basic" in quota["enforcement_cause"]
    assert [finding["account"] for finding in findings(site, "quota-not-counted")] == ["own"]


@pytest.mark.all_versions
def test_under_assoc_limit_stop_an_allocation_blocks_no_one_and_a_limit_that_does_is_named(site_with):
    site, lab = site_with(SAFE, f"{EAGER},assoc_limit_stop", "PartitionName=twin Nodes=n1")

    def submit(user, options):
        """Not for a named node, since Slurm would then keep only that one back."""
        command = f"cd /tmp && sbatch --parsable -o /dev/null -p debug -t 2:00:00 {options} --wrap true"
        return lab.run("su", user, "-c", command).stdout.strip()

    site.accounts(
        {
            "lab": account(allocation=granted(cpu="1h")),
            "spent": account(allocation=granted(cpu="0h")),
            "billed": account(allocation=granted(billing="0h")),
            "capped": account(grptres={"cpu": 1}),
            "other": account("bob"),
        }
    )
    site.apply()
    for name in ("lab", "spent", "billed"):
        submit("alice", f"-A {name} -n 8")
    lab.wait_for_job(submit("bob", "--nice=1000"), "COMPLETED")
    assert findings(site, "partition-blocked") == []

    blocker = submit("alice", "-A capped -n 8")
    wait_for_reason(lab, blocker, "AssocGrpCpuLimit")
    behind = submit("bob", "--nice=1000")
    wait_for_reason(lab, behind, "Priority")
    [answer] = why(site, behind)["jobs"]
    assert answer["blocked_by"] == blocker
    assert "assoc_limit_stop" in answer["message"]
    [finding] = findings(site, "partition-blocked")
    assert finding["message"].startswith(f"job {blocker} of account capped")
    assert finding["message"].endswith(f"holds up job {behind} in partition debug")
    beside = submit("bob", "--nice=1000 -p twin")
    wait_until(lambda: reasons(lab)[beside] != "None", "Slurm has looked at the job of the other partition")
    assert why(site, beside)["jobs"][0]["blocked_by"] == blocker
    lab.cancel(blocker)
    lab.wait_for_job(behind, "COMPLETED")
