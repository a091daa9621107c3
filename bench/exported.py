"""Times `validate` and offline plans of a portal's export, in which each account has an allocation and two members.

python -m bench.exported [ACCOUNTS]

It gives processor time, to be compared with a tenth of the size, or with an earlier release's src/ on PYTHONPATH.
"""

import multiprocessing
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.sites import measure
from sacctsync.groups.for_site import groups_for
from sacctsync.model.controller import Controller, Enforced, SlurmConf
from sacctsync.model.inheritance import Effective
from sacctsync.model.job_usage import JobUsage, Sums
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import plan_for
from sacctsync.store.snapshot import snapshot_text
from tests.lab.site import COMMAND, Site
from tests.review.states import EMPTY

EDGES = [EMPTY.time.timestamp() - days * 86400 for days in range(59, -1, -1)]  # from New Year on
SAFE = SlurmConf(7 * 86400, 300, "none", ("associations", "limits", "safe"))
PROJECT = {
    "for_each": {"row": "grants.csv"},
    "parent": "projects",
    "description": "{title}",
    "users": "{members}",
    "allocation": {"cpu": "{hours}h", "every": "year"},
}
WORK = {
    "validate": ["validate"],
    "Offline plan, all new": ["plan", "--state", "new.json"],
    "Offline plan, empty": ["plan", "--state", "applied.json", "--exit-code"],
    "Offline plan, all to be corrected": ["plan", "--state", "busy.json"],
}


def live_with(state, sums, counted):
    effective = Effective(state)
    copies = {key: Enforced(effective[key], counted) for key in state.associations}
    controllers = {"alpha": Controller(copies, usage_rules=SAFE)}
    return replace(EMPTY, state=state, controllers=controllers, job_usage={"alpha": JobUsage(EDGES, sums)})


def compose(folder, count):
    files = Site(folder)
    files.groups(staff="alice")
    files.settings(timezone="UTC", prune=["users", "accounts"])
    files.accounts({"projects": {"share": 100}, "proj-{id}": PROJECT})
    rows = "".join(f"{n},Project {n},a{n};b{n},{10_000 + n}\n" for n in range(count))
    os.utime(files.write("grants.csv", f"id,title,members,hours\n{rows}"), (1e9, 1e9))
    site = Inputs(config=folder / "sacctsync.yaml").site()
    groups = groups_for(site, EMPTY.clusters, discover=True)

    new = live_with(EMPTY.state, {}, {})
    applied = plan_for(site, new, groups).after
    days = EDGES[:-1:3]
    seconds = {"cpu": [36_000] * len(days)}
    sums = {f"proj-{n}": [Sums(f"{name}{n}", "normal", days, seconds) for name in "ab"] for n in range(count)}
    files.write("new.json", snapshot_text(new, groups))
    files.write("applied.json", snapshot_text(live_with(applied, {}, {}), groups))
    files.write("busy.json", snapshot_text(live_with(applied, sums, {"grptresmins": {"cpu": 5000}}), groups))


def processor_seconds():
    times = os.times()
    return times.children_user + times.children_system


def main(count):
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own: a child's peak memory starts at its parent's.
        composer = multiprocessing.Process(target=compose, args=(Path(folder), count))
        composer.start()
        composer.join()
        for work, words in WORK.items():
            before = processor_seconds()
            _, memory = measure([*COMMAND, *words], cwd=folder)
            print(f"{work}, {count:,} exported accounts: {processor_seconds() - before:.1f} s, {memory:.0f} MiB")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
