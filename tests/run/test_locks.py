"""Runs that meet: on one host, and from two hosts that share only Slurm's database."""

import fcntl
import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.daemon.running import Gate
from tests.lab.ordinary_user import AS_USER
from tests.lab.site import COMMAND, Site
from tests.lab.slurm import wait_until

SIDE_BY_SIDE = "a: {parent: root}\nb: {parent: root}\n"
A_UNDER_B = "a: {parent: b}\nb: {parent: root}\n"
B_UNDER_A = "a: {parent: root}\nb: {parent: a}\n"


@pytest.fixture
def other(site, lab):
    """Another person's files and state folder."""
    (folder := site.folder / "other").mkdir()
    other = Site(folder, lab)
    other.env["PYTHONDONTWRITEBYTECODE"] = "1"
    return other


@pytest.fixture
def elsewhere(other):
    """The same on another host."""
    other.env["SACCTSYNC_LOCK_DIR"] = str(other.folder)
    return other


@contextmanager
def applying(site, *words, before=()):
    command = [*before, *COMMAND, "apply", "--yes", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=site.folder, env=site.env, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def stopped_at(site, *words, before=(), **when):
    """An apply that waits before its first write, until the gate is opened."""
    gate = Gate(site, **when)
    with applying(site, *words, before=before) as process:
        try:
            wait_until(lambda: (site.folder / "waiting").exists() or process.poll() is not None, "it is at the gate")
            assert process.poll() is None, process.stderr.read()
            yield process, gate
        finally:
            gate.open()


def ending(process):
    errors = process.communicate(timeout=120)[1]
    return process.returncode, errors


def refusal(site):
    return site.run("apply", "--yes", "--timeout", "4", code=1).stderr


def test_an_administrators_run_keeps_out_one_with_another_state_folder(site, other, lab):
    lab.sacctmgr("add user daemon account=root adminlevel=Administrator")
    site.accounts("a: {share: 2}\n")
    other.accounts("b: {share: 3}\n")
    with stopped_at(other, before=AS_USER) as (first, gate):
        assert f"(pid {first.pid}, run by daemon" in refusal(site)
        assert lab.accounts() == {}
        gate.open()
        assert ending(first)[0] == 0
    site.apply()
    assert lab.accounts() == {"a": "root", "b": "root"}


def test_an_ordinary_users_run_keeps_no_one_out(site, other, lab):
    site.accounts("a: {share: 2}\n")
    other.accounts("b: {share: 3}\n")
    other.env["STATE_DIRECTORY"] = site.env["STATE_DIRECTORY"]
    with stopped_at(other, before=AS_USER, when="true"):
        site.apply("--timeout", "20")
    assert lab.accounts() == {"a": "root"}


def test_nothing_that_others_leave_among_the_locks_keeps_a_run_out(site, lab):
    (folder := site.folder / "locks").mkdir()
    site.env["SACCTSYNC_LOCK_DIR"] = str(folder)
    os.mkfifo(folder / "sacctsync-lock-pipe")
    (folder / "sacctsync-lock-folder").mkdir()
    (folder / "sacctsync-lock-link").symlink_to("sacctsync-lock-pipe")
    (abandoned := site.write("locks/sacctsync-lock-killed", "a killed run of root's")).chmod(0o644)
    site.accounts("a: {share: 2}\n")
    with abandoned.open() as stream:  # anyone who can read it can take these
        fcntl.flock(stream, fcntl.LOCK_EX)
        fcntl.lockf(stream, fcntl.LOCK_SH)
        site.apply("--timeout", "20")
    assert (lab.accounts(), abandoned.exists()) == ({"a": "root"}, False)


def test_the_lock_lasts_until_a_killed_runs_write_has_ended(site, other, lab):
    site.accounts("a: {share: 2}\n")
    other.accounts("b: {share: 3}\n")
    other.env["STATE_DIRECTORY"] = site.env["STATE_DIRECTORY"]
    with stopped_at(other) as (first, _):
        first.kill()
        first.wait()
        assert "still holds the lock" in refusal(site)
    site.apply()
    assert lab.accounts()["a"] == "root"
    assert list(Path(site.env["SACCTSYNC_LOCK_DIR"]).iterdir()) == []


@pytest.mark.all_versions
def test_two_hosts_move_accounts_in_turn_and_the_second_plans_again(site, elsewhere, lab):
    site.accounts(SIDE_BY_SIDE)
    site.apply()
    site.accounts(A_UNDER_B)
    site.settings(prune=["users", "accounts", "values"])
    elsewhere.accounts(B_UNDER_A)
    site.bare("import", "--out", "before")
    imported = (site.folder / "before/accounts.yaml").read_text()
    with stopped_at(site) as (first, gate), applying(elsewhere) as second:
        assert f"pid {first.pid}," in json.loads(second.stderr.readline() or "{}").get("holder", "")
        assert lab.accounts() == {"a": "root", "b": "root"}
        # The ticket is nothing to other commands.
        assert [change["account"] for change in site.plan()["changes"]] == ["a"]
        site.bare("import", "--out", "during")
        assert (site.folder / "during/accounts.yaml").read_text() == imported
        gate.open()
        assert ending(first)[0] == 0
        code, errors = ending(second)
        assert (code, "the plan is made again" in errors) == (0, True), errors
    assert lab.accounts() == {"a": "root", "b": "a"}
    assert elsewhere.plan()["changes"] == []
    assert lab.show("resource withdeleted") == []
    assert "turn-" not in site.run("history", "--slurm", "--format", "json").stdout


def test_a_killed_runs_turn_passes_at_once_on_its_host_and_later_to_others(site, elsewhere, lab):
    site.accounts(SIDE_BY_SIDE)
    site.apply()

    def killed():
        site.wrap("sacctmgr", 'if [ "$1" = -i ]; then kill -KILL $PPID; exit; fi; exec $REAL "$@"')
        site.run("apply", "--yes", code=-9)
        site.unwrap("sacctmgr")
        assert len(lab.show("resource")) == 1

    site.accounts(A_UNDER_B)
    killed()
    site.apply("--timeout", "20")
    site.accounts(SIDE_BY_SIDE)
    killed()
    elsewhere.accounts(B_UNDER_A)
    assert "still holds the turn to move accounts" in refusal(elsewhere)
    assert lab.accounts() == {"a": "b", "b": "root"}
    apply_later(elsewhere)
    assert lab.accounts() == {"a": "root", "b": "a"}
    assert (elsewhere.plan()["changes"], lab.show("resource")) == ([], [])


# The command, whose clock is 20 minutes ahead once its folder has a file named "later".
WITH_A_CLOCK = """
import os, sys, time
from sacctsync.cli.main import run
now = time.time
time.time = lambda: now() + 1200 * os.path.exists("later")
sys.exit(run(["apply", "--yes"]))
"""


def start_with_a_clock(site):
    command = [sys.executable, "-c", WITH_A_CLOCK]
    return subprocess.Popen(command, cwd=site.folder, env=site.env, text=True, stderr=subprocess.PIPE)


def apply_later(site):
    site.write("later", "")
    code, errors = ending(start_with_a_clock(site))
    assert code == 0, errors


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_run_that_stood_still_goes_on_only_if_no_one_took_its_turn(site, elsewhere, lab, overtaken):
    site.accounts(SIDE_BY_SIDE)
    site.apply()
    site.accounts(A_UNDER_B)
    elsewhere.accounts(B_UNDER_A)
    # It stands still in its last reading before the move, with the answer in hand.
    site.wrap(
        "sacctmgr",
        """
        $REAL "$@"; code=$?
        [[ $* == *"add resource"* ]] && touch ticket
        if [[ -e ticket && $* == *parentname* ]]; then
            touch waiting
            for _ in $(seq 1200); do [ -e later ] && break; sleep 0.1; done
        fi
        exit $code
        """,
    )
    with start_with_a_clock(site) as slow:
        wait_until(lambda: (site.folder / "waiting").exists() or slow.poll() is not None, "the run has its turn")
        assert slow.poll() is None
        if overtaken:
            apply_later(elsewhere)
        site.write("later", "")
        code, errors = ending(slow)
    if overtaken:
        assert (code, "another took its turn" in errors) == (1, True), errors
        assert (lab.accounts(), elsewhere.plan()["changes"]) == ({"a": "root", "b": "a"}, [])
    else:
        assert (code, lab.accounts(), site.plan()["changes"]) == (0, {"a": "b", "b": "root"}, []), errors
    assert lab.show("resource") == []
