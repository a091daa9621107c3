"""A real job for each reason that names a limit. Slurm is the judge: of the reason, and of what starts the job."""

import re
import time

import pytest

from tests.lab.slurm import wait_until
from tests.why.asking import EAGER, limits_of, pick, reasons, setting, why

WIDE_NODE = """
SelectTypeParameters=CR_CPU_Memory
GresTypes=gpu,nic
Licenses=matlab:500
AccountingStorageTRES=gres/nic,ic/sysfs,bb/lua,license/matlab
SlurmdSpoolDir=/lab/spool-%n
NodeName=wide NodeAddr=127.0.0.1 Port=7005 CPUs=64 RealMemory=64000 Gres=nic:64
PartitionName=wide Nodes=wide
"""
MINUTES = 10
# By TRES: how much a job asks for, and with which options. It asks for no energy, and for no TRES of another kind.
REQUESTS = {
    "cpu": (2, ""),
    "mem": (200, ""),
    "node": (1, ""),
    "billing": (2, ""),
    "gres/nic": (2, "--gres=nic:2"),
    "license/matlab": (2, "-L matlab:2"),
    "bb/lua": (2048, "--bb='#BB_LUA pool=fast capacity=2GiB'"),
}
OF_BOTH = ("grptres", "grptresmins", "grptresrunmins", "maxtres", "maxtrespernode", "maxtresmins")
OF_QOS = ("maxtresperuser", "maxtresperaccount", "mintres")
OF_NEWER_QOS = ("maxtresrunminsperuser", "maxtresrunminsperaccount")
NAMES_A_LIMIT = re.compile(r"(Assoc|QOS|Max)\w+")


def too_tight(field, tres):
    amount = REQUESTS[tres][0] if tres in REQUESTS else 0
    if field == "mintres":
        return amount + 1
    if field == "grptresmins" or not tres:
        return MINUTES - 1 if field == "maxwall" else 0
    return amount * (MINUTES if "mins" in field else 1) - 1


def cases(lab):
    """Each as whether a QOS has it, the field and the TRES."""
    of_qos = (*OF_BOTH, *OF_QOS, *(OF_NEWER_QOS if lab.client >= (24, 5) else ()))
    found = [(False, field, tres) for field in OF_BOTH for tres in REQUESTS]
    found += [(True, field, tres) for field in of_qos for tres in REQUESTS]
    found += [(True, "mintres", "energy"), (True, "mintres", "ic/sysfs")]
    found += [(False, field, None) for field in ("grpjobs", "grpwall", "maxjobs", "maxwall")]
    found += [(True, field, None) for field in ("grpjobs", "grpwall", "maxjobsperuser", "maxjobsperaccount", "maxwall")]
    return found


def batch(lab, commands):
    lab.run("sacctmgr", "-i", stdin="".join(f"{command}\n" for command in commands))


@pytest.mark.all_versions
def test_why_names_the_limit_that_squeue_names_and_raising_it_starts_the_job(files, lab_with):
    lab = lab_with(EAGER + WIDE_NODE)
    files.env["PATH"] = f"{lab.bin}:{files.env['PATH']}"
    lab.run("slurmd", "-N", "wide")
    lab.run("scontrol", "update", "partition=wide", "state=down")
    table = {f"c{number}": case for number, case in enumerate(cases(lab))}
    names = ",".join(table)
    roomy = "grptres=cpu=1000 maxjobs=500 maxwall=600 maxtresperjob=cpu=50"
    batch(
        lab,
        [
            f"add qos {names}",
            f"add account top cluster=alpha qos={names} {roomy}",
            f"add account {names} cluster=alpha parent=top",
            f"add user alice account={names} cluster=alpha",
        ],
    )
    submit = f"sbatch --parsable -o /dev/null -p wide -c 2 --mem=200 -t {MINUTES} --wrap true"
    script = "".join(f"{submit} -A {n} -q {n} {REQUESTS.get(case[2], (0, ''))[1]}\n" for n, case in table.items())
    ids = lab.run("su", "alice", "-c", "cd /tmp && sh -e", stdin=script).stdout.split()
    set_limits = {
        job: {"account": None if of_qos else name, "user": None, "qos": name if of_qos else None}
        | {"field": field, "tres": tres, "limit": too_tight(field, tres)}
        for job, (name, (of_qos, field, tres)) in zip(ids, table.items(), strict=True)
    }
    batch(lab, [setting(limit, limit["limit"]) for limit in set_limits.values()])
    lab.run("scontrol", "update", "partition=wide", "state=up")

    def all_held():
        found = reasons(lab)
        assert found.keys() == set_limits.keys(), str([set_limits[job] for job in set_limits.keys() - found.keys()])
        return all(map(NAMES_A_LIMIT.fullmatch, found.values())) and found

    held = wait_until(all_held, "a limit holds each job")
    assert len(set(held.values())) >= len(held) - 3  # nearly each case has a reason of its own

    def answers_while_held():
        """A job with a burst buffer shows another reason now and then."""
        found = {answer["job"]: answer for answer in why(files, "--user", "alice", files=False)["jobs"]}
        return {job: answer["reason"] for job, answer in found.items()} == held and found

    answers = wait_until(answers_while_held, "why sees the reasons that squeue names")
    for job, expected in set_limits.items():
        if pick(expected, "field", "tres") == ("maxtres", "node"):
            expected |= {"field": "maxnodes", "tres": None}
        found = [pick(limit, *expected, "named_by_slurm", "doubt") for limit in answers[job]["limits"]]
        assert (answers[job]["reason"], found) == (held[job], [(*expected.values(), True, None)])
    for job in ids[::20]:
        assert limits_of(files, job, files=False) == answers[job]["limits"]

    # Every job is also under the limits of `top`. Raising those starts none.
    lab.sacctmgr("modify account top set grptres=cpu=2000 maxjobs=900 maxwall=900 maxtresperjob=cpu=60")
    time.sleep(2)
    assert wait_until(all_held, "a limit holds each job again") == held
    batch(lab, [setting(answer["limits"][0], answer["limits"][0]["needed"]) for answer in answers.values()])
    wait_until(lambda: not reasons(lab), "every job has started")
    started = "squeue", "-ht", "running,completing,completed,stage_out", "-o", "%i"
    wait_until(lambda: set(lab.run(*started).stdout.split()) == set(ids), "the jobs with a burst buffer run too")
