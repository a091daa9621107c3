"""A Slurm without munge, and the shipped units under a real systemd, on a host that has only sackd."""

import subprocess

import pytest

from tests.lab.site import BEFORE_WRITE, Site
from tests.lab.slurm import wait_until
from tests.lab.sssd_site import entries, lose_the_cache_and_then_the_directory

on_the_head_node = pytest.mark.versions(since="24.11", before="25")


def shown(head, unit, setting):
    return head.run("systemctl", "show", "--value", "--property", setting, unit).stdout.strip()


def journal(head, unit):
    return head.run("journalctl", "--output=cat", "--unit", unit).stdout


def run_once(head):
    """The exit code of sacctsync-once.service."""
    head.run("systemctl", "start", "sacctsync-once", check=False)
    return int(shown(head, "sacctsync-once", "ExecMainStatus"))


def submit(head, user):
    words = ["--parsable", "--chdir=/tmp", "--output=/dev/null", "--nodelist=n1", "--time=10", "--wrap=sleep 600"]
    return head.run("sbatch", *words, user=user, check=False)


@pytest.mark.versions(since="25")
def test_a_leaver_keeps_a_running_job_and_is_removed_after_it(tmp_path, lab):
    assert lab.pid("munged") == ""
    site = Site(tmp_path, lab)
    site.settings(prune=["users"])
    site.accounts("physics: {share: 5, users: [alice, bob]}\n")
    site.apply()
    job = lab.submit("bob")
    lab.wait_for_job(job, "RUNNING")

    site.accounts("physics: {share: 5, users: [alice]}\n")
    site.apply()
    assert "AssocGrpSubmitJobsLimit" in lab.try_submit("bob").stderr
    lab.wait_for_job(job, "RUNNING")
    lab.cancel(job)
    site.apply()
    assert lab.members("physics") == ["alice"]


@on_the_head_node
def test_the_timers_service_follows_the_directory(site, lab, head, directory):
    assert (lab.pid("munged"), head.run("pgrep", "munged", check=False).stdout) == ("", "")
    directory.load(entries({"physics": "alice bob carol"}))
    site.accounts("physics: {share: 5, groups: [physics], allocation: {cpu: 100h, every: year}}\n")
    assert run_once(head) == 0, journal(head, "sacctsync-once")
    assert lab.members("physics") == ["alice", "bob", "carol"]
    job = submit(head, "bob").stdout.strip()
    lab.wait_for_job(job, "RUNNING")

    lose_the_cache_and_then_the_directory(head, directory, "initgroups alice")
    assert run_once(head) == 3, journal(head, "sacctsync-once")
    assert lab.members("physics") == ["alice", "bob", "carol"]

    directory.load(entries({"physics": "alice"}))
    head.empty_cache()
    assert run_once(head) == 0, journal(head, "sacctsync-once")
    assert lab.members("physics") == ["alice", "bob"]
    assert "AssocGrpSubmitJobsLimit" in submit(head, "bob").stderr
    lab.wait_for_job(job, "RUNNING")

    lab.cancel(job)
    assert run_once(head) == 0, journal(head, "sacctsync-once")
    assert lab.members("physics") == ["alice"]
    assert site.plan()["changes"] == []
    assert "Remove Associations|sacctsync" in lab.show("txn format=action,actor")


@on_the_head_node
def test_the_daemon_is_confined_and_outlasts_sackd(site, lab, head):
    def reaches(state):
        wait_until(lambda: shown(head, "sacctsync", "StatusText").startswith(state), f"the daemon is {state}")

    site.accounts("physics: {share: 5, users: [alice]}\n")
    head.run("systemctl", "start", "sacctsync")
    reaches("ok")
    assert lab.members("physics") == ["alice"]
    pid = shown(head, "sacctsync", "MainPID")
    status = dict(line.split(":\t", 1) for line in head.run("cat", f"/proc/{pid}/status").stdout.splitlines())
    assert set(status["Uid"].split()) == {head.run("id", "-u", "sacctsync").stdout.strip()}
    assert (int(status["CapBnd"], 16), status["NoNewPrivs"], status["Seccomp"]) == (0, "1", "2")
    assert head.run("findmnt", "--task", pid, "-no", "VFS-OPTIONS", "--target", "/etc").stdout.startswith("ro")

    site.accounts("physics: {share: 5, users: [bob]}\n")
    head.run("systemctl", "stop", "sackd")
    head.run("systemctl", "reload", "sacctsync")
    reaches("failing")
    assert lab.members("physics") == ["alice"]

    head.run("systemctl", "start", "sackd")
    head.run("systemctl", "reload", "sacctsync")
    reaches("ok")
    assert lab.members("physics") == ["bob"]
    assert site.plan()["changes"] == []
    head.run("systemctl", "stop", "sacctsync")
    assert shown(head, "sacctsync", "Result") == "success"


@on_the_head_node
def test_the_service_and_a_run_by_hand_wait_for_each_other(site, lab, head):
    """Each has a state_dir of its own. A write hangs for as long as the file `gate` is there."""
    hang = "while [ -e /etc/sacctsync/gate ]; do sleep 0.1; done"
    script = BEFORE_WRITE.format(pattern=".", hook=f"touch /dev/shm/writing-$UID; {hang}")
    site.write("wrappers/sacctmgr", f"#!/bin/bash\nREAL=/usr/bin/sacctmgr\ncd /tmp\n{script}").chmod(0o755)
    path = "PATH=/etc/sacctsync/wrappers:/usr/bin"
    site.write("../systemd/system/sacctsync-once.service.d/path.conf", f"[Service]\nEnvironment={path}\n")
    head.run("systemctl", "daemon-reload")
    site.write("by-hand.yaml", "state_dir: /var/lib/by-hand\nignore: {users: [sacctsync]}\n")

    def start_service():
        return subprocess.Popen(head.command("systemctl", "start", "sacctsync-once"))

    def start_by_hand():
        words = ["/opt/sacctsync/bin/sacctsync", "apply", "--yes", "-c", "/etc/sacctsync/by-hand.yaml"]
        return subprocess.Popen(head.command("systemd-cat", "env", path, *words))

    def writers():
        return head.run("find", "/dev/shm", "-name", "writing-*").stdout.split()

    def waits():
        return head.run("journalctl", "--output=cat").stdout.count("waiting for the lock")

    for share, start_first, start_second in ((5, start_service, start_by_hand), (6, start_by_hand, start_service)):
        head.run("find", "/dev/shm", "-name", "writing-*", "-delete")
        site.accounts(f"physics: {{share: {share}, users: [alice]}}\n")
        gate, waits_before = site.write("gate", ""), waits()
        first = start_first()
        wait_until(writers, "the first run writes")
        second = start_second()
        wait_until(lambda known=waits_before: waits() > known, "the second run waits")
        gate.unlink()
        assert (first.wait(), second.wait()) == (0, 0), head.run("journalctl").stdout
        assert len(writers()) == 1  # the second found nothing left to do
        assert lab.show("assoc account=physics user='\"\"' format=share") == [str(share)]
    assert site.plan()["changes"] == []
