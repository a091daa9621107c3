"""Stranded jobs and limits below use, judged by what the real scheduler then does."""

import json
import re

import pytest
import yaml

from tests.lab.slurm import wait_until

HELD_BY_A_LIMIT = re.compile(r"Assoc|QOS|InvalidQOS|Max|Job's QOS not permitted")

QOS = {name: {} for name in ("taken", "short", "few", "floor", "pool")}
QOS |= {"long": {"maxwall": 600}, "wide": {"maxtres": {"cpu": 8}}, "double": {"limitfactor": 2}}
QOS |= {"cheap": {"usagefactor": 0.25}, "roomy": {"grptres": {"cpu": 8}}, "many": {"maxjobsperuser": 50}}
QOS |= {"dear": {"usagefactor": 4}, "safe": {"usagefactor": 4, "flags": ["UsageFactorSafe"]}}
QOS |= {"safecheap": {"usagefactor": 0.25, "flags": ["UsageFactorSafe"]}}
LOWERED_QOS = QOS | {
    "short": {"maxwall": 10},
    "few": {"maxtresperuser": {"cpu": 1}},
    "floor": {"mintres": {"cpu": 2}},
    "pool": {"grptres": {"cpu": 1}},
}
# Each account's new values. The accounts that start with "under" are children of the one that they name.
LOWERED = {
    "wall": {"maxwall": 60},
    "cpus": {"maxtres": {"cpu": 1}},
    "pernode": {"maxtrespernode": {"cpu": 1}},
    "minutes": {"maxtresmins": {"cpu": 15}},
    "group": {"grptres": {"cpu": 1}},
    "scaled": {"grptres": {"cpu": 1}},
    "running": {"grptresrunmins": {"cpu": 15}},
    "closed": {"maxjobs": 0},
    "spent": {"grptresmins": {"cpu": 0}},
    "nogpu": {"grptresmins": {"gres/gpu": 0}},
    "loses": {"qos": ["normal"]},
    "mover": {"parent": "wall"},
    "plain": {},
    "underwall": {},
    "undergroup": {},
}
STRANDED = [
    "-A wall -t 61",
    "-A underwall -t 120",
    "-A mover -t 120",
    "-A cpus -t 5 -c 2",
    "-A cpus -t 5 -c 3 -q double",
    "-A pernode -t 5 -c 2",
    "-A minutes -t 8 -c 2",
    "-A minutes -t 8 -c 2 -q cheap",
    "-A minutes -t 4 -c 2 -q safe",
    "-A undergroup -t 5 -c 2",
    "-A running -t 8 -c 2",
    "-A closed -t 5",
    "-A spent -t 5",
    "-A loses -t 5 -q taken",
    "-A plain -t 11 -q short",
    "-A plain -t 5 -c 2 -q few",
    "-A plain -t 5 -q floor",
    "-A plain -t 5 -c 2 -q pool",
]
SPARED = [
    "-A wall -t 60",
    "-A underwall -t 120 -q long",
    "-A cpus -t 5 -c 2 -q wide",
    "-A cpus -t 5 -c 2 -q double",
    "-A minutes -t 4 -c 2 -q dear",
    "-A minutes -t 8 -c 2 -q safecheap",
    "-A undergroup -t 5 -c 2 -q roomy",
    "-A scaled -t 5 -c 2 -q double",
    "-A closed -t 5 -q many",
    "-A nogpu -t 5",
    "-A loses -t 5",
    "-A plain -t 10 -q short",
]


@pytest.fixture
def lab(lab_with):
    """By default the scheduler looks at every job only once a minute."""
    return lab_with("SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0,bf_interval=1")


def accounts(lowered):
    tree = {name: {"share": 10, "users": ["alice"], **(values if lowered else {})} for name, values in LOWERED.items()}
    for name in ("wall", "group"):
        tree[f"under{name}"]["parent"] = name
    for values in tree.values():
        values.setdefault("qos", ["normal", *QOS])
    return tree


def queue(lab):
    return dict(row.split("|", 1) for row in lab.run("squeue", "-ho", "%i|%r").stdout.splitlines())


def jobs_with(code, plan):
    return {job for item in plan["impact"] if item["code"] == code for job in item["jobs"]}


def held_once_the_rest_has_run(lab):
    lab.run("scontrol", "update", "partition=main", "state=up")

    def settled():
        reasons = queue(lab)
        return all(map(HELD_BY_A_LIMIT.match, reasons.values())) and [set(reasons)]

    return wait_until(settled, "only jobs that a limit holds are left")[0]


def test_the_stranded_jobs_are_those_that_slurm_then_holds(site, lab):
    site.qos(QOS)
    site.accounts(accounts(lowered=False))
    site.apply()
    lab.run("scontrol", "update", "partition=main", "state=down")
    jobs = {options: lab.submit("alice", options, "true") for options in STRANDED + SPARED}
    site.write("snapshot.json", site.run("snapshot").stdout)

    site.qos(LOWERED_QOS)
    site.accounts(accounts(lowered=True))
    plan = site.plan()
    assert site.plan("--state", "snapshot.json")["impact"] == plan["impact"]
    assert not jobs_with("job-may-be-stranded", plan)
    applied = json.loads(site.run("apply", "--yes", "--format", "json").stdout)
    assert applied["impact"] == plan["impact"]
    assert site.plan()["changes"] == site.plan()["impact"] == []

    def named(ids):
        return sorted(options for options, job in jobs.items() if job in ids)

    assert named(held_once_the_rest_has_run(lab)) == named(jobs_with("job-stranded", plan)) == sorted(STRANDED)

    # Those jobs are not this plan's doing.
    site.accounts(yaml.safe_dump(accounts(lowered=True)).replace("maxwall: 60", "maxwall: 30"))
    assert site.plan()["changes"]
    assert site.plan()["impact"] == []


def test_a_job_without_a_time_limit_of_its_own_cannot_be_told_from_one_that_asks_for_maxwall(site, lab):
    site.accounts("physics: {share: 10, maxwall: 600, users: [alice]}")
    site.apply()
    lab.run("scontrol", "update", "partition=main", "state=down")
    fitted, explicit = lab.submit("alice", "", "true"), lab.submit("alice", "-t 600", "true")
    site.accounts("physics: {share: 10, maxwall: 60, users: [alice]}")
    plan = site.plan()
    assert (jobs_with("job-may-be-stranded", plan), jobs_with("job-stranded", plan)) == ({fitted, explicit}, set())
    assert f"! jobs {explicit}, {fitted} of user alice may not start" in site.apply().stdout
    assert held_once_the_rest_has_run(lab) == {explicit}


def test_running_work_over_a_group_limit_and_a_move_that_brings_it(site, lab):
    tree = """
        physics: {{share: 10, users: [alice], {physics}}}
        small: {{share: 10, grptres: {{cpu: 2}}}}
        optics: {{share: 10, users: [bob], {optics}}}
    """
    site.accounts(tree.format(physics="", optics=""))
    site.apply()
    running = [lab.submit("alice", "-c 2"), lab.submit("alice", "-c 2"), lab.submit("bob", "-c 3")]
    for job in running:
        lab.wait_for_job(job, "RUNNING")
    site.accounts(tree.format(physics="grptres: {cpu: 3}, grpjobs: 2", optics="parent: small"))
    found = [item for item in site.plan()["impact"] if item["code"] != "share-shift"]
    assert [[item[name] for name in ("code", "account", "field", "tres", "limit", "used")] for item in found] == [
        ["running-over-limit", "physics", "grptres", "cpu", 3, 4],
        ["running-over-limit", "small", "grptres", "cpu", 2, 3],
    ]
    site.apply()
    enforced = lab.enforced()
    assert enforced["physics", "", ""]["GrpTRES"].startswith("cpu=3(4),")
    assert enforced["small", "", ""]["GrpTRES"].startswith("cpu=2(3),")
    assert lab.run("squeue", "-ho", "%T").stdout.split() == ["RUNNING"] * 3


def test_a_quota_below_present_usage(site, lab):
    site.qos("{dear: {usagefactor: 600}, gratis: {usagefactor: 0}}")  # a second costs ten minutes
    site.accounts("physics: {share: 10, qos: [normal, dear, gratis], users: [alice]}")
    site.apply()
    lab.wait_for_job(lab.submit("alice", "-q dear -t 5", "sleep 2"), "COMPLETED")
    used = wait_until(
        lambda: int(re.match(r"cpu=N\((\d+)\)", lab.enforced()["physics", "", ""]["GrpTRESMins"])[1]), "usage shows"
    )
    lab.run("scontrol", "update", "partition=main", "state=down")
    job = lab.submit("alice", "-t 5", "true")
    lab.submit("alice", "-t 5 -q gratis", "true")

    site.accounts(f"physics: {{share: 10, qos: [normal, dear, gratis], users: [alice], grptresmins: cpu={used + 1}}}")
    assert site.plan()["impact"] == []
    site.accounts("physics: {share: 10, qos: [normal, dear, gratis], users: [alice], grptresmins: cpu=5}")
    quota, stranded = site.plan()["impact"]
    assert (quota["code"], quota["account"], quota["limit"]) == ("quota-below-usage", "physics", 5)
    assert quota["used"] == used
    assert (stranded["code"], set(stranded["jobs"])) == ("job-stranded", {job})
    site.apply()
    assert held_once_the_rest_has_run(lab) == {job}
    assert queue(lab)[job] == "AssocGrpCPUMinutesLimit"


def test_a_partitions_qos_overrides_the_association(site, lab):
    site.qos("generous: {maxwall: 600}")
    site.accounts("physics: {share: 10, users: [alice]}")
    site.apply()
    lab.run("scontrol", "update", "partition=main", "state=down")
    lab.run("scontrol", "update", "partition=debug", "state=down", "qos=generous")
    bound, _, either = (lab.submit("alice", f"-p {name} -t 120", "true") for name in ("main", "debug", "main,debug"))
    too_wide = lab.submit("alice", "-p debug -t 5 -c 2", "true")
    site.accounts("physics: {share: 10, users: [alice], maxwall: 60, maxtres: cpu=1}")
    plan = site.plan()
    assert jobs_with("job-may-be-stranded", plan) == {either}
    assert jobs_with("job-stranded", plan) == {bound, too_wide}
    site.apply()
    lab.cancel(either)
    lab.run("scontrol", "update", "partition=debug", "state=up")
    assert held_once_the_rest_has_run(lab) == {bound, too_wide}


def test_a_running_job_that_a_limit_will_end_is_named_also_by_the_daemon(site, lab):
    site.accounts("physics: {share: 10, users: [alice]}")
    site.apply()
    long, short = lab.submit("alice", "-n 4 -t 30"), lab.submit("alice", "-n 1 -t 2")
    lab.wait_for_job(long, "RUNNING")
    lab.wait_for_job(short, "RUNNING")
    site.accounts("physics: {share: 10, users: [alice], maxtresmins: {cpu: 2}}")
    assert jobs_with("job-cut-short", site.plan()) == {long}
    assert f"the running job {long} of user alice will be ended" in site.run("daemon", "--once").stderr
    assert site.plan()["changes"] == []
