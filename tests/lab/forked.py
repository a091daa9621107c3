"""Runs sacctsync in a process of its own, forked from one that has imported it. Imports are most of a run's time."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from sacctsync.cli import main

_CONTEXT = multiprocessing.get_context("forkserver")
_PRELOADED = ("run.reconcile", "run.usage_report", "run.explaining", "run.importing", "render.plan.text", "log")
_CONTEXT.set_forkserver_preload([__name__, "pytest", *(f"sacctsync.{name}" for name in _PRELOADED)])
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "HOME", "COVERAGE")


def can_fork(env):
    """Only a new interpreter would notice a change to these variables."""

    def at_start(variables):
        names = (name for name in variables if name.startswith(_READ_AT_START) and name != "PYTHONDONTWRITEBYTECODE")
        return {name: variables[name] for name in names}

    return at_start(env) == at_start(os.environ)


def run_forked(words, folder, env, timeout):
    with tempfile.TemporaryDirectory() as output:
        process = _CONTEXT.Process(target=_run, args=(words, folder, env, output))
        process.start()
        process.join(timeout)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(words, timeout)
        stdout, stderr = (Path(output, name).read_text() for name in ("1", "2"))
    return subprocess.CompletedProcess(words, process.exitcode, stdout, stderr)


def _run(words, folder, env, output):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    tempfile.tempdir = None
    for descriptor in (1, 2):
        os.dup2(os.open(Path(output, str(descriptor)), os.O_WRONLY | os.O_CREAT), descriptor)
    sys.argv = ["sacctsync", *words]
    main.main()
