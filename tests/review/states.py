"""Snapshots of a Slurm that matches some files, for the tests that only plan."""

from dataclasses import replace
from datetime import UTC, datetime

from sacctsync.groups.for_site import groups_for
from sacctsync.model.controller import Controller
from sacctsync.model.live import Live
from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import plan_for
from sacctsync.store.snapshot import snapshot_text

EMPTY = Live(
    datetime(2026, 3, 1, tzinfo=UTC),
    Release((26, 5, 5), (26, 5, 5)),
    ("alpha",),
    ("alpha",),
    frozenset({"cpu", "mem", "node"}),
    State({Key("alpha", "root"): {"qos": ("normal",)}}, accounts={"root": {}}, qos={"normal": {}}),
)


def matching(files, **controller):
    """The live state after an apply of the files, and their groups. Keywords are fields of the controller."""
    site = Inputs(config=files.folder / "sacctsync.yaml").site()
    groups = groups_for(site, EMPTY.clusters, discover=True)
    after = plan_for(site, EMPTY, groups).after
    return replace(EMPTY, state=after, controllers={"alpha": Controller(**controller)}), groups


def write_snapshot(files, **controller):
    files.write("snapshot.json", snapshot_text(*matching(files, **controller)))
