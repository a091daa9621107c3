"""Watches the daemon's memory over 500 runs on real Slurm 26.05. Needs root.

python -m bench.daemon

It reads the resident size, with the unit's MALLOC_ARENA_MAX=1. A hand edit gives every tenth run something to change.
"""

import json
import re
import signal
import subprocess
import tempfile
from pathlib import Path

from bench.sites import BigSite, report
from tests.lab.site import COMMAND, Site
from tests.lab.slurm import NEWEST, Lab

RUNS, WARM_UP = 500, 100
UNIT = Path(__file__).parents[1] / "systemd/sacctsync.service"


def resident_memory(site, lab):
    """MiB after each run. Every tenth has a change to make."""
    settings = dict(re.findall(r"^Environment=(\w+)=(\S+)", UNIT.read_text(), re.MULTILINE))
    with subprocess.Popen(
        [*COMMAND, "daemon"], cwd=site.folder, env=site.env | settings, stderr=subprocess.PIPE
    ) as daemon:
        try:
            endings = (line for line in map(json.loads, daemon.stderr) if line["event"] == "run ended")
            for run, ending in zip(range(WARM_UP + RUNS), endings, strict=False):
                if ending["state"] != "ok":
                    raise SystemExit(f"run {run} went wrong: {ending}")
                yield int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{daemon.pid}/status").read_text())[1]) / 1024
                if run % 10 == 0:
                    lab.sacctmgr("modify account where name=lab0 cluster=alpha set fairshare=3")
                daemon.send_signal(signal.SIGHUP)
        finally:
            daemon.terminate()
            daemon.communicate()


def main():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        lab = Lab(NEWEST, home)
        site = Site(Path(folder), lab)
        BigSite(200).write(site)
        site.settings(metrics={"listen": "off", "textfile": "metrics.prom"})
        try:
            lab.up()
            memory = list(resident_memory(site, lab))
        finally:
            lab.down()
    report(
        f"Daemon after run {len(memory)}",
        memory[-1],
        f"after run {WARM_UP}",
        memory[WARM_UP - 1],
        ("at most", 1.05),
        "MiB",
    )


if __name__ == "__main__":
    main()
