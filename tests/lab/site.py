"""A site's files in a folder, and the real command run on them."""

import io
import json
import os
import subprocess
import sys
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest import mock

import yaml

from sacctsync.cli import main
from tests.lab.forked import can_fork, run_forked

COMMAND = [sys.executable, "-m", "sacctsync"]

# Runs a hook before each write whose input matches a pattern.
BEFORE_WRITE = """
    [ "$1" = -i ] || exec $REAL "$@"
    cat >input
    if grep -q -- '{pattern}' input; then {hook}; fi
    exec $REAL "$@" <input
"""


class Site:
    def __init__(self, folder, lab=None):
        self.folder, self.lab = folder, lab
        self.wrappers = folder / "wrappers"
        self.wrappers.mkdir()
        path = [self.wrappers, *([lab.bin] if lab else []), os.environ["PATH"]]
        self.env = {**os.environ, "PATH": ":".join(map(str, path)), "STATE_DIRECTORY": str(folder / "state")}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling the package on every run would double its start-up
        self._settings = {"accounts": "accounts.yaml", "groups": {"source": "file", "path": "group"}}
        self.settings()
        self.groups()

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n") if isinstance(text, str) else yaml.safe_dump(text))
        return path

    def accounts(self, text):
        return self.write("accounts.yaml", text)

    def qos(self, text):
        self.settings(qos="qos.yaml")
        return self.write("qos.yaml", text)

    def users(self, text):
        self.settings(users="users.yaml")
        return self.write("users.yaml", text)

    def settings(self, **settings):
        self._settings.update(settings)
        return self.write("sacctsync.yaml", self._settings)

    def groups(self, members=None, **more):
        """Write the group file, from group name to "user,user"."""
        groups = {**(members or {}), **more}
        path = self.write("group", "".join(f"{name}:x:{n}:{users}\n" for n, (name, users) in enumerate(groups.items())))
        os.utime(path, (1e9, 1e9))  # or else each run would wait to see whether it is still being written
        return path

    def wrap(self, tool, script):
        """Put a shell script before a Slurm command, to inject a fault. $REAL is the command itself."""
        self.write(f"wrappers/{tool}", f"#!/bin/bash\nREAL={self.lab.bin / tool}\n{textwrap.dedent(script)}\n")
        (self.wrappers / tool).chmod(0o755)

    def unwrap(self, tool):
        (self.wrappers / tool).unlink()

    def bare(self, *words, code=0, **options):
        """Run sacctsync with exactly these words. code=None accepts any exit code."""
        words, options = list(map(str, words)), {"env": self.env, "timeout": 300, **options}
        if options.keys() == {"env", "timeout"} and can_fork(options["env"]):
            done = run_forked(words, self.folder, **options)
        else:
            options = {"stdin": subprocess.DEVNULL, "cwd": self.folder, **options}
            done = subprocess.run([*COMMAND, *words], capture_output=True, text=True, check=False, **options)
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit code {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def run(self, command, *words, **options):
        return self.bare(command, "-c", "sacctsync.yaml", *words, **options)

    def plan(self, *words, code=0):
        """The plan as JSON. Every apply ends with one."""
        return json.loads(self.in_process("plan", "--format", "json", *words, code=code))

    def in_process(self, command, *words, code=0):
        """What a command prints. Start-up would be most of its time."""
        out, err = io.StringIO(), io.StringIO()
        environment = mock.patch.dict(os.environ, self.env, clear=True)
        with chdir(self.folder), environment, redirect_stdout(out), redirect_stderr(err):
            actual = main.run([command, "-c", "sacctsync.yaml", *map(str, words)])
        assert code in (None, actual), f"exit code {actual}\n{out.getvalue()}{err.getvalue()}"
        return out.getvalue()

    def apply(self, *words, code=0):
        """Apply, then check that the next plan is empty."""
        done = self.run("apply", "--yes", *words, code=code)
        left = self.plan(*words, code=code)["changes"]
        assert left == [], f"{done.stdout}\nstill to do: {left}"
        return done
