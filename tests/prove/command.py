"""The `sacctsync` command on a case's files. PYTHONPATH chooses which one."""

import json
import os
import shutil
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import yaml

from tests.prove.case import KILLED_AFTER

# Takes the place of sacctmgr for one run, and kills that run at one of its writes.
KILLER = """#!/bin/bash
[ "$1" = -i ] || exec {real} "$@"
echo >>{counter}
[ $(wc -l <{counter}) = {write} ] || exec {real} "$@"
{last_words}
kill -KILL $PPID
"""


class Answer(NamedTuple):
    code: int
    document: dict
    stderr: str


def _with_dates(value, key=""):
    if isinstance(value, dict):
        return {name: _with_dates(inner, name) for name, inner in value.items()}
    if isinstance(value, list):
        return [_with_dates(item) for item in value]
    if key in {"from", "until", "date"} and isinstance(value, int):
        return str(datetime.now(UTC).date() + timedelta(days=value))
    return value


class Command:
    def __init__(self, folder, slurm_bin):
        self.folder, self.slurm_bin = folder, slurm_bin
        (folder / "wrappers").mkdir(parents=True)
        path = f"{folder / 'wrappers'}:{slurm_bin}:{os.environ['PATH']}"
        self.env = {**os.environ, "PATH": path, "STATE_DIRECTORY": str(folder / "state")}
        self.env["SACCTSYNC_LOCK_DIR"] = str(folder)  # each lab is a host of its own
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling the package on every run would double its start-up
        if "PYTHONPATH" in self.env:
            self.env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, self.env["PYTHONPATH"].split(os.pathsep)))

    def write(self, files):
        files = _with_dates(files)
        settings = {"qos": "qos.yaml", "groups": {"source": "file", "path": "group"}}
        settings |= {name: f"{name}.yaml" for name in ("users", "licenses") if name in files}
        texts = {f"{name}.yaml": yaml.safe_dump(files.get(name)) for name in ("accounts", "qos", "users", "licenses")}
        texts["sacctsync.yaml"] = yaml.safe_dump(settings | files["settings"])
        groups = enumerate(files["groups"].items())
        texts["group"] = "".join(f"{name}:x:{number}:{','.join(users)}\n" for number, (name, users) in groups)
        rows = files.get("export", {}).items()
        lines = [f"{name},{';'.join(row['members'])},{row.get('until', '')}\n" for name, row in rows]
        texts["export.csv"] = "".join(["id,members,until\n", *lines])
        for name, text in texts.items():
            self._replace(self.folder / name, text)

    def _replace(self, path, text):
        """Dated back, since a file that has only just changed may be taken for one that is still being written."""
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
            changed = path.stat().st_mtime - 600
            os.utime(path, (changed, changed))

    def lose_state(self):
        shutil.rmtree(self.folder / "state", ignore_errors=True)

    def note(self, *lines):
        with (self.folder / "transcript").open("a") as transcript:
            print(*lines, sep="\n", file=transcript)

    def run(self, *words):
        argv = [sys.executable, "-m", "sacctsync", *words, "-c", "sacctsync.yaml", "--format", "json"]
        done = subprocess.run(
            argv, cwd=self.folder, env=self.env, input="", capture_output=True, text=True, check=False, timeout=600
        )
        self.note(f"$ sacctsync {' '.join(words)}", f"{done.stdout}{done.stderr}exit {done.returncode}")
        return Answer(done.returncode, json.loads(done.stdout or "{}"), done.stderr)

    def apply_and_kill(self, when, write):
        """Returns whether the run had that many writes, and so was killed."""
        real, counter = self.slurm_bin / "sacctmgr", self.folder / "writes"
        last_words = f'{real} "$@"' if when == KILLED_AFTER else ""
        killer = self.folder / "wrappers/sacctmgr"
        killer.write_text(KILLER.format(real=real, counter=counter, write=write, last_words=last_words))
        killer.chmod(0o755)
        counter.write_text("")
        try:
            return self.run("apply", "--yes").code == -signal.SIGKILL
        finally:
            killer.unlink()
