"""A closing or a block holds on every partition and under every QOS, also while the controller is down."""

import time

import pytest

from tests.lab.site import Site
from tests.lab.slurm import wait_until
from tests.ownership.asking import LATER, day, is_accepted, let_start, own, starts, waiting

PROMPT = "SchedulerParameters=sched_interval=1,batch_sched_delay=0\nMessageTimeout=2\n"


@pytest.mark.all_versions
def test_a_closed_member_is_closed_on_a_partition_that_the_files_do_not_name(site, lab):
    def accepted(account):
        return [is_accepted(lab, user, f"-A {account} -p debug") for user in ("alice", "bob", "carol")]

    everyone = {"share": 2, "users": ["alice", "bob", "carol"]}
    site.accounts({"lab": everyone, "other": everyone})
    site.apply()
    lab.sacctmgr("add user alice,bob,carol account=lab,other cluster=alpha partition=debug maxjobs=3")
    queued = lab.submit("bob", f"-A lab -p debug {LATER}")
    closed = {"alice": {"closed": True}, "bob": {"until": day(-2)}, "carol": {}}
    site.accounts({"lab": {"share": 2, "users": closed}, "other": everyone})
    site.apply()
    assert (accepted("lab"), accepted("other")) == ([False, False, True], [True, True, True])
    let_start(lab, queued)
    assert not starts(lab, queued)

    site.accounts({"lab": everyone, "other": everyone})
    site.apply()
    assert accepted("lab") == [True, True, True]
    assert own(lab, "lab/bob/debug", "maxjobs,grpjobs,grpsubmit") == "3||"


def with_a_leaver(site, qos):
    """bob has left, and has a queued job, whose id is returned."""
    site.settings(prune=["users"])
    site.qos({"normal": qos})
    site.accounts("lab: {share: 2, users: [alice, bob]}")
    site.apply()
    queued = site.lab.submit("bob", LATER)
    site.accounts("lab: {share: 2, users: [alice]}")
    site.apply()
    return queued


def test_a_leaver_is_refused_although_the_qos_has_its_own_grpsubmitjobs(site, lab):
    queued = with_a_leaver(site, {"grpsubmitjobs": 50})
    assert lab.try_submit("bob").returncode == 1
    let_start(lab, queued)
    assert starts(lab, queued)
    site.accounts("lab: {share: 2, users: [alice, bob]}")
    site.apply()
    assert starts(lab, lab.submit("bob"))


def test_a_leaver_whom_no_limit_refuses_starts_nothing_after_the_jobs_from_before(site, lab):
    queued = with_a_leaver(site, {"grpsubmitjobs": 50, "maxsubmitjobsperuser": 50, "maxsubmitjobsperaccount": 50})
    time.sleep(1.1)  # Slurm's times are whole seconds
    late = lab.submit("bob", LATER)
    site.apply()
    let_start(lab, queued)
    assert starts(lab, queued)
    lab.cancel(queued)
    site.apply(code=None)
    let_start(lab, late)
    assert not starts(lab, late)
    lab.cancel(late)
    site.apply()
    assert lab.members("lab") == ["alice"]


def add_to_conf(lab, line):
    """For a line that names what must be in the database first. The controller reads it at its next start."""
    with (lab.data / "etc/slurm/slurm.conf").open("a") as conf:
        conf.write(f"{line}\n")


def start_controller(lab):
    lab.start("slurmctld")
    wait_until(lambda: lab.run("squeue", check=False).returncode == 0, "the controller is back")


def test_no_account_is_removed_while_its_controller_is_down(lab_with, tmp_path):
    lab = lab_with(PROMPT)
    site = Site(tmp_path, lab)
    site.settings(clusters=["alpha", "beta"], prune=["users", "accounts"])
    site.accounts({name: {"share": 2, "users": ["alice"]} for name in ("kept", "reserved", "allowed")})
    site.apply()
    add_to_conf(lab, "PartitionName=condo Nodes=n1 AllowAccounts=allowed")
    reservation = "reservationname=course", "accounts=reserved", "starttime=now+1day", "duration=60", "nodes=n1"
    lab.run("scontrol", "create", "reservation", *reservation)
    lab.stop("slurmctld", "TERM")

    site.accounts("kept: {share: 2, users: [alice]}")
    site.apply()
    assert set(lab.accounts()) == {"kept", "reserved", "allowed"}
    assert set(lab.accounts("beta")) == {"kept"}  # it never had a controller
    assert waiting(site.plan()["deferred"]) >= {("reserved", "controller-down"), ("allowed", "controller-down")}

    start_controller(lab)
    site.apply(code=3)
    assert waiting(site.plan(code=3)["held"]) == {("reserved", "reservation"), ("allowed", "partition")}
    assert [lab.members(account) for account in ("reserved", "allowed")] == [["alice"], ["alice"]]
    assert "ReservationName=course" in lab.run("scontrol", "show", "reservation").stdout


def test_closings_hold_under_a_partitions_qos_that_no_controller_can_name(lab_with, tmp_path):
    def close(*names):
        site.accounts({name: {"share": 2, "users": ["alice"], "closed": name in names} for name in ("early", "late")})

    lab = lab_with(PROMPT)
    site = Site(tmp_path, lab)
    site.qos("cap: {grpjobs: 50}")
    close()
    site.apply()
    add_to_conf(lab, "PartitionName=capped Nodes=n1 QOS=cap")
    lab.stop("slurmctld", "TERM")
    start_controller(lab)
    queued = [lab.submit("alice", f"-A {account} -p capped {LATER}") for account in ("early", "late")]
    close("early")
    site.apply()

    lab.stop("slurmctld", "TERM")
    assert site.plan()["changes"] == []
    close("early", "late")
    site.apply()
    start_controller(lab)
    for job in queued:
        let_start(lab, job)
    assert [starts(lab, job) for job in queued] == [False, False]


def test_no_account_is_removed_on_a_remote_cluster_whose_controller_was_shut_down(lab_with, tmp_path):
    """A controller that ends cleanly takes its address out of the database."""
    lab = lab_with(PROMPT)
    site = Site(tmp_path, lab)
    site.settings(clusters=["alpha"], prune=["users", "accounts"])
    site.accounts({name: {"share": 2, "users": ["alice"]} for name in ("kept", "old")})
    site.apply()
    lab.stop("slurmctld", "TERM")
    wait_until(lambda: lab.show("cluster alpha format=cluster,controlhost") == ["alpha|"], "alpha has no address")
    add_to_conf(lab, "ClusterName=beta")  # from here on, this host belongs to the other cluster

    site.accounts("kept: {share: 2, users: [alice]}")
    site.apply()
    assert set(lab.accounts()) == {"kept", "old"}
    assert ("old", "controller-down") in waiting(site.plan()["deferred"])
