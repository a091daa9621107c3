"""sacctsync as an ordinary user, at each Slurm admin level."""

import os
import subprocess

import pytest

from tests.lab.ordinary_user import AS_USER, USER
from tests.lab.site import COMMAND


def apply_as_user(site, code):
    (site.folder / "state").mkdir(exist_ok=True)
    os.chown(site.folder / "state", USER.pw_uid, USER.pw_gid)
    command = [*AS_USER, *COMMAND, "apply", "--yes", "-c", "sacctsync.yaml"]
    env = {**site.env, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, cwd=site.folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stderr


@pytest.mark.all_versions
def test_the_level_that_each_change_needs(site, lab):
    lab.sacctmgr("add user daemon account=root adminlevel=Operator")
    site.settings(prune=["users"], ignore={"users": ["daemon"]})
    site.accounts("physics: {share: 5, users: [alice, bob], coordinators: [alice]}\n")
    site.qos("urgent: {priority: 5}\n")
    site.users("alice: {adminlevel: operator}\n")
    assert "needs the Slurm admin level Administrator, and daemon has Operator" in apply_as_user(site, 1)
    assert lab.accounts() == {}

    lab.sacctmgr("modify user daemon set adminlevel=Administrator")
    apply_as_user(site, 0)
    assert lab.members("physics") == ["alice", "bob"]
    assert (lab.show("qos urgent format=priority"), lab.show("user alice format=adminlevel")) == (["5"], ["Operator"])

    lab.sacctmgr("modify user daemon set adminlevel=Operator")
    site.accounts("physics: {share: 6, users: [alice]}\n")
    apply_as_user(site, 0)
    assert lab.members("physics") == ["alice"]
    assert site.plan()["changes"] == []

    site.accounts("physics: {share: 6, users: [alice], parent: free}\n")
    assert "needs the Slurm admin level Administrator" in apply_as_user(site, 1)
    lab.sacctmgr("modify user daemon set adminlevel=Administrator")
    apply_as_user(site, 0)
    assert (lab.accounts()["physics"], site.plan()["changes"]) == ("free", [])


def test_a_view_that_private_data_has_cut_is_an_error(site, lab):
    site.accounts("physics: {share: 5, users: [alice]}\n")
    site.apply()
    apply_as_user(site, 0)  # there is nothing to write, and anyone may read
    for file, hidden in (("slurmdbd.conf", "users"), ("slurmdbd.conf", "accounts"), ("slurm.conf", "jobs")):
        conf = lab.data / "etc/slurm" / file
        public = conf.read_text()
        conf.write_text(f"{public}PrivateData={hidden}\n")
        lab.stop("slurmdbd", "TERM")
        lab.start("slurmdbd")
        refusal = apply_as_user(site, 1)
        assert "PrivateData hides part of Slurm's state" in refusal
        lab.sacctmgr(refusal.rpartition("sacctmgr ")[2])
        apply_as_user(site, 0)
        lab.sacctmgr("modify user daemon set adminlevel=None")
        conf.write_text(public)
