"""Marks stay in Slurm: imported files and what people read have none."""

import re

import pytest
import yaml

from tests.lab.job_rows import JobRows
from tests.ownership.asking import allocation, own, ten_hours

MARK = re.compile(
    r"sacctsync (closed|suspended|blocked|orphaned|allocation) since=|sacctsync (generated|used up)|marks are"
)


@pytest.mark.all_versions
def test_an_import_has_the_own_values_and_the_allocations(safe_site):
    site, lab = safe_site, safe_site.lab
    accounts = {
        "steered": {"share": 2, "users": ["alice"], "allocation": allocation(cpu="100h")},
        "spent": {"share": 3, "users": ["alice"], "grpjobs": 20, "allocation": allocation(cpu="10h")},
        "proj-{id}": {"for_each": {"group": "hpc-{id}"}, "share": 4, "maxjobs": 4},
    }
    site.groups({"hpc-1": "bob"})
    site.accounts(accounts)
    site.apply()
    JobRows(lab).add(ten_hours("spent"))
    site.apply()
    assert [own(lab, name, "grptresmins,grpjobs") for name in ("steered", "spent")] == ["cpu=6000|", "|0"]

    done = site.run("import", "--out", "out", code=None)
    text = (site.folder / "out/accounts.yaml").read_text()
    imported = yaml.safe_load(text)
    assert not MARK.search(text)
    assert [name for name, entry in imported.items() if "grptresmins" in entry] == []
    assert (imported["spent"]["grpjobs"], imported["proj-1"]["maxjobs"]) == (20, 4)
    assert [imported[name]["allocation"]["cpu"] for name in ("steered", "spent")] == ["100h", "10h"]
    assert [name for name in ("steered", "spent") if name not in done.stdout + done.stderr] == []

    site.bare("apply", "--yes", "-c", "out/sacctsync.yaml")
    assert own(lab, "spent", "grpjobs") == "0"


def test_plans_and_the_history_say_what_happens_without_the_text_of_marks(site, job_rows):
    def assert_plain(*words):
        printed = [site.in_process("plan", "--format", form) for form in ("text", "markdown")]
        printed += [site.in_process("plan", "-v"), site.apply().stdout, site.in_process("history", "-n", "1")]
        assert [match[0] for text in printed for match in MARK.finditer(text)] == []
        assert [word for word in words if word not in printed[0]] == []

    def declare(hours, members, groups, **keys):
        lab = {"share": 2, "users": members, "allocation": allocation(cpu=hours), **keys}
        site.accounts({"lab": lab, "proj-{id}": {"for_each": {"group": "hpc-{id}"}, "share": 4}})
        site.groups({f"hpc-{number}": "carol" for number in groups})

    site.settings(prune=["users", "accounts"], guards={"grace": "7d"})
    declare("10h", ["alice", "bob"], [1, 2])
    assert_plain("allocation")
    job_rows.add(ten_hours("lab"))
    declare("10h", ["alice"], [1], closed="grant ended")
    assert_plain("closed", "grant ended", "bob", "proj-2")
    declare("20h", ["alice", "bob"], [1, 2])
    assert_plain("reopened", "allocation")


def test_why_does_not_blame_a_person_for_an_orphans_limits(site):
    site.accounts({"proj-{id}": {"for_each": {"group": "hpc-{id}"}, "share": 4, "maxjobs": 4}})
    site.groups({"hpc-1": "alice", "hpc-2": "bob"})
    site.apply()
    site.groups({"hpc-1": "alice"})
    site.apply()
    printed = site.in_process("why", "--user", "bob")
    assert "maxjobs" in printed
    assert "by hand" not in printed
    assert '"hand"' not in site.in_process("why", "--user", "bob", "--format", "json")
