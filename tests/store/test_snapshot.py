import json
from pathlib import Path

import pytest

from sacctsync.store.snapshot import read_snapshot, snapshot_text

FORMAT_1 = Path(__file__).parents[1] / "data/snapshot-format-1.json"


@pytest.mark.all_versions
def test_a_snapshot_gives_the_plan_that_slurm_gives(site):
    site.settings(clusters=["alpha", "beta"], prune=["users", "values"])
    site.qos("hi: {flags: [NoDecay], usagefactor: 0.5}")
    site.accounts("lab: {groups: [HPC], qos: [+hi], coordinators: [alice], grptres: {mem: 2G}, users: [bob]}")
    site.groups(hpc="alice", later="carol")
    site.apply()
    site.write("snapshot.json", site.run("snapshot").stdout)
    site.accounts("lab: {share: 4, groups: [HPC, later], qos: [+hi], coordinators: [alice]}")
    live = site.plan()
    assert live["summary"] == {"add": 2, "modify": 2, "remove": 2}
    (site.folder / "group").unlink()
    site.settings(slurm={"bin_dir": "nowhere"})
    assert site.plan("--state", "snapshot.json") == live
    assert "was taken for alpha, beta" in site.run("plan", "--state", "snapshot.json", "--cluster", "c", code=1).stderr


def test_format_1_opens_whole():
    live, groups = read_snapshot(FORMAT_1)
    assert [(job.user, job.tres["cpu"]) for job in sorted(live.controllers["alpha"].jobs, key=str)] == [
        ("dave", 4),
        ("alice", 4),
    ]

    def holds(new, old):
        if isinstance(old, list):
            return len(new) == len(old) and all(map(holds, new, old))
        return all(holds(new[key], old[key]) for key in old) if isinstance(old, dict) else new == old

    assert holds(json.loads(snapshot_text(live, groups)), json.loads(FORMAT_1.read_text()))
