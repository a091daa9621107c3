"""What a released sacctsync wrote opens whole, and its sites give the same plans. record.py made the files."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from sacctsync.model import marks
from sacctsync.store.snapshot import read_snapshot, snapshot_text

RELEASE = Path(__file__).with_name("0.1.0")
SCENES = sorted(path.parent.name for path in RELEASE.glob("*/plan.json"))


def recorded(*path):
    return json.loads(RELEASE.joinpath(*path).read_text())


def cut_to(old, new):
    """`new` without the keys that only later releases write."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def fields_of(changes):
    return [change["fields"] for change in changes]


@pytest.fixture(params=SCENES)
def scene(request, files):
    shutil.copytree(RELEASE / request.param, files.folder, dirs_exist_ok=True)
    return request.param


def exit_code(scene):
    return 3 if recorded(scene, "plan.json")["held"] else 0


def test_a_site_gives_the_same_plan(scene, files, offline):
    offline("plan", "--state", "snapshot.json", "--out", "new.json", code=exit_code(scene))
    old, new = recorded(scene, "plan.json"), json.loads((files.folder / "new.json").read_text())
    assert old["changes"] or old["held"]
    old["warnings"] = [words.replace("its jobs and", "its jobs, reservations and") for words in old["warnings"]]
    assert cut_to(old, new) == old
    assert fields_of(new["changes"]) == fields_of(old["changes"])
    assert new["declarations"] == old["declarations"]


def test_a_site_resolves_to_the_same_tree(scene, offline):
    assert json.loads(offline("show", "--format", "json").stdout) == recorded(scene, "show.json")


def test_a_saved_plan_passes_its_own_changes_and_refuses_another(scene, files, offline):
    check = "apply", "--dry-run", "--state", "snapshot.json", "--plan", "plan.json", "--format", "json"
    assert "unreviewed" not in json.loads(offline(*check, code=exit_code(scene)).stdout)
    with (files.folder / "accounts.yaml").open("a") as accounts:
        accounts.write("\nunseen: {share: 2}\n")
    assert {change["account"] for change in json.loads(offline(*check, code=1).stdout)["unreviewed"]} == {"unseen"}


def test_a_saved_plan_still_lets_a_joiner_pass(files, offline):
    shutil.copytree(RELEASE / "everyday", files.folder, dirs_exist_ok=True)
    files.groups(physics="alice,bob,dave,erin", students="erin,frank,gina")
    printed = offline("apply", "--dry-run", "--state", "snapshot.json", "--plan", "plan.json").stdout
    assert "+ user gina in students" in printed


def test_a_snapshot_loses_nothing(scene):
    old = recorded(scene, "snapshot.json")
    new = json.loads(snapshot_text(*read_snapshot(RELEASE / scene / "snapshot.json")))
    assert cut_to(old, new) == old


def marked_comment(scene):
    comments = [values.get("comment", "") for values in recorded(scene, "snapshot.json")["values"]]
    [comment] = [comment for comment in comments if comment.startswith("sacctsync")]
    return comment


@pytest.mark.parametrize(
    ("name", "purpose", "replaced", "own"),
    [
        ("everyday", marks.Purpose.BLOCK, {"grpsubmitjobs": 7}, "ask the head"),
        ("held", marks.Purpose.NEWCOMER, {}, ""),
        ("detour", marks.Purpose.DETOUR, {"parent": "host"}, "not yours"),
        ("stand_in", marks.Purpose.STAND_IN, {}, ""),
    ],
)
def test_a_mark_keeps_its_meaning(name, purpose, replaced, own):
    comment = marked_comment(name)
    [mark], words = marks.parse(comment)
    assert (mark.purpose, mark.replaced, words) == (purpose, replaced, own)
    assert comment.startswith(str(mark))


def test_an_old_block_and_an_old_detour_are_undone(site, lab):
    site.accounts("lab: {users: [bob]}\nhost: {share: 2}")
    site.apply()
    lab.sacctmgr(
        f"modify user where name=bob set grpsubmitjobs=0 'comment={marked_comment('returned')}'",
        f"add account guest cluster=alpha 'comment={marked_comment('detour')}'",
    )
    site.apply()
    assert lab.show("assoc user=bob format=grpsubmitjobs,comment") == ["7|ask the head"]
    assert lab.show("assoc account=guest format=parentname,comment") == ["host|not yours"]


def restore_history(site):
    site.settings(state_dir="state", history={"keep": 0})
    (site.folder / "state").mkdir()
    with closing(sqlite3.connect(site.folder / "state/history.db")) as database:
        database.executescript((RELEASE / "history.sql").read_text())


def test_a_history_tells_the_same_runs(files, offline):
    restore_history(files)
    old, new = recorded("history.json"), json.loads(offline("history", "--format", "json").stdout)
    assert {run["outcome"] for run in old["runs"]} == {"applied", "unfinished"}
    assert cut_to(old, new) == old
    text = offline("history").stdout
    assert [run["id"] for run in old["runs"] if run["id"] not in text] == []


def test_a_new_run_is_added_to_an_old_history(site):
    restore_history(site)
    site.accounts("later: {share: 2}")
    site.apply()
    newest, *older = json.loads(site.run("history", "--format", "json").stdout)["runs"]
    assert [change["account"] for change in newest["changes"]] == ["later"]
    old = recorded("history.json")["runs"]
    assert cut_to(old, older) == old
