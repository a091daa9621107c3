"""Times `validate` and offline plans of a portal's export, in which each account has an allocation and two members.

python -m bench.exported [ACCOUNTS]

Each is compared with release 0.2.0, which is taken from git, and with a quarter of the size.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from bench.sites import measure, report
from sacctsync.groups.for_site import groups_for
from sacctsync.model.controller import Controller, Enforced, SlurmConf
from sacctsync.model.inheritance import Effective
from sacctsync.model.job_usage import JobUsage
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
}
TOP, EARLIER = Path(__file__).parents[1], "88781e0"
ROUNDS = 2


def live_with(state):
    effective = Effective(state)
    copies = {key: Enforced(effective[key], {}) for key in state.associations}
    controllers = {"alpha": Controller(copies, usage_rules=SAFE)}
    return replace(EMPTY, state=state, controllers=controllers, job_usage={"alpha": JobUsage(EDGES)})


def compose(folder, count):
    files = Site(Path(folder))
    files.groups(staff="alice")
    files.settings(timezone="UTC", prune=["users", "accounts"])
    files.accounts({"projects": {"share": 100}, "proj-{id}": PROJECT})
    rows = "".join(f"{n},Project {n},a{n};b{n},{10_000 + n}\n" for n in range(count))
    os.utime(files.write("grants.csv", f"id,title,members,hours\n{rows}"), (1e9, 1e9))
    site = Inputs(config=files.folder / "sacctsync.yaml").site()
    groups = groups_for(site, EMPTY.clusters, discover=True)

    new = live_with(EMPTY.state)
    files.write("new.json", snapshot_text(new, groups))
    files.write("applied.json", snapshot_text(live_with(plan_for(site, new, groups).after), groups))


def composed(folder, source, count):
    """Where and how to run the release in `source`. It writes its own snapshots, since its marks differ."""
    folder.mkdir()
    env = {**os.environ, "PYTHONPATH": str(source)}
    code = f"from bench.exported import compose; compose({str(folder)!r}, {count})"
    subprocess.run([sys.executable, "-c", code], cwd=TOP, env=env, check=True)
    return {"cwd": folder, "env": env}


def main(count):
    with tempfile.TemporaryDirectory() as name:
        top = Path(name)
        archive = subprocess.check_output(["git", "archive", EARLIER, "src"], cwd=TOP)
        subprocess.run(["tar", "-x"], input=archive, cwd=top, check=True)
        subprocess.run([sys.executable, "-m", "compileall", "-q", top / "src"], check=True)
        sites = [
            composed(top / "ours", TOP / "src", count),
            composed(top / "earlier", top / "src", count),
            composed(top / "small", TOP / "src", count // 4),
        ]
        for work, words in WORK.items():
            rounds = [[measure([*COMMAND, *words], **site) for site in sites] for _ in range(ROUNDS)]
            ours, earlier, small = map(min, zip(*rounds, strict=True))
            title = f"{work}, {count:,} exported accounts"
            report(title, ours[0], "0.2.0", earlier[0], ("faster", 3))
            report(title, ours[1], "0.2.0", earlier[1], ("at most", 0.67), "MiB")
            report(title, ours[0], f"at {count // 4:,}", small[0], ("at most", 4.4))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20_000)
