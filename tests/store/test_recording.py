"""What runs on real Slurm leave in the history."""

import contextlib
import json
import os
import sqlite3

from tests.daemon.running import git


def runs(site, *words):
    return json.loads(site.run("history", "--format", "json", *words).stdout)["runs"]


def test_a_run_is_recorded_with_who_which_commit_and_the_old_values(site, lab):
    site.env["SUDO_USER"] = "ada"
    site.settings(prune=["users"])
    site.accounts("physics: {share: 5, users: {alice: , bob: {maxjobs: 3}}}\n")
    git(site.folder, "init", "--quiet")
    git(site.folder, "add", "accounts.yaml", "sacctsync.yaml")
    git(site.folder, "commit", "--message=Start")
    (site.folder / "state").mkdir()
    os.chown(site.folder / "state", 1, 1)
    site.apply()
    site.apply()
    site.accounts("physics: {share: 6, users: [alice]}\n")
    site.apply()

    second, first = runs(site)
    commit = git(site.folder, "rev-parse", "HEAD")
    assert [(run["commit"], run["dirty"]) for run in (first, second)] == [(commit, False), (commit, True)]
    assert (second["who"], second["command"], second["outcome"]) == ("ada as root", "apply", "applied")
    assert [(change["user"], change["fields"], change["outcome"]) for change in second["changes"]] == [
        (None, {"share": {"from": 5, "to": 6}}, "made"),
        ("bob", {"maxjobs": {"from": 3, "to": None}}, "made"),
    ]
    assert [change["action"] for run in runs(site, "--user", "Bob") for change in run["changes"]] == ["remove", "add"]
    # Root's apply must not lock the service's user out.
    assert (site.folder / "state/history.db").stat().st_uid == 1


def test_a_crash_a_refusal_and_a_timeout_each_leave_their_trace(site, lab):
    site.accounts("physics: {share: 5}\n")
    for fault, code in (("kill -KILL $PPID; exit", -9), ("echo refused >&2; exit 0", 1), ("exec sleep 60", 1)):
        site.wrap("sacctmgr", f'if [ "$1" = -i ]; then {fault}; fi; exec $REAL "$@"')
        site.run("apply", "--yes", "--timeout", "4" if "sleep" in fault else "60", code=code)
    site.unwrap("sacctmgr")
    site.apply()
    recorded = runs(site)[::-1]
    assert [(run["outcome"], run["changes"][0]["outcome"]) for run in recorded] == [
        ("unfinished", "unknown"),
        ("failed", "not made"),
        ("failed", "unknown"),
        ("applied", "made"),
    ]
    assert "sacctmgr said: refused" in recorded[1]["message"]
    assert "gave no answer" in recorded[2]["message"]


def test_a_removal_that_slurm_refuses_is_recorded_with_its_block(site, lab):
    site.settings(prune=["users"])
    site.accounts("physics: {share: 5, users: [alice, bob]}\n")
    site.apply()
    lab.wait_for_job(lab.submit("bob"), "RUNNING")
    site.wrap("squeue", "exit 0")  # as if the job had come after the reading
    site.accounts("physics: {share: 5, users: [alice]}\n")
    site.run("apply", "--yes")
    site.unwrap("squeue")
    removal, block = runs(site)[0]["changes"]
    assert (removal["action"], removal["outcome"], block["outcome"]) == ("remove", "deferred", "made")
    assert block["fields"]["grpsubmitjobs"] == {"from": None, "to": 0}
    assert lab.show("assoc user=bob format=grpsubmitjobs") == ["0"]
    assert site.plan()["changes"] == []


def test_nothing_is_applied_without_a_history(site, lab):
    site.accounts("physics: {share: 5}\n")
    damaged = site.write("state/history.db", "not a database " * 100)
    assert "nothing was applied: cannot write the history" in site.run("apply", "--yes", code=1).stderr
    assert (lab.accounts(), damaged.read_text()) == ({}, "not a database " * 100)


def test_runs_older_than_the_retention_go_with_their_changes(site, lab):
    site.accounts("physics: {share: 5}\n")
    site.apply()
    with contextlib.closing(sqlite3.connect(site.folder / "state/history.db", isolation_level=None)) as database:
        database.execute("UPDATE runs SET started = '2001-01-01T00:00:00+00:00'")
        for share, keep in ((6, 0), (7, "30d")):
            site.accounts(f"physics: {{share: {share}}}\n")
            site.settings(history={"keep": keep})
            site.apply()
            assert len(runs(site)) == database.execute("SELECT count(*) FROM changes").fetchone()[0] == 2
    assert [run["changes"][0]["fields"]["share"]["to"] for run in runs(site)] == [7, 6]
