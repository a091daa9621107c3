"""Jobs that wait for other jobs, for decay or for a date, and jobs that do not wait for a limit at all."""

import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.lab.slurm import SAFE, wait_until
from tests.why.asking import EAGER, limits_of, pick, reasons, setting, wait_for_reason, why, why_text

TREE = """
    science:
      share: 10
      grptres: {cpu: 5}
      qos: [normal]
    physics:
      parent: science
      share: 10
      users: [alice, bob]
    optics: {parent: science, share: 10, users: [carol]}
"""


def running(lab, user, options):
    job = lab.submit(user, options)
    wait_until(lambda: job not in reasons(lab), f"job {job} runs")
    return job


def seconds_until(limit):
    return (datetime.fromisoformat(limit["clears"]["time"]) - datetime.now(UTC)).total_seconds()


@pytest.mark.versions(since="24.11", before="25")  # 26.05 starts such a job in spite of the limit
def test_a_heterogeneous_job_whose_parts_fit_only_one_by_one(site, lab):
    site.accounts(TREE)
    site.apply()
    job = lab.submit("alice", "-c 3 -t 20 : -c 3 -t 20")
    found = [limit for part in why(site, job)["jobs"] for limit in part["limits"]]
    assert [pick(limit, "account", "field", "asked") for limit in found] == [("science", "grptres", 6)] * 2


@pytest.mark.all_versions
def test_a_queued_job_keeps_its_association_when_its_user_gets_one_for_the_partition(site, lab):
    site.accounts(TREE)
    site.apply()
    lab.sacctmgr("modify user alice set maxjobs=0")
    earlier = lab.submit("alice", "-p debug -t 20")
    lab.sacctmgr("add user alice cluster=alpha account=physics partition=debug grpjobs=0")
    wait_until(lambda: ("physics", "alice", "debug") in lab.enforced(), "the controller has the new association")
    later = lab.submit("alice", "-p debug -t 20")
    wait_for_reason(lab, earlier, "AssocMaxJobsLimit")
    wait_for_reason(lab, later, "AssocGrpJobsLimit")
    found = [pick(limit, "field", "partition") for job in (earlier, later) for limit in limits_of(site, job)]
    assert found == [("maxjobs", None), ("grpjobs", "debug")]


@pytest.mark.all_versions
def test_a_job_that_waits_for_other_peoples_jobs(site, lab):
    site.accounts(TREE)
    site.apply()
    long, short = running(lab, "bob", "-c 3 -t 90"), running(lab, "carol", "-c 1 -t 30")
    job = lab.submit("alice", "-c 3 -t 20")
    wait_for_reason(lab, job, "AssocGrpCpuLimit")
    assert re.fullmatch(
        rf"Job {job} waits: account science allows 5 CPUs at once \(grptres, accounts.yaml:3\).\n"
        r"  4 are in use, 3 by bob, 1 by carol; the job asks for 3.\n"
        rf"  There is room by [\d :-]+, when job {long} reaches its time limit.\n",
        why_text(site, job),
    )
    [limit] = limits_of(site, job)
    assert pick(limit, "used", "asked", "needed", "used_by") == (4, 3, 7, {"bob": 3, "carol": 1})
    assert (set(limit["jobs"]), limit["file"], limit["line"]) == ({long, short}, "accounts.yaml", 3)
    assert 88 * 60 < seconds_until(limit) <= 91 * 60
    assert "at once (grptres).\n" in why_text(site, job, files=False)

    # Slurm names only the first of these.
    lab.sacctmgr("modify user alice set maxwall=10", "modify qos normal set maxtresperaccount=cpu=4")
    wait_for_reason(lab, job, "AssocMaxWallDurationPerJobLimit")
    found = limits_of(site, job)
    assert [pick(limit, "field", "user", "qos", "used", "set_by", "named_by_slurm") for limit in found] == [
        ("maxwall", "alice", None, None, "hand", True),
        ("maxtresperaccount", None, "normal", 3, "hand", False),
        ("grptres", None, None, 4, "file", False),
    ]
    assert [limit["clears"]["by"] for limit in found] == ["never", "job-end", "job-end"]

    site.write("snapshot.json", site.run("snapshot").stdout)
    for words in ([job], ["--user", "alice"]):
        live, stored = (
            re.sub(r"\d\d:\d\d,", "", why_text(site, *words, *more)) for more in ([], ["--state=snapshot.json"])
        )
        assert stored == live


@pytest.mark.all_versions
def test_each_limit_that_running_jobs_use_up(site, lab):
    site.qos("shared: {}")
    site.accounts(TREE.replace("cpu: 5", "cpu: 50").replace("[normal]", "[shared]"))
    site.apply()
    first = running(lab, "alice", "-c 2 -t 100")
    science, physics, shared = ({"account": "science"}, {"account": "physics"}, {"qos": "shared"})
    table = [
        (science, "grpjobs", None, 1, "AssocGrpJobsLimit"),
        (science, "grptresrunmins", "cpu", 205, "AssocGrpCPURunMinutesLimit"),
        (physics, "maxjobs", None, 1, "AssocMaxJobsLimit"),
        (shared, "grptres", "cpu", 2, "QOSGrpCpuLimit"),
        (shared, "grpjobs", None, 1, "QOSGrpJobsLimit"),
        (shared, "maxjobsperuser", None, 1, "QOSMaxJobsPerUserLimit"),
        (shared, "maxjobsperaccount", None, 1, "MaxJobsPerAccount"),
        (shared, "maxtresperuser", "cpu", 2, "QOSMaxCpuPerUserLimit"),
    ]
    for holder, field, tres, amount, reason in table:
        expected = {"account": None, "user": None, "qos": None, **holder, "field": field, "tres": tres}
        lab.sacctmgr(setting(expected, amount))
        job = lab.submit("alice", "-t 50", "true")
        wait_for_reason(lab, job, reason)
        [limit] = limits_of(site, job)
        assert pick(limit, *expected, "jobs", "doubt") == (*expected.values(), [first], None)
        assert (list(limit["used_by"]), limit["clears"]["by"]) == (["alice"], "job-end")
        lab.sacctmgr(setting(limit, limit["needed"]))
        wait_until(lambda: lab.run("squeue", "-ho", "%i").stdout.split() == [first], f"{field} has let its job run")
        lab.sacctmgr(setting(limit, -1))


def test_a_qos_takes_the_place_of_a_limit_scales_it_or_gives_it_in_percent(site, lab):
    site.qos("{double: {limitfactor: 2}, part: {maxwall: 5}, tenth: {flags: [Relative], maxtresperuser: cpu=10}}")
    site.accounts("physics: {share: 10, users: [alice], qos: [normal, double, tenth], maxtres: cpu=2, maxwall: 60}")
    site.apply()
    lab.run("scontrol", "update", "partition=debug", "qos=part")
    scaled, in_partition = lab.submit("alice", "-q double -c 5 -t 5"), lab.submit("alice", "-p debug -t 70")
    wait_for_reason(lab, scaled, "AssocMaxCpuPerJobLimit")
    wait_for_reason(lab, in_partition, "QOSMaxWallDurationPerJobLimit")
    assert "allows 4 CPUs for each job (maxtres, accounts.yaml:1, 2 times the QOS's limitfactor of 2)" in why_text(
        site, scaled
    )
    assert [pick(limit, "qos", "limit", "file") for limit in limits_of(site, in_partition)] == [("part", 5, "qos.yaml")]

    running(lab, "alice", "-q tenth -c 2 -t 5")
    relative = lab.submit("alice", "-q tenth -c 2 -t 5")
    wait_for_reason(lab, relative, "QOSMaxCpuPerUserLimit")
    assert [pick(limit, "limit", "used", "set_by") for limit in limits_of(site, relative)] == [(3, 2, "file")]


@pytest.mark.parametrize("enforce", ["limits,qos", "safe,qos"])
def test_a_quota_and_who_used_it(files, lab_with, enforce):
    lab = lab_with(f"{EAGER}\nAccountingStorageEnforce={enforce}")
    files.env["PATH"] = f"{lab.bin}:{files.env['PATH']}"
    files.qos("dear: {usagefactor: 6000}")  # a second costs a hundred minutes
    files.accounts(TREE.replace("[normal]", "[normal, dear]"))
    files.apply()
    lab.wait_for_job(lab.submit("carol", "-q dear -t 5", "sleep 2"), "COMPLETED")
    used = wait_until(
        lambda: int(re.match(r"cpu=N\((\d+)\)", lab.enforced()["science", "", ""]["GrpTRESMins"])[1]), "usage shows"
    )
    is_safe = "safe" in enforce
    lab.sacctmgr(f"modify account science set grptresmins=cpu={used // 2 + 50 * is_safe}")
    job = lab.submit("alice", "-t 50", "true")
    wait_for_reason(lab, job, "AssocGrpCPUMinutesLimit")
    [limit] = limits_of(files, job)
    assert (list(limit["used_by"]), limit["clears"]["by"]) == (["carol"], "decay")
    assert seconds_until(limit) == pytest.approx(timedelta(days=7).total_seconds(), rel=0.03)  # one half-life

    lab.sacctmgr(setting(limit, limit["needed"] - 3))
    lab.wait_for_job(lab.submit("root", "-t 1", "sleep 1"), "COMPLETED")  # so the scheduler has looked again
    assert reasons(lab) == {job: "AssocGrpCPUMinutesLimit"}
    lab.sacctmgr(setting(limit, limit["needed"]))
    wait_until(lambda: not reasons(lab), "the job has started")


@pytest.mark.all_versions
def test_reasons_without_a_limit_and_jobs_that_do_not_wait(site, lab):
    site.qos("{extra: {}, fair: {flags: [EnforceUsageThreshold]}}")
    site.accounts("physics: {share: 10, users: [alice], qos: [normal, extra, fair], maxwall: 60}")
    site.apply()
    done = lab.submit("alice", "-t 1", "exit 3")
    lab.wait_for_job(done, "FAILED")
    wait_until(lambda: not lab.run("squeue", "-h").stdout, "the queue is empty")
    assert f"Job {done} does not wait: it has left the queue: failed on 20" in why_text(site, done)
    assert "there is no job 999 on alpha" in why_text(site, 999, code=1)

    first = running(lab, "alice", "-c 8 -t 5")
    assert why_text(site, first) == f"Job {first} does not wait: it is running.\n"
    busy, after = lab.submit("alice", "-t 5"), lab.submit("alice", f"-t 70 -d afterok:{first}")
    array = lab.submit("alice", "-t 5 -H -a 1-9:2")
    wait_for_reason(lab, busy, "Resources")
    assert why_text(site, busy).count("\n") == 1
    assert "the nodes that it needs are busy (Resources; not an accounting limit)" in why_text(site, busy)
    assert "(Dependency; not an accounting limit).\nAlso in the way: account physics allows 01:00:00" in why_text(
        site, after
    )
    site.write("snapshot.json", site.run("snapshot").stdout)
    for source in ([], ["--state", "snapshot.json"]):
        assert "it is held" in why_text(site, f"{array}_3", *source)
        assert f"job {array}_4" in why_text(site, f"{array}_4", *source, code=1)
    assert "not in the queue of alpha when snapshot.json" in why_text(site, done, "--state=snapshot.json", code=1)

    lab.run("scancel", busy, after, array)
    lost, unfair = lab.submit("alice", "-t 5 -q extra"), lab.submit("alice", "-t 5 -q fair")
    barred = lab.submit("alice", "-t 5 -p debug")
    lab.run("scontrol", "update", "partition=debug", "allowqos=extra")
    lab.sacctmgr("modify account physics set qos-=extra", "modify qos fair set usagethreshold=2")
    lab.cancel(first)
    wait_for_reason(lab, lost, "InvalidQOS")
    wait_for_reason(lab, unfair, "QOSUsageThreshold")
    wait_until(lambda: "QOS" in reasons(lab)[barred], "the partition bars the job")
    assert "user alice in physics may not use qos extra; its list has fair, normal" in why_text(site, lost)
    assert "below the usagethreshold of its QOS" in why_text(site, unfair)
    assert "its partition does not allow its QOS" in why_text(site, barred)
    lab.sacctmgr("modify qos fair set usagethreshold=0")
    wait_until(lambda: unfair not in reasons(lab), "the job has started")


@pytest.mark.all_versions
def test_a_closed_account_and_the_date_on_which_it_opens(site, lab):
    site.accounts(TREE)
    site.apply()
    lab.run("scontrol", "update", "partition=main", "state=down")
    job = lab.submit("alice", "-t 5")
    site.settings(timezone="Asia/Tokyo")
    site.accounts(TREE.replace("qos: [normal]", "from: 2900-02-01"))
    site.apply()
    lab.run("scontrol", "update", "partition=main", "state=up")
    wait_for_reason(lab, job, "AssocGrpJobsLimit")
    [limit] = limits_of(site, job)
    assert limit["message"] == "account science is closed: it opens on 2900-02-01 (accounts.yaml:4)"
    assert (limit["code"], limit["clears"]) == ("closed", {"by": "date", "time": "2900-02-01T00:00:00+09:00"})
    assert "waits: account science is closed: " in why_text(site, job, files=False)
    [alice] = why(site, "--user", "alice")["users"]
    assert (alice["can_submit"], lab.try_submit("alice").returncode) == (False, 1)
    assert [barrier["code"] for barrier in alice["accounts"][0]["barriers"]] == ["not-yet-open"]


@pytest.mark.all_versions
def test_an_allocation_that_is_used_up_waits_for_the_next_period(site, lab):
    site.settings(timezone="UTC")
    site.accounts("physics: {share: 10, users: [alice], allocation: {cpu: 0h, every: year}}")
    site.apply()
    job = lab.submit("alice", "-t 5")
    wait_for_reason(lab, job, "AssocGrpJobsLimit")
    assert why_text(site, job) == (
        f"Job {job} waits: account physics has used up its allocation (accounts.yaml:1).\n"
        f"  The next period starts on {datetime.now(UTC).year + 1}-01-01 00:00.\n"
    )
    has_marks = lab.client >= (23, 2)
    if has_marks:  # the record of the last apply still knows whose limit it is
        lab.sacctmgr("modify account where name=physics set comment=overwritten")
        assert limits_of(site, job)[0]["code"] == "allocation"
        site.apply()
    shutil.rmtree(site.folder / "state")
    assert limits_of(site, job, files=False)[0]["code"] == ("allocation" if has_marks else "limit")


def test_an_allocation_with_too_little_left_for_the_job(files, lab_with):
    lab = lab_with(SAFE + EAGER)
    files.env["PATH"] = f"{lab.bin}:{files.env['PATH']}"
    files.accounts("physics: {share: 10, users: [alice], allocation: {cpu: 2h, every: month}}")
    files.apply()
    job = lab.submit("alice", "-c 2 -t 90")
    wait_for_reason(lab, job, "AssocGrpCPUMinutesLimit")
    assert (
        "too little left of its allocation of cpu (accounts.yaml:1).\n"
        "  About 2 h are left; the job asks for 3 h.\n"
        "  Waiting does not help: no period grants that much."
    ) in why_text(files, job)
    files.accounts("physics: {share: 10, users: [alice], allocation: {cpu: 2h, every: month, carry_over: 50%}}")
    assert "the job asks for 3 h.\n  The next period starts on " in why_text(files, job)
