"""Runs each recipe of the manual. With SACCTSYNC_REWRITE=1, a plan that differs is written into the page."""

import os
import re
from dataclasses import replace
from pathlib import Path

import pytest

from sacctsync.groups.for_site import groups_for
from sacctsync.run.reconcile import plan_for
from sacctsync.store.snapshot import snapshot_text
from tests.allocations.conftest import Cluster

PAGE = Path(__file__).parents[2] / "docs/recipes.md"
RECIPES = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", PAGE.read_text(), re.MULTILINE))
STEP = re.compile(r"(.*?)```console\n\$ sacctsync (.*?)\n(.*?)```", re.DOTALL)


def write_files(files, text, sign):
    """The files before the edit, for "-", or after it, for "+"."""
    for name, body in re.findall(r"```diff\n # (\S+)\n(.*?)```", text, re.DOTALL):
        lines = "".join(line[1:] for line in body.splitlines(keepends=True) if line[0] in f" {sign}")
        {"qos.yaml": files.qos, "users.yaml": files.users}.get(name, lambda lines, at=name: files.write(at, lines))(
            lines
        )


@pytest.mark.parametrize("title", RECIPES)
def test_recipe(files, offline, title):
    steps, cluster = STEP.findall(RECIPES[title]), Cluster(files)
    assert steps
    files.settings(prune=["users", "values"])
    for edit, command, shown in steps:
        write_files(files, edit, "-")
        groups = groups_for(cluster.site, ["alpha"], discover=True)
        cluster.state = plan_for(cluster.site, cluster.live, groups).after
        if title == "An allocation":
            cluster.use(4000, account="optics")
        files.write("snapshot.json", snapshot_text(replace(cluster.live, timezone="UTC"), groups))
        write_files(files, edit, "+")
        printed = offline(*command.split(), "--state", "snapshot.json").stdout
        if os.environ.get("SACCTSYNC_REWRITE"):
            step = f"{edit}```console\n$ sacctsync {command}\n"
            PAGE.write_text(PAGE.read_text().replace(f"{step}{shown}```", f"{step}{printed}```"))
        assert printed == shown
