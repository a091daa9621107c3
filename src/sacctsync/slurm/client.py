"""Calls to Slurm's commands."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sacctsync import process
from sacctsync.errors import SlurmError

LOCAL = "--local"  # selects this cluster alone, also in a federation. Unlike -M, it needs no slurmdbd.
ASSOC_MGR = ("-o", "show", "assoc_mgr", "flags=assoc,qos")

Started = dict[tuple[str, ...], process.Child]  # by the tool and its words


@dataclass(frozen=True)
class Slurm:
    bin_dir: Path | None = None
    timeout: float = 300
    started: Started = field(default_factory=dict, compare=False, kw_only=True)  # each answers one `run`

    def run(self, tool: str, *words: str, timeout_factor: float = 1, **options: Any) -> process.Output:
        """Run a command whose exit code proves nothing. `timeout_factor` multiplies the time limit."""
        child = self.started.pop((tool, *words), None) or self.start(tool, *words, **options)
        try:
            return child.finish(self.timeout * timeout_factor)
        except process.ProcessError as error:
            raise SlurmError(str(error)) from error

    def start(self, tool: str, *words: str, **options: Any) -> process.Child:
        program = shutil.which(tool, path=self.bin_dir)
        if program is None:
            raise SlurmError(
                f"{tool} is not in {self.bin_dir or 'PATH'}: install Slurm's client commands, or set slurm.bin_dir"
            )
        if tool == "squeue" or words[-2:] == ("show", "reservation"):  # their own form of a time has no zone
            options["env"] = {"SLURM_TIME_FORMAT": "%s"}
        try:
            return process.Child([program, *words], **options)
        except process.ProcessError as error:
            raise SlurmError(str(error)) from error

    def read(self, tool: str, *words: str) -> str:
        """What a reading command prints, or a SlurmError in Slurm's words."""
        output = self.run(tool, *words)
        # sacctmgr can lose the database in the middle of a query and still exit 0: with no rows, or with rows whose
        # QOS and TRES are blank. Errors are harmless only if they come every time, as slurm.conf's do.
        doubtful = tool == "sacctmgr" and "error" in output.stderr.lower()
        if output.code or (doubtful and not self._always_says(output, words)):
            raise SlurmError(f"{tool} failed: {output.complaint}")
        return output.stdout

    def _always_says(self, output: process.Output, words: tuple[str, ...]) -> bool:
        """Whether sacctmgr prints the same errors beside rows. A table can be empty, but there is always a cluster."""
        if not output.stdout:
            words = ("-nP", "show", "cluster", "format=cluster")
        again = self.run("sacctmgr", *words)
        return bool(again.stdout) and again.stderr == output.stderr
