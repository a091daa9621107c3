"""The one place that starts processes: no shell, no prompt, a fixed locale and a time limit."""

import contextlib
import os
import pwd
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple, Self

from sacctsync.errors import SyncError

# Personal settings that change what Slurm's commands print or select.
_OUTPUT_SETTINGS = ("SQUEUE_", "SACCT_", "SACCTMGR_", "SCONTROL_", "SINFO_", "SLURM_TIME_FORMAT", "SLURM_CLUSTERS")


class ProcessError(SyncError):
    """A program could not be started, or was killed at its time limit."""


class Output(NamedTuple):
    code: int
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        """The program's own words, on one line and without repeats."""
        lines = (line.strip() for line in (self.stderr.strip() or self.stdout).splitlines())
        return "; ".join(dict.fromkeys(filter(None, lines)))[:1000] or f"exit code {self.code}"


class Child:
    """A program that has been started. Leaving its `with` block before it has finished kills it."""

    def __init__(
        self,
        argv: Sequence[str],
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        into: IO[str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._name, self._has_ended = Path(argv[0]).name, False
        inherited = {key: value for key, value in os.environ.items() if not key.startswith(_OUTPUT_SETTINGS)}
        try:
            # A file, not a pipe: if we are killed, the child must not read half a command and run it.
            with tempfile.TemporaryFile() as script, contextlib.ExitStack() as opened:
                script.write(stdin.encode())
                script.seek(0)
                # A pipe would make it wait whenever we are busy, and a file on a full disk would be cut short.
                self._stdout = opened.enter_context(os.fdopen(os.memfd_create("stdout"), "rb"))
                self._process = subprocess.Popen(
                    argv,
                    stdin=script,
                    stdout=into or self._stdout,
                    stderr=subprocess.PIPE,
                    env={**inherited, "LC_ALL": "C", **(env or {})},
                    start_new_session=True,
                    pass_fds=pass_fds,
                )
                opened.pop_all()
        except OSError as error:
            raise ProcessError(f"cannot run {argv[0]}: {error.strerror}") from error

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.closing(self._stdout), self._process:
            if not self._has_ended:
                self._has_ended = True
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)

    def finish(self, timeout: float) -> Output:
        with self:
            try:
                _, stderr = self._process.communicate(timeout=timeout)
            except subprocess.TimeoutExpired as error:
                said = Output(0, "", (error.stderr or b"").decode(errors="replace"))
                words = f": {said.complaint}" if said.stderr.strip() else ""
                raise ProcessError(f"{self._name} gave no answer in {timeout:g} s and was killed{words}") from None
            self._has_ended = True
            self._stdout.seek(0)
            stdout = self._stdout.read()
        return Output(self._process.returncode, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def run(
    argv: Sequence[str],
    timeout: float,
    stdin: str = "",
    env: Mapping[str, str] | None = None,
    into: IO[str] | None = None,
    pass_fds: Sequence[int] = (),
) -> Output:
    """Run a program to its end. Its exit code is the caller's to judge. `into` takes output too large to hold."""
    return Child(argv, stdin, env, into, pass_fds).finish(timeout)


def user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return f"uid {uid}"


def who() -> str:
    """The person behind this process, also under sudo."""
    name = user_name(os.getuid())
    invoker = os.environ.get("SUDO_USER", name)
    return name if invoker == name else f"{invoker} as {name}"
