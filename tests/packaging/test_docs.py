import re
from pathlib import Path

import pytest

from sacctsync import __version__
from sacctsync.config.settings import Settings
from sacctsync.model.fields import TABLE
from tests.quirks.observed import RELEASES

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_demo_has_a_status_with_like_findings_folded(offline, monkeypatch):
    monkeypatch.chdir(ROOT / "config/example")
    [line] = [line for line in offline("status", "--state", "snapshot.json").stdout.splitlines() if "student18" in line]
    assert "and 2 more in students: wanted, but not in the database" in line


def test_every_field_and_setting_is_documented():
    files, settings = (ROOT / "docs/files.md").read_text().split("\n## Settings\n")
    assert [field.name for field in TABLE if not re.search(rf"\b{field.name}\b", files)] == []
    assert [key for key in Settings.keys() if f"`{key}" not in settings] == []  # noqa: SIM118


def test_the_guide_and_the_example_prune_values_and_the_guide_sets_slurm_conf():
    guide = (ROOT / "docs/operations.md").read_text()
    for text in (guide, (ROOT / "config/example/sacctsync.yaml").read_text()):
        assert re.search(r"^prune: \[.*\bvalues\b", text, re.MULTILINE)
    assert "Environment=SLURM_CONF=" in guide


def test_each_release_that_was_run_has_its_row():
    page = (ROOT / "docs/compatibility.md").read_text()
    assert [release for release in RELEASES if f"| {release} |" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_changelog_has_this_release():
    assert f"\n## {__version__}" in (ROOT / "CHANGELOG.md").read_text()


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"({page.relative_to(ROOT)})" not in PAGES[0].read_text()] == []


def test_the_architecture_names_every_folder():
    page = (ROOT / "docs/architecture.md").read_text()
    modules = [*(ROOT / "src/sacctsync").glob("*/**/*.py"), *(ROOT / "tests").glob("*/*.py")]
    assert {path.parent.name for path in modules if not re.search(rf"`{path.parent.name}/?`", page)} == set()
