"""The files that `extras` writes. The man pages are judged by groff."""

import re
import shutil
import subprocess
from pathlib import Path

import click
import pytest

from sacctsync.cli.main import COMMANDS
from sacctsync.cli.man_pages import man_pages

DOCS = Path(__file__).parents[2] / "docs"


def typeset(page):
    if not shutil.which("groff"):
        pytest.skip("groff is not installed")
    command = "groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n"
    done = subprocess.run(command, input=page, capture_output=True, encoding="utf-8", check=True)
    assert done.stderr == ""
    return done.stdout


def test_each_page_says_all_that_the_help_says(offline, files):
    offline("extras", "--out", "extras")
    for words in [[], *([command.name] for command in COMMANDS)]:
        page = files.folder / "extras/man/man1" / f"{'-'.join(['sacctsync', *words])}.1"
        shown = "".join(typeset(page.read_text()).split())
        body = offline(*words, "--help").stdout.removeprefix("Usage:").partition("Commands:")[0]
        assert [part for part in re.split(r"\n\n|Options:", body) if "".join(part.split()) not in shown] == []
    listed = typeset((files.folder / "extras/man/man1/sacctsync.1").read_text())
    assert re.findall(r"sacctsync-(\w+)\(1\)", listed) == [command.name for command in COMMANDS]


def test_roffs_own_characters_stay_text():
    lines = [".so /nowhere", r"'a' \fB `b` ~/c^ --d", "é…"]
    group = click.Group(help="\n".join(["One.", "", "\b", *lines]))
    shown = [line.strip() for line in typeset(man_pages(group, "tool")["tool.1"]).splitlines()]
    assert set(lines) <= set(shown)


def test_the_manual_names_only_files_that_are_written(offline, files):
    offline("extras", "--out", "extras")
    named = {path for page in DOCS.rglob("*.md") for path in re.findall(r"\bextras/[\w/.*-]+", page.read_text())}
    assert len(named) > 5
    assert [path for path in named if not list(files.folder.glob(path))] == []


def test_an_edited_file_is_not_overwritten(offline, files):
    offline("extras", "--out", "extras")
    offline("extras", "--out", "extras")
    mine = files.write("extras/prometheus/alerts.yaml", "mine")
    shutil.rmtree(files.folder / "extras/man")
    assert "other versions of prometheus/alerts.yaml;" in offline("extras", "--out", "extras", code=1).stderr
    assert mine.read_text() == "mine"
    assert not (files.folder / "extras/man").exists()
