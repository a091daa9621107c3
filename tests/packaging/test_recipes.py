"""Runs the manual's examples. With SACCTSYNC_REWRITE=1, an output that differs is written into its page."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest
import yaml

from sacctsync.groups.for_site import groups_for
from sacctsync.planning.remembering import record_after
from sacctsync.planning.wanted import make_wanted
from sacctsync.run.reconcile import plan_for
from sacctsync.store.snapshot import snapshot_text
from tests.allocations.conftest import Cluster

ROOT = Path(__file__).parents[2]
RECIPES, START, README = ROOT / "docs/recipes.md", ROOT / "docs/start.md", ROOT / "README.md"
SECTIONS = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", RECIPES.read_text(), re.MULTILINE))
STEP = re.compile(r"(.*?)```console\n\$ sacctsync (.*?)\n(.*?)```", re.DOTALL)
# The jobs that have run before a recipe's last command, as the arguments of Cluster.use.
USED = {
    "An allocation": [(4000, "2027-02-01", "optics", "cpu")],
    "A condo with an allowance and a free scavenger QOS": [(30000, "2027-02-01", "optics", "cpu")],
    "GPU billing weights": [(100 * (4 + 20), "2027-02-01", "optics", "billing")],
    "A paying customer": [(1680, "2027-01-20", "acme", "cpu"), (56, "2027-01-20", "acme", "gres/gpu")],
    "A portal's export, and a renewal": [(4000, "2027-02-01", "g2041", "cpu")],
    "Renaming a project": [(4000, "2027-02-01", "optics", "cpu")],
}


def write_files(files, text, sign):
    """The files before the edit, for "-", or after it, for "+"."""
    for name, body in re.findall(r"```diff\n # (\S+)\n(.*?)```", text, re.DOTALL):
        content = "".join(line[1:] for line in body.splitlines(keepends=True) if line[0] in f" {sign}")
        if name == "sacctsync.yaml":
            files.settings(**yaml.load(content, yaml.BaseLoader))
        else:
            os.utime(files.write(name, content), (1e9, 1e9))  # or a run waits to see whether it is still being written
        if name in ("qos.yaml", "users.yaml"):
            files.settings(**{name.removesuffix(".yaml"): name})


def assert_shown(page, step, printed):
    before, command, shown = step
    if os.environ.get("SACCTSYNC_REWRITE"):
        start = f"{before}```console\n$ sacctsync {command}\n"
        page.write_text(page.read_text().replace(f"{start}{shown}```", f"{start}{printed}```"))
    else:
        assert printed == shown


@pytest.mark.parametrize("title", [*SECTIONS, "README"])
def test_recipe(files, offline, title):
    page, cluster = RECIPES if title in SECTIONS else README, Cluster(files)
    steps = STEP.findall(SECTIONS.get(title) or README.read_text())
    assert steps
    files.settings(prune=["users", "values"])
    for step in steps:
        write_files(files, step[0], "-")
        groups = groups_for(cluster.site, ["alpha"], discover=True)
        plan, site = plan_for(cluster.site, cluster.live, groups), cluster.site.with_groups(groups).at(cluster.now)
        cluster.applied = record_after(plan, site, make_wanted(site, groups, plan.clusters), cluster.live)
        cluster.state = plan.after
        if step is steps[-1]:
            for used in USED.get(title, ()):
                cluster.use(*used)
        files.write("snapshot.json", snapshot_text(replace(cluster.live, timezone="UTC"), groups))
        write_files(files, step[0], "+")
        assert_shown(page, step, offline(*step[1].split(), "--state", "snapshot.json").stdout)


def test_the_start_shows_what_the_example_prints(offline, monkeypatch):
    monkeypatch.chdir(ROOT / "config/example")
    steps = STEP.findall(START.read_text())
    assert len(steps) == 2
    for step in steps:
        assert_shown(START, step, offline(*step[1].split()).stdout)
