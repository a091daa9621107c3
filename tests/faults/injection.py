"""Runs an apply and strikes it with one fault, at a seeded point, from a wrapper around Slurm's commands."""

import fcntl
import re
import subprocess
import time
from itertools import count
from typing import NamedTuple

from tests.lab.site import COMMAND
from tests.lab.slurm import wait_until

TIME_LIMIT = 3
READS = ["withrawqoslevel"] * 3 + ["onlydefaults", "withcoord", "show account", "show qos", "assoc_mgr"]

# Shell, run beside the call. $PPID is sacctsync, and -$$ the call's process group.
FAULTS = {
    "kill sacctsync": "kill -KILL $PPID; [ $COIN = 0 ] || kill -KILL -- -$$",
    "kill slurmdbd": "kill -KILL $slurmdbd",
    "kill mariadbd": "kill -KILL $mariadbd",
    "stop slurmctld": "if [ $COIN = 0 ]; then kill -TERM $slurmctld; else kill -KILL $slurmctld; fi",
    "hang the call": "kill -STOP -- -$$",
    "fill the state folder": "cat /dev/zero >state/filler",
    "another administrator": 'timeout -s KILL 60 "${REAL%/*}/sacctmgr" -i <by-hand',
}
DAEMONS = ("mariadbd", "slurmdbd", "slurmctld")

_WRAPPER = """
[ -e struck ] && exec $REAL "$@"
mapfile -t writes <writes
if [ "$1" = -i ]; then
    echo >>writes
    [ -z "$READ" ] || exec $REAL "$@"
else
    [[ -n $READ && $* == *"$READ"* ]] || exec $REAL "$@"
fi
[ ${#writes[@]} -ge $WRITES ] && mkdir struck 2>/dev/null || exec $REAL "$@"
exec 9>striking; flock 9
if [ "$*" = -i ]; then
    cat >batch
    lines=$(($(wc -l <batch) * PERCENT / 100))
    head -n $lines batch | $REAL -i
    tail -n +$((lines + 1)) batch >rest
    exec <rest
fi
{ sleep $DELAY; strike; } >/dev/null 2>&1 &
$REAL "$@"
code=$?
wait
exit $code
"""

# The folder's files go into a small file system that only this apply sees, and come out as it left them.
_ON_A_SMALL_DISK = """
mkdir -p state; mv state kept; mkdir state
mount -t tmpfs -o size=1m tmpfs state && cp -a kept/. state || exit 99
"$@"
code=$?
rm -rf kept state/filler; cp -a state kept; umount state; rmdir state; mv kept state
exit $code
"""


class Point(NamedTuple):
    writes: int  # so many writing calls pass first
    read: str  # words of the read to strike, or "" for the next write
    percent: int  # of a batch's lines pass first
    delay: float  # seconds into the call
    coin: int  # chooses between two forms of a fault


def random_point(random):
    read = random.choice(READS) if random.random() < 0.4 else ""
    writes = random.choice([0, 1, 2, 3, 4] if read else [0, 1, 1, 1, 1, 2, 3])
    return Point(writes, read, random.randrange(100), round(random.random() ** 2 * 0.15, 3), random.randrange(2))


def apply_with_fault(site, fault, point):
    """The ended apply, and whether it came as far as the point. The lab's daemons run again afterwards."""
    lab, folder = site.lab, site.folder
    values = {name.upper(): value for name, value in point._asdict().items()}
    values |= {daemon: lab.pid(daemon) for daemon in DAEMONS}
    head = "".join(f"{name}='{value}'\n" for name, value in values.items())
    site.write("writes", "")
    for tool in ("sacctmgr", "scontrol"):
        site.wrap(tool, f"{head}strike() {{ {FAULTS[fault]}; }}{_WRAPPER}")
    disk = ["unshare", "--mount", "sh", "-c", _ON_A_SMALL_DISK, "sh"] if "state folder" in fault else []
    command = [*disk, *COMMAND, "apply", "--yes", "--timeout", str(TIME_LIMIT)]
    done = subprocess.run(command, cwd=folder, env=site.env, capture_output=True, text=True, timeout=300, check=False)
    with (folder / "striking").open("w") as lock:  # a call can outlive sacctsync
        fcntl.flock(lock, fcntl.LOCK_EX)
    for tool in ("sacctmgr", "scontrol"):
        site.unwrap(tool)
    if struck := (folder / "struck").exists():
        (folder / "struck").rmdir()
    for daemon in DAEMONS:
        if struck and daemon in fault:
            wait_until(lambda daemon=daemon: not lab.pid(daemon), f"{daemon} has ended")
        if not lab.pid(daemon):  # slurmdbd may die with MariaDB
            lab.start(daemon)
    if struck and any(daemon in fault for daemon in DAEMONS):
        _wait_until_the_controller_hears(lab)
    return done, struck


def _wait_until_the_controller_hears(lab):
    """What is written before it has registered with slurmdbd again may never reach it. A connection is no proof."""
    values = count(1)

    def hears():
        lab.sacctmgr(f"modify qos normal set grpjobs={next(values)}")
        time.sleep(0.2)
        return re.search(r"GrpJobs=\d", lab.run("scontrol", "show", "assoc_mgr", "flags=qos", "qos=normal").stdout)

    wait_until(hears, "the controller hears from slurmdbd")
    lab.sacctmgr("modify qos normal set grpjobs=-1")
