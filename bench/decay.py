"""Compares the recovery that `sacctsync status` predicts with what real Slurm does.

    python -m bench.decay [22.05|24.11|26.05]

Run it as root from the top of the repository. It starts a lab with a half-life of two minutes, lets a job overrun a
quota, queues a second job and asks status when that can start. It takes about four minutes, and exits 1 if the
prediction is off by more than one calculation period.
"""

import json
import re
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

from tests.lab.site import Site
from tests.lab.slurm import NEWEST, Lab, wait_until

PERIOD = 60  # the lab's PriorityCalcPeriod, and the shortest that Slurm has
LIMIT = 100
# The scheduler looks at held jobs once a minute by default, which would hide the moment that decay frees them.
CONF = "PriorityDecayHalfLife=2\nSchedulerParameters=sched_interval=1"


def usage(lab):
    return int(re.match(r"cpu=\d+\((\d+)\)", lab.enforced()["phys", "", ""]["GrpTRESMins"])[1])


def measure(lab, site):
    lab.sacctmgr(
        "add qos costly usagefactor=500",
        f"add account phys cluster=alpha grptresmins=cpu={LIMIT} qos=normal,costly",
        "add user alice account=phys cluster=alpha",
    )
    lab.wait_for_job(lab.submit("alice", "--qos=costly -c8", "sleep 4"), "COMPLETED")
    wait_until(lambda: usage(lab) >= LIMIT, "the quota is used up", 2 * PERIOD)
    job = lab.submit("alice")

    def queued(column):
        return lab.run("squeue", "-hj", job, "-o", column).stdout.strip()

    wait_until(lambda: queued("%r") == "AssocGrpCPUMinutesLimit", "Slurm holds the second job")
    status = json.loads(site.bare("status", "--format", "json").stdout)
    (quota,) = (quota for row in status["clusters"][0]["associations"] for quota in row["quotas"])
    predicted = quota["recovery"]["seconds"]
    deadline = time.monotonic() + predicted + 3 * PERIOD
    while queued("%T") == "PENDING":
        assert time.monotonic() < deadline, "the job never started"
        time.sleep(1)
    started = lab.run("env", "SLURM_TIME_FORMAT=%s", "squeue", "-hj", job, "-o", "%S").stdout
    return quota["used"], predicted, int(started) - datetime.fromisoformat(status["time"]).timestamp()


def main(version=NEWEST):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, tempfile.TemporaryDirectory() as folder:
        lab = Lab(version, home, CONF)
        try:
            lab.up()
            site = Site(Path(folder), lab)
            (site.folder / "sacctsync.yaml").unlink()
            used, predicted, actual = measure(lab, site)
        finally:
            lab.down()
    print(f"Slurm {version}: {used} of {LIMIT} CPU-minutes used, half-life 120 s, period {PERIOD} s")
    print(f"predicted: within {predicted} s; the held job started after {actual:.0f} s")
    return 0 if abs(predicted - actual) <= PERIOD else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
