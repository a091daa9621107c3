import contextlib
import os
import pty
import subprocess
from pathlib import Path

import pytest

from tests.lab.site import COMMAND
from tests.lab.slurm import wait_until

LAB = "lab: {share: 2, users: [alice]}"


def on_a_terminal(site, words, typed):
    """What the command printed to a terminal, and its exit code."""
    ours, theirs = pty.openpty()
    env = {**site.env, "TERM": "xterm", "NO_COLOR": ""}
    child = subprocess.Popen([*COMMAND, *words], cwd=site.folder, env=env, stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    printed = b""
    with contextlib.suppress(OSError), os.fdopen(ours, "r+b", buffering=0) as terminal:
        while chunk := terminal.read(4096):
            printed += chunk
            if b"Type 'yes'" in printed and typed:
                terminal.write(typed())
                typed = None
    return printed.decode(), child.wait(timeout=60)


def test_on_a_terminal_it_asks_first_and_uses_colour(site, lab):
    site.accounts(LAB)
    printed, code = on_a_terminal(site, ["apply"], lambda: b"y\n")
    assert (code, lab.accounts()) == (1, {})
    assert "\x1b[32m" in printed
    assert "nothing was written" in printed
    printed, code = on_a_terminal(site, ["apply"], lambda: b"yes\n")
    assert (code, lab.members("lab")) == (0, ["alice"])
    assert "Writing" in printed
    assert site.plan()["changes"] == []


@pytest.mark.all_versions
def test_a_planned_change_made_by_hand_meanwhile_is_no_failure(site, lab):
    def by_hand():
        lab.sacctmgr("add account lab cluster=alpha fairshare=2", "add user alice account=lab cluster=alpha")
        return b"yes\n"

    site.accounts("lab: {share: 2, users: [alice, bob]}")
    printed, code = on_a_terminal(site, ["apply"], by_hand)
    assert (code, lab.members("lab")) == (0, ["alice", "bob"]), printed
    assert site.plan()["changes"] == []


def test_nothing_waits_on_a_closed_standard_input(site, lab):
    site.accounts(LAB)
    closed = {"stdin": None, "preexec_fn": lambda: os.close(0)}
    assert "--yes" in site.run("apply", code=64, **closed).stderr
    assert lab.accounts() == {}
    done = site.run("apply", "--yes", **closed)
    assert "\x1b" not in done.stdout + done.stderr
    assert lab.members("lab") == ["alice"]
    assert site.plan()["changes"] == []


def test_a_write_that_exits_0_but_is_missing_is_named(site, lab):
    site.accounts("a: {share: 2}\nb: {share: 2}")
    site.apply()
    site.accounts("a: {share: 3}\nb: {share: 4}")
    site.wrap("sacctmgr", '[ "$1" = -i ] || exec $REAL "$@"; grep -v name=b | $REAL "$@"; exit 0')
    done = site.run("apply", "--yes", code=1)
    assert "not made: modify account b on alpha" in done.stderr
    assert "account a" not in done.stderr
    site.unwrap("sacctmgr")
    site.apply()


def test_slurmdbd_down_is_one_error_in_slurms_words(site, lab):
    site.accounts(LAB)
    lab.stop("slurmdbd")
    done = site.run("apply", "--yes", code=1)
    [line] = done.stderr.splitlines()
    assert "Connection refused" in line
    assert done.stdout == ""
    lab.start("slurmdbd")
    site.apply()


def test_a_hanging_sacctmgr_is_killed_with_its_children(site, lab):
    site.accounts(LAB)
    site.wrap("sacctmgr", '[ "$1" = -i ] || exec $REAL "$@"; sleep 600 & echo $! >sleeper; wait')
    assert "sacctmgr gave no answer in 4 s" in site.run("apply", "--yes", "--timeout", 4, code=1).stderr
    status = Path(f"/proc/{(site.folder / 'sleeper').read_text().strip()}/cmdline")
    wait_until(lambda: not status.exists() or not status.read_text(), "the child is gone")
    site.unwrap("sacctmgr")
    site.apply()


def test_a_missing_slurm_is_named(files):
    files.accounts(LAB)
    files.settings(slurm={"bin_dir": "wrappers"})
    assert "sacctmgr is not in wrappers" in files.run("plan", code=1).stderr


def test_an_unknown_cluster_is_an_error_and_an_unknown_override_a_warning(site):
    site.accounts("lab:\n  share: 2\n  btea: {share: 3}")
    assert "no cluster 'alpah'; did you mean 'alpha'?" in site.run("plan", "--cluster", "alpah", code=1).stderr
    assert site.plan()["warnings"] == ["accounts.yaml:3: Slurm knows no cluster 'btea'; did you mean 'beta'?"]


def test_exit_codes_and_dry_run(site, lab):
    site.accounts(LAB)
    assert site.run("apply", "--dry-run").stdout == site.run("plan", "--exit-code", code=2).stdout
    site.run("plan", "--no-such-option", code=64)
    site.bare("plan", "-f", "missing.yaml", code=1)
    site.bare(code=64)
    assert lab.accounts() == {}
    site.apply()
    assert site.run("plan", "--exit-code").stdout == "No changes. Slurm matches the files.\n"


def test_while_paused_runs_only_report(site, lab):
    site.accounts(LAB)
    pause = site.write("state/paused", "")
    done = site.run("apply", "--yes")
    assert "2 to add" in done.stdout
    assert str(pause) in done.stderr
    assert lab.accounts() == {}
    pause.unlink()
    site.apply()


def test_a_plan_asks_for_the_limits_once_and_broken_files_do_not_wait_for_them(site):
    site.accounts("lab:")
    site.wrap("scontrol", 'echo "$*" >>calls; exec $REAL "$@"')
    site.plan()
    assert (site.folder / "calls").read_text().count("assoc_mgr") == 1
    site.accounts("lab: {shaer: 2}")
    site.wrap("scontrol", "exec sleep 600")
    assert "shaer" in site.run("plan", code=1).stderr
