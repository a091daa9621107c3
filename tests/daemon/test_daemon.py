"""The real daemon on real Slurm."""

import json
import os
import subprocess
import time

from sacctsync.config.revision import Revision
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import Run, reconcile
from tests.daemon.running import Gate, free_port, samples
from tests.lab.site import COMMAND
from tests.lab.slurm import wait_until

PHYSICS = "physics: {share: 5, groups: [hpc], grptresmins: {cpu: 100}}\n"


def physics(site, members="alice,bob", **settings):
    site.accounts(PHYSICS)
    site.groups(hpc=members)
    site.settings(**settings)


def share(lab):
    return lab.show("assoc cluster=alpha account=physics format=user,fairshare")[-1].strip("|")


def history(site):
    return json.loads(site.run("history", "--format", "json").stdout)["runs"]


def test_a_life_of_the_daemon(site, lab, start, repository, chat):
    first = repository.push({"slurm/accounts.yaml": PHYSICS, "slurm/sacctsync.yaml": "exclude_users: [alice]\n"})
    site.groups(hpc="alice,bob")
    site.settings(git={"url": "origin.git", "ref": "main", "path": "slurm"}, webhook={"url": chat.url}, prune=["users"])
    daemon = start(site)
    assert daemon.run(1)["summary"] == "3 changes made"
    assert lab.members("physics") == ["alice", "bob"]
    assert daemon.notified[0] == "READY=1"
    daemon.wait_for_feedings(2)
    lint = subprocess.run(
        ["promtool", "check", "metrics"], input=daemon.metrics_text(), text=True, capture_output=True, check=False
    )
    assert (lint.returncode, lint.stderr) == (0, "")
    assert daemon.metrics()["quota_limit_seconds{physics,alpha,,cpu}"] == 6000

    lab.sacctmgr("modify account physics set fairshare=99")
    assert daemon.run_now()["made"] == ["~ account physics on alpha: share 99 -> 5"]
    assert share(lab) == "5"

    site.groups(hpc="alice,carol")
    daemon.run_now()
    assert lab.members("physics") == ["alice", "carol"]

    second = repository.push({"slurm/accounts.yaml": "physics: {share: 7, groups: [hpc], grptresmins: unlimited}\n"})
    assert daemon.run_now()["commit"] == second
    assert share(lab) == "7"
    assert not [name for name in daemon.metrics() if name.startswith("quota")]

    # The last good files still repair and add, and remove no one.
    repository.push({"slurm/accounts.yaml": "physics:\n  shaer: 8\n"})
    site.groups(hpc="alice,bob")
    lab.sacctmgr("modify account physics set fairshare=99")
    success = daemon.metrics()["last_success_timestamp_seconds"]
    (problem,) = daemon.run_now()["problems"]
    assert "last good files are in force" in problem
    assert "accounts.yaml:2: unknown key 'shaer'" in problem
    assert (share(lab), lab.members("physics")) == ("7", ["alice", "bob", "carol"])
    daemon.status("unknown key 'shaer'")
    metrics = daemon.metrics()
    assert (metrics["files_broken"], metrics["last_success_timestamp_seconds"]) == (1, success)

    third = repository.push({"slurm/accounts.yaml": PHYSICS})
    assert daemon.run_now()["state"] == "ok"
    assert lab.members("physics") == ["alice", "bob"]

    lab.stop("slurmdbd", "TERM")
    for line in (daemon.run_now(), daemon.run_now()):
        assert (line["level"], line["state"]) == ("error", "failing")
        assert [other for other in daemon.log() if other.get("run") == line["run"]] == [line]
        assert "Connection refused" in line["problems"][0]
    lab.start("slurmdbd")
    assert daemon.run_now()["state"] == "ok"
    assert daemon.metrics()["changes_total{remove}"] == 2

    assert daemon.stop() == 0
    assert "STOPPING=1" in daemon.notified
    assert site.plan()["changes"] == []
    assert [run["commit"] for run in history(site)] == [third, second, second, first, first, first]
    assert history(site)[-1]["id"] == daemon.run(1)["run"]
    assert chat.headlines() == [
        "sacctsync: 3 changes made.",
        "sacctsync: 1 change made.",
        "sacctsync: 2 changes made.",
        "sacctsync: 1 change made.",
        "sacctsync is failing: 2 changes made.",
        "sacctsync is ok again: 2 changes made.",
        "sacctsync is failing: the run did not finish.",
        "sacctsync is ok again: 0 changes made.",
    ]
    assert chat.SECRET not in str(daemon.log())


def test_each_kind_of_broken_edit_keeps_the_last_good_files_without_pruning(site, lab, start):
    physics(site, "alice,bob,carol", prune=["users", "accounts", "values"])
    daemon = start(site)
    daemon.run(1)
    lab.sacctmgr("add account stray", "modify account physics set maxjobs=3")
    site.groups(hpc="alice,carol")
    everything = "assoc woplimits format=cluster,account,user,fairshare,maxjobs,grpsubmitjobs,comment"
    before = lab.show(everything)

    site.accounts("physics: {share: 6, qos: [missing]}\n")  # valid, until Slurm is asked
    assert "there is no QOS 'missing'" in daemon.run_now()["problems"][0]
    site.accounts("physics: {share: 6}\n")
    site.settings(guards={"grace": "soon"})
    assert "guards.grace" in daemon.run_now()["problems"][0]
    site.accounts("")
    site.settings(guards={"grace": "1h"})
    assert "declares no account" in daemon.run_now()["problems"][0]
    assert lab.show(everything) == before

    site.settings(guards={}, exclude_users=["carol"])
    assert daemon.run_now()["made"] == ["- user carol in physics on alpha"]
    assert lab.members("physics") == ["alice", "bob"]

    site.accounts(PHYSICS)
    assert daemon.run_now()["state"] == "ok"
    assert (lab.members("physics"), lab.accounts()) == (["alice"], {"physics": "root"})
    assert site.plan()["changes"] == []


def test_emptied_settings_and_another_state_dir_are_broken_settings(site, lab, start):
    site.accounts("physics: {users: [alice, bob]}")
    site.settings(exclude_users=["bob"], rules={"parent": False})
    daemon = start(site)
    daemon.run(1)
    whole = (site.folder / "sacctsync.yaml").read_text()
    for text in ("", "# The settings of"):
        site.write("sacctsync.yaml", text)
        line = daemon.run_now()
        assert line["state"] == "failing"
        assert "sacctsync.yaml: it is now empty" in line["problems"][0]
        assert (lab.members("physics"), lab.accounts()) == (["alice"], {"physics": "root"})

    paused = site.write("state/paused", "")
    lab.sacctmgr("modify account physics set fairshare=99")
    site.write("sacctsync.yaml", whole.replace("state_dir: state", "state_dir: other"))
    line = daemon.run_now()
    assert "state_dir cannot change from state to other without a restart" in line["problems"][0]
    assert (line["summary"], share(lab)) == ("0 changes made, 1 pending, paused", "99")
    assert not (site.folder / "other").exists()

    paused.unlink()
    site.write("sacctsync.yaml", whole.replace("state_dir: state", f"state_dir: {site.folder}/state"))
    assert (daemon.run_now()["state"], share(lab)) == ("ok", "1")


def test_it_waits_for_good_files_then_follows_a_new_schedule_and_the_pause(site, lab, start):
    site.accounts("physics: [\n")
    daemon = start(site)
    assert daemon.run(1)["problems"][0].startswith("nothing is applied: accounts.yaml:")
    paused = site.write("state/paused", "")
    daemon.port = free_port()
    physics(site, schedule={"every": "1s"}, metrics={"listen": f"127.0.0.1:{daemon.port}"})
    daemon.reload()
    assert daemon.run(3)["summary"] == "0 changes made, 3 pending, paused"
    assert (daemon.metrics()["paused"], lab.accounts()) == (1, {})
    paused.unlink()
    wait_until(lambda: lab.members("physics") == ["alice", "bob"], "a scheduled run has applied")
    assert daemon.stop() == 0
    assert site.plan()["changes"] == []


def test_outages_of_the_groups_and_the_controller_are_one_line_a_run(site, lab, start):
    site.accounts("a: {share: 5, groups: [ga]}\nb: {share: 5, groups: [gb]}\n")
    site.groups(ga="alice", gb="bob")
    site.settings(prune=["users"])
    daemon = start(site)
    daemon.run(1)
    site.settings(groups={"source": "ldap", "uri": f"ldap://127.0.0.1:{free_port()}", "base": "dc=example"})
    line = daemon.run_now()
    assert (line["state"], len(line["problems"])) == ("held", 1)
    assert line["problems"][0].startswith("groups ga, gb: ")

    site.settings(groups={"source": "file", "path": "group"})
    site.wrap("scontrol", "echo 'Unable to contact slurm controller (connect failure)' >&2; exit 1")
    (problem,) = daemon.run_now()["problems"]
    assert problem.startswith("the controller of alpha does not answer")
    assert daemon.metrics()["findings{controller-down,error}"] == 1

    site.unwrap("scontrol")
    assert "problems" not in daemon.run_now()
    assert [line["event"] for line in daemon.log() if "run" in line] == ["run ended"] * 4
    assert (lab.members("a"), lab.members("b")) == (["alice"], ["bob"])


def test_a_dry_run_only_reports(site, lab, start):
    physics(site)
    daemon = start(site, "--dry-run")
    assert "+ user alice in physics on alpha" in daemon.run(1)["pending"]
    assert daemon.metrics()["pending_changes"] == 3
    assert (lab.accounts(), history(site)) == ({}, [])


def test_an_apply_by_hand_waits_for_the_daemons_run_and_names_it(site, lab, start, gate):
    physics(site)
    daemon = start(site)
    gate.wait()
    holder = f"sacctsync daemon (pid {daemon.process.pid}, run by "
    refusal = site.run("apply", "--yes", "--timeout", "0.2", code=1).stderr.splitlines()[-1]
    assert holder in refusal
    assert "still holds the lock" in refusal

    command = [*COMMAND, "apply", "--yes", "-c", "sacctsync.yaml"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=site.folder, env=site.env, text=True, **pipes) as apply:
        assert json.loads(apply.stderr.readline())["holder"].startswith(holder)
        for _ in range(3):
            daemon.reload()
            daemon.wait_for_feedings(2)
        gate.open()
        assert "No changes" in apply.communicate(timeout=60)[0]
    assert apply.returncode == 0
    daemon.run(2)
    daemon.wait_for_feedings(10)
    assert daemon.stop() == 0
    assert len(daemon.logged("run ended")) == 2  # the three that were asked for during the first became one
    assert lab.members("physics") == ["alice", "bob"]


def test_a_stop_finishes_the_write_in_hand(site, lab, start, gate):
    physics(site)
    daemon = start(site)
    gate.wait()
    daemon.process.terminate()
    daemon.status("finishing the write in hand")
    daemon.wait_for_feedings(3)
    gate.open()
    assert daemon.process.wait(60) == 0
    assert any(line.startswith("EXTEND_TIMEOUT_USEC=") for line in daemon.notified)
    assert [run["outcome"] for run in history(site)] == ["applied"]
    assert lab.members("physics") == ["alice", "bob"]
    assert site.plan()["changes"] == []


def test_a_stop_during_the_reading_starts_no_write(site, lab, start):
    physics(site)
    gate = Gate(site, when="true")
    daemon = start(site)
    gate.wait()
    daemon.process.terminate()
    daemon.status("stopping")
    gate.open()
    assert daemon.process.wait(60) == 0
    assert (lab.accounts(), history(site)) == ({}, [])


def test_a_stuck_run_starves_the_watchdog_and_can_still_be_stopped(files, start):
    os.mkfifo(files.folder / "accounts.yaml")  # opening it blocks, as on a dead file server
    files.settings(slurm={"timeout": "1s"})
    daemon = start(files)
    wait_until(lambda: daemon.logged("the run is stuck"), "the daemon notices")
    daemon.status("stuck")
    fed = daemon.feedings()
    assert daemon.stop() == 0
    assert daemon.feedings() == fed > 0


def test_the_watchdog_is_promised_the_whole_time_limit_of_a_load(site, lab, monkeypatch):
    monkeypatch.setattr("sacctsync.slurm.write.writer._ROWS_PER_TIME_LIMIT", 1)
    monkeypatch.setattr("sacctsync.slurm.write.creation._ADDS_ANYWHERE", 0)
    physics(site, slurm={"bin_dir": str(lab.bin), "timeout": "100s"}, state_dir="state")
    promised = []
    run = Run("daemon", Revision(), detail=False, expect=promised.append)
    reconcile(Inputs(config=site.folder / "sacctsync.yaml").site(), lambda plan: True, run=run)
    assert max(promised) == 100 * len(lab.show("assoc")) ** 2
    assert promised[-1] == 100
    assert site.plan()["changes"] == []


def test_one_shot_runs_share_the_textfile_and_tell_each_state_once(site, lab, chat):
    site.write("hook", chat.url + "\n")
    site.env |= {"CREDENTIALS_DIRECTORY": str(site.folder), "no_proxy": "*"}
    physics(site, prune=["users"], webhook={"url_credential": "hook"}, metrics={"textfile": "sacctsync.prom"})
    textfile, began = site.folder / "sacctsync.prom", time.time()
    site.run("apply", "--yes", umask=0o077)
    assert textfile.stat().st_mode & 0o777 == 0o644
    metrics = samples(textfile.read_text())
    assert (metrics["last_run_changes{add}"], metrics["quota_used_seconds{physics,alpha,,cpu}"]) == (3, 0)
    assert metrics["last_success_timestamp_seconds"] > began

    site.groups(hpc="")
    chat.status = 500
    assert "status 500" in site.run("daemon", "--once", code=3).stderr
    chat.status = 200
    site.run("daemon", "--once", code=3)
    site.run("apply", "--yes", code=3)
    held = samples(textfile.read_text())
    assert (held["state{held}"], held["held_changes"]) == (1, 2)

    site.wrap("sacctmgr", "echo 'sacctmgr: error: no way' >&2; exit 1")
    site.run("apply", "--yes", code=1)
    failing = samples(textfile.read_text())
    assert failing["last_success_timestamp_seconds"] == held["last_success_timestamp_seconds"]
    assert (failing["state{failing}"], "held_changes" in failing) == (1, False)

    site.unwrap("sacctmgr")
    site.run("daemon", "--once", "--allow-removals", "2")
    assert (lab.members("physics"), site.plan()["changes"]) == ([], [])
    assert chat.headlines() == [
        "sacctsync: 3 changes made.",
        "sacctsync needs a person: 0 changes made, 2 held.",
        "sacctsync is failing: the run did not finish.",
        "sacctsync is ok again: 2 changes made.",
    ]


def test_an_unreachable_repository_leaves_its_last_files_in_force_without_removals(site, lab, repository):
    repository.push({"accounts.yaml": PHYSICS})
    site.groups(hpc="alice")
    site.settings(git={"url": "origin.git"}, prune=["users"])
    site.run("daemon", "--once")
    site.groups(hpc="bob")
    repository.bare.rename(site.folder / "moved")
    assert "cannot fetch HEAD" in site.run("daemon", "--once", code=1).stderr
    assert lab.members("physics") == ["alice", "bob"]
    (site.folder / "moved").rename(repository.bare)
    site.run("daemon", "--once")
    assert (lab.members("physics"), site.plan()["changes"]) == (["bob"], [])


def test_it_does_not_start_on_bad_settings_or_a_taken_port(files, chat):
    files.settings(metrics={"listen": chat.address})
    assert f"cannot serve metrics on {chat.address}: Address already in use" in files.run("daemon", code=1).stderr
    files.settings(schedule={"every": "often"})
    assert "schedule.every: 'often' is not a length of time" in files.run("daemon", code=1).stderr
    assert "needs --once" in files.run("daemon", "--allow-removals", "5", code=64).stderr
