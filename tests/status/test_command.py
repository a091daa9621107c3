"""`sacctsync status` on real Slurm, with real jobs."""

import json
import os
import pty
import re
import subprocess

import pytest

from tests.lab.site import COMMAND
from tests.lab.slurm import wait_until

ACCOUNTS = """
    phys:
      share: 30
      grptresmins: {cpu: 100}
      grptres: {bb/lua: 2G}
    quantum:
      parent: phys
      qos: [normal, costly]
      users: [alice]
    chem:
      share: 10
      users: [bob]
"""
QOS = "costly: {usagefactor: 1000, grptresmins: {cpu: 50}, flags: [NoDecay]}"


def status(site, *words, code=0):
    return json.loads(site.run("status", "--format", "json", *words, code=code).stdout)


def named(report):
    """Each finding's code, and the names that it concerns."""
    return [(f["code"], *filter(None, [f["account"], f["user"], f["qos"], *f["nodes"]])) for f in report["findings"]]


def accounts(report):
    return {row["account"]: row for row in report["clusters"][0]["associations"] if not row["user"]}


@pytest.fixture
def applied(site):
    site.accounts(ACCOUNTS)
    site.qos(QOS)
    site.apply()
    return site


@pytest.mark.all_versions
def test_a_quota_runs_out_and_holds_a_job_below_it(applied, lab):
    site = applied
    assert status(site, "--exit-code")["findings"] == []
    # If the controller's periodic check falls into these seconds, it ends the job for using up the quota.
    lab.wait_for_job(lab.submit("alice", "--qos=costly -c8", "sleep 2"), "COMPLETED", "TIMEOUT")
    held = lab.submit("alice")
    wait_until(lambda: "AssocGrpCPUMinutesLimit" in lab.run("squeue", "-hj", held, "-o", "%r").stdout, "it is held")

    def sshare():
        rows = lab.run("sshare", "-nP", "-A", "phys", "-o", "user,rawusage,grptresraw").stdout.splitlines()
        _, raw, minutes = next(row for row in rows if row.startswith("|")).split("|")
        return int(raw), int(re.match(r"cpu=(\d+)", minutes)[1])

    before, report, after = sshare(), status(site, "--exit-code", code=2), sshare()
    phys = accounts(report)["phys"]
    (quota,) = phys["quotas"]
    # Decay may take a step between the readings.
    assert after[0] <= int(phys["raw_usage"]) <= before[0]
    assert 100 < after[1] <= quota["used"] == phys["tres_minutes"]["cpu"] <= before[1]
    assert named(report) == [("quota-used-up", "costly"), ("quota-used-up", "phys")]
    assert quota["recovery"]["by"] == "decay"
    assert quota["used"] * 0.5 ** (quota["recovery"]["seconds"] / (7 * 86400)) == pytest.approx(100, abs=1)
    assert report["clusters"][0]["qos"][0]["quotas"][0]["recovery"]["by"] == "never"
    assert accounts(report)["quantum"]["held_by"] == ["phys"]

    assert named(status(site, "--user", "Alice")) == named(report)
    assert list(accounts(status(site, "--account", "quantum"))) == ["root", "phys", "quantum"]
    assert status(site, "--account", "chem", "--exit-code")["findings"] == []

    snapshot = site.write("state.json", site.run("snapshot").stdout)
    site.wrap("scontrol", "exit 1")
    site.wrap("sacctmgr", "exit 1")
    offline = status(site, "--state", snapshot)
    assert named(offline) == named(report)
    assert offline["clusters"][0]["capacity"] == report["clusters"][0]["capacity"]


def test_a_real_buffer_fills_its_limit_and_its_holder_leaves(applied, lab):
    site = applied
    job = lab.submit("alice", script="#BB_LUA pool=fast capacity=2GiB\nsleep 600")
    lab.wait_for_job(job, "RUNNING")
    report = status(site)
    assert named(report) == [("buffer-limit-reached", "phys")]
    assert {use["account"]: (use["used"], use["limit"]) for use in report["clusters"][0]["buffer_use"]} == {
        "root": (2**31, None),
        "phys": (2**31, 2**31),
        "quantum": (2**31, None),
    }
    assert re.search(r"lua/fast +2 GiB +998 GiB +1000 GiB", site.run("status").stdout)

    site.accounts(ACCOUNTS.replace("users: [alice]", "users: []"))
    report = status(site, "--user", "alice")
    assert named(report)[1:] == [("buffer-unwanted", "quantum", "alice")]
    assert f"burst buffer {job} takes 2 GiB" in report["findings"][1]["message"]
    assert status(site, "--user", "bob")["clusters"][0]["buffers"] == []


@pytest.mark.all_versions
def test_without_files_the_controller_is_compared_with_the_database(site, lab):
    (site.folder / "sacctsync.yaml").unlink()
    lab.sacctmgr(
        "add account free cluster=alpha maxnodes=1",
        "add account phys cluster=alpha parent=free grptres=cpu=30",
        "add user alice,ghost account=phys cluster=alpha",
        "modify account phys set parent=root",
    )
    lab.spoiled = True
    lab.run("scontrol", "update", "nodename=n[3-4]", "state=drain", "reason=bad fan")
    assert lab.enforced()["phys", "alice", ""]["MaxTRESPJ"] == "node=1"

    report = json.loads(site.bare("status", "--format", "json").stdout)

    assert named(report) == [
        ("limit-stale", "phys"),
        ("user-without-uid", "ghost"),
        ("limit-over-capacity", "phys"),
        ("node-drained", "n3", "n4"),
    ]
    assert [finding["message"] for finding in report["findings"]][::3] == [
        "account phys: maxnodes is 1 in the controller, but none in the database (and so for 2 members)",
        "nodes n3, n4: drained: bad fan",
    ]
    assert {"tres": "cpu", "total": 32, "in_service": 16} in report["clusters"][0]["capacity"]


def test_what_the_files_want_and_the_database_lacks(applied):
    site = applied
    site.accounts(ACCOUNTS.replace("share: 10", "share: 11").replace("[alice]", "[alice, carol]\n      groups: [gone]"))
    site.qos(QOS.replace("50", "60"))
    assert named(status(site)) == [
        ("group-failed", "quantum"),
        ("association-not-applied", "quantum", "carol"),
        ("limit-not-applied", "costly"),
        ("limit-not-applied", "chem"),
    ]
    assert (
        "| warning | limit-not-applied | alpha | account chem: share is 10 in the database, but 11 in the files |"
        in (site.run("status", "--format", "markdown").stdout)
    )
    assert "did you mean 'quantum'?" in site.run("status", "--account", "quantom", code=1).stderr
    assert "user bob in or below account phys" in site.run("status", "--account=phys", "--user=bob", code=1).stderr
    assert named(status(site, "--cluster", "beta"))[0] == ("controller-absent",)


def test_a_terminal_gets_bars_and_a_pipe_does_not(applied):
    site = applied
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "status"], cwd=site.folder, env=site.env, stdout=theirs, check=True)
    os.close(theirs)
    shown = os.read(ours, 65536).decode()
    os.close(ours)
    assert "0% ░░░" in shown
    piped = site.run("status").stdout
    assert re.search(r"\n    phys +30 +0 +cpu minutes +0 +100 +0%\n      quantum +1 +0\n", piped)
    assert "\x1b" not in piped


def test_with_the_controller_down_usage_is_unknown_and_not_zero(applied, lab):
    site = applied
    lab.stop("slurmctld")
    site.settings(slurm={"timeout": "3s"})
    report = status(site, "--exit-code", code=2)
    assert named(report) == [("controller-down",)]
    phys = accounts(report)["phys"]
    assert (phys["share"], phys["raw_usage"], phys["tres_minutes"]) == (30, None, None)
    assert [(quota["limit"], quota["used"]) for quota in phys["quotas"]] == [(100, None)]
    assert [report["clusters"][0][part] for part in ("capacity", "nodes", "pools", "buffers")] == [None] * 4
    text = site.run("status").stdout
    assert re.search(r"phys +30 +unknown +cpu minutes +unknown +100\n", text)
    assert "Capacity: unknown" in text
