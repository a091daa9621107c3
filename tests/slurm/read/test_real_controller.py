"""The readers on real Slurm, with real jobs."""

import pytest

from sacctsync.errors import SlurmError
from sacctsync.model.controller import Buffer, Pool, SlurmConf
from sacctsync.model.fields import ASSOCIATION_FIELDS
from sacctsync.model.state import Key
from sacctsync.slurm.client import Slurm
from sacctsync.slurm.read.controller import read_associations_again, read_controller
from tests.lab.slurm import wait_until

PER_JOB = {
    "maxwall": 90,
    "maxnodes": 2,
    "maxtres": {"cpu": 16, "gres/gpu:a100": 0},
    "maxtrespernode": {"mem": 16384},
    "maxtresmins": {"cpu": 9999},
    "maxjobs": 5,
    "maxjobsaccrue": 3,
    "maxsubmitjobs": 20,
    "minpriothreshold": 4,
    "priority": 3,
}
IN_ALL = {
    "share": 30,
    "grpjobs": 6,
    "grpjobsaccrue": 7,
    "grpsubmitjobs": 30,
    "grptres": {"bb/lua": 10240, "node": 3},
    "grptresmins": {"cpu": 1000, "mem": 2**33},
    "grptresrunmins": {"cpu": 800},
    "grpwall": 500,
}


@pytest.mark.all_versions
def test_all_that_a_busy_controller_holds_is_read(lab, version):
    younger = {"tresdecayhalflife"}
    assert {*PER_JOB, *IN_ALL, *younger} == {name for name, field in ASSOCIATION_FIELDS.items() if field.controller}
    lab.sacctmgr(
        "add qos hi priority=5 maxtres=node=2,cpu=4 mintres=cpu=1 grptresmins=cpu=100 maxjobsperuser=3",
        "add account Phys cluster=alpha fairshare=30 maxwall=1:30:00 maxtres=node=2,cpu=16,gres/gpu:a100=0 "
        "maxtrespernode=mem=16G maxtresmins=cpu=9999 maxjobs=5 maxjobsaccrue=3 maxsubmitjobs=20 minpriothresh=4 "
        "priority=3 grpjobs=6 grpjobsaccrue=7 grpsubmitjobs=30 grptres=bb/lua=10G,node=3 "
        "grptresmins=cpu=1000,mem=8P grptresrunmins=cpu=800 grpwall=500",
        "add account 'two words' cluster=alpha parent=phys fairshare=parent",
        "add user alice,ghost account=phys cluster=alpha",
        "add user bob account=phys cluster=alpha partition=debug",
    )
    if lab.client >= (23, 2):
        lab.sacctmgr("modify account phys set 'comment=a MaxJobs=3\nClusterName=alpha Account=x'")
    running = lab.submit("alice", "-c2 -t10 -J 'a|b\nc'", "#BB_LUA pool=fast capacity=2GiB\nsleep 600")
    held = lab.submit("alice", "--hold --array=1-5 --partition=main,debug --mem=1536M")
    suspended = lab.submit("bob", "--partition=debug")
    wait_until(lambda: lab.run("squeue", "-ho", "%i", "-tR").stdout.count("\n") == 2, "both jobs run")
    lab.run("scontrol", "suspend", suspended)
    lab.run("scontrol", "update", "partition=debug", "hidden=yes", "qos=hi")
    lab.run("scontrol", "update", "nodename=n3", "state=drain", "reason=fan State=IDLE")

    slurm = Slurm(lab.bin)
    found = read_controller(slurm, "alpha", local=True, detail=True)

    assert found.unreadable == ()
    limits = {key[1:]: record.limits for key, record in found.associations.items()}
    assert limits == {
        ("root", "", ""): {},
        ("root", "root", ""): {},
        ("phys", "", ""): PER_JOB | IN_ALL,
        ("two words", "", ""): PER_JOB | {"share": "parent"},
        ("phys", "alice", ""): PER_JOB,
        ("phys", "ghost", ""): PER_JOB,
        ("phys", "bob", "debug"): PER_JOB,
    }
    assert found.associations[Key("alpha", "phys", "alice")].usage["grpsubmitjobs"] == 6
    assert {name: record.limits for name, record in found.qos.items()} == {
        "normal": {},
        "hi": {"priority": 5, "maxnodes": 2, "maxtres": {"cpu": 4}, "mintres": {"cpu": 1}, "grptresmins": {"cpu": 100}},
    }
    assert found.users_without_uid == {"ghost"}
    assert found.partition_qos == {"hi"}

    jobs = {job.id: job for job in found.jobs}
    assert {name: (job.user, job.partitions, job.pending, job.minutes) for name, job in jobs.items()} == {
        running: ("alice", ("main",), False, 10),
        f"{held}_[1-5]": ("alice", ("main", "debug"), True, 90),
        suspended: ("bob", ("debug",), False, 90),
    }
    assert jobs[running].tres.items() >= {"cpu": 2, "node": 1, "bb/lua": 2048}.items()
    assert (jobs[f"{held}_[1-5]"].tres["mem"], jobs[f"{held}_[1-5]"].reason) == (1536, "JobHeldUser")

    (buffer,) = found.buffers
    assert buffer == Buffer(running, "phys", "alice", "main", "lua", "fast", 2 * 2**30, buffer.state)
    assert found.pools == (Pool("lua", "fast", 1000 * 2**30, 998 * 2**30, 2 * 2**30),)
    assert [node.name for node in found.nodes if "drain" in node.state] == ["n3"]
    assert found.nodes[2].reason.startswith("fan State=IDLE [root@")
    assert found.nodes[0].tres == {"billing": 8, "cpu": 8, "mem": 8000}
    assert found.conf == SlurmConf(7 * 86400, 60, "none", ("associations", "limits", "qos"))

    remote = read_controller(slurm, "alpha", local=False, detail=False)
    assert ({job.id for job in remote.jobs}, len(remote.buffers), remote.conf) == (set(jobs), 1, None)
    again = read_associations_again(slurm, "alpha", remote, local=False)
    assert {key[1:]: r.limits for key, r in again.associations.items()} == limits
    with pytest.raises(SlurmError, match="beta"):
        read_controller(slurm, "beta", local=False, detail=False)
