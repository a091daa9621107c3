"""What a released sacctsync wrote opens whole, and its sites give the same plans. record.py made the files."""

import json
import re
import shutil
from itertools import chain

import pytest

from sacctsync.model.codec import IN_COMMENT
from sacctsync.model.overlays import Kind
from sacctsync.store.snapshot import read_snapshot, snapshot_text
from tests.upgrade.recordings import RECORDINGS, cut_to, recorded, restore_history, scenes_with

SCENES = scenes_with("plan.json")
# These have allocations and no `safe`, so they no longer get a grptresmins. See test_marked_site.py.
WITHOUT_SAFE = {"0.2.0/without_safe", "0.2.0/example"}


def fields_of(changes):
    return [change["fields"] for change in changes]


def without_marks(change):
    """A plan now shows only the person's words of a comment."""
    if pair := change["fields"].pop("comment", None):
        words = {end: IN_COMMENT.decode({"comment": text}).own.get("comment") for end, text in pair.items()}
        if words["from"] != words["to"]:
            change["fields"]["comment"] = words


def copy_scene(scene, files):
    shutil.copytree(RECORDINGS / scene, files.folder, dirs_exist_ok=True)


def exit_code(scene):
    return 3 if recorded(scene, "plan.json")["held"] else 0


@pytest.mark.parametrize("scene", [scene for scene in SCENES if scene.startswith("0.1.0")])
def test_a_site_gives_the_same_plan(scene, files, offline):
    copy_scene(scene, files)
    offline("plan", "--state", "snapshot.json", "--out", "new.json", code=exit_code(scene))
    old, new = recorded(scene, "plan.json"), json.loads((files.folder / "new.json").read_text())
    assert old["changes"] or old["held"]
    old["warnings"] = [words.replace("its jobs and", "its jobs, reservations and") for words in old["warnings"]]
    for change in (*old["changes"], *old["held"]):
        without_marks(change)
    assert cut_to(old, new) == old
    assert fields_of(new["changes"]) == fields_of(old["changes"])
    assert new["declarations"] == old["declarations"]


@pytest.mark.parametrize("scene", [scene for scene in scenes_with("commands.txt") if scene not in WITHOUT_SAFE])
def test_a_site_gets_the_same_commands_and_the_same_changes_wait(scene, files, offline):
    def commands(text):
        """A temporary value now gets a mark, and an allocation's names its limits. Their order means nothing."""
        text = re.sub(r" (grptresmins:cpu=|limit=none)", "", text)
        lines = (line for line in text.splitlines() if not line.startswith("#") and "sacctsync temporary" not in line)
        return [sorted(re.split(r" ?'?comment=", line.rstrip("'"))) for line in lines]

    def waiting(items):
        keys = "action", "cluster", "account", "user", "partition", "code", "blocked_since"
        return [[item[key] for key in keys] for item in items]

    copy_scene(scene, files)
    # Without a DefaultTime, an allocation of under three days is now enforced by stopping, and loses its limit.
    snapshot = files.folder / "snapshot.json"
    snapshot.write_text(snapshot.read_text().replace('"denied_accounts":', '"default_time":30,"denied_accounts":'))
    planning = "plan", "--state", "snapshot.json", "--format"
    printed = offline(*planning, "commands", code=exit_code(scene)).stdout
    assert commands(printed) == commands((RECORDINGS / scene / "commands.txt").read_text())
    old, new = recorded(scene, "plan.json"), json.loads(offline(*planning, "json", code=exit_code(scene)).stdout)
    assert waiting(new["held"]) == waiting(old["held"])
    assert waiting(new["deferred"]) == waiting(old["deferred"])


@pytest.mark.parametrize("scene", SCENES)
def test_a_site_resolves_to_the_same_tree(scene, files, offline):
    copy_scene(scene, files)
    old, new = recorded(scene, "show.json"), json.loads(offline("show", "--format", "json").stdout)
    if scene.startswith("0.1.0"):  # these use no key that has since gained a part
        assert new == old
    assert cut_to(old, new) == old


@pytest.mark.parametrize("scene", sorted(set(SCENES) - {"0.2.0/without_safe", "0.2.0/reopening"}))
def test_a_saved_plan_passes_its_own_changes_and_refuses_another(scene, files, offline):
    copy_scene(scene, files)
    check = "apply", "--dry-run", "--state", "snapshot.json", "--plan", "plan.json", "--format", "json"
    assert "unreviewed" not in json.loads(offline(*check, code=exit_code(scene)).stdout)
    with (files.folder / "accounts.yaml").open("a") as accounts:
        accounts.write("\nunseen: {share: 2}\n")
    assert {change["account"] for change in json.loads(offline(*check, code=1).stdout)["unreviewed"]} == {"unseen"}


@pytest.mark.parametrize("scene", [scene for scene in SCENES if scene.endswith("everyday")])
def test_a_saved_plan_still_lets_a_joiner_pass(scene, files, offline):
    copy_scene(scene, files)
    files.groups(physics="alice,bob,dave,erin", students="erin,frank,gina")
    printed = offline("apply", "--dry-run", "--state", "snapshot.json", "--plan", "plan.json").stdout
    assert "+ user gina in students" in printed


@pytest.mark.parametrize("scene", scenes_with("snapshot.json"))
def test_a_snapshot_loses_nothing(scene):
    old = recorded(scene, "snapshot.json")
    new = json.loads(snapshot_text(*read_snapshot(RECORDINGS / scene / "snapshot.json")))
    for usage in new["job_usage"].values():
        for sums in chain(*usage["sums"].values()):
            assert [sums.pop(), sums.pop()] == [None, None]  # neither its WCKey nor its partition is known
    assert cut_to(old, new) == old


def marked_comment(scene):
    comments = [values.get("comment", "") for values in recorded("0.1.0", scene, "snapshot.json")["values"]]
    [comment] = [comment for comment in comments if comment.startswith("sacctsync")]
    return comment


@pytest.mark.parametrize(
    ("name", "kind", "replaced", "own"),
    [
        ("everyday", Kind.BLOCKED, {"grpsubmitjobs": 7}, "ask the head"),
        ("held", Kind.NEWCOMER, {}, ""),
        ("detour", Kind.DETOUR, {"parent": "host"}, "not yours"),
        ("stand_in", Kind.STAND_IN, {}, ""),
    ],
)
def test_a_mark_keeps_its_meaning(name, kind, replaced, own):
    comment = marked_comment(name)
    layered = IN_COMMENT.decode({"comment": comment})
    assert (list(layered.overlays), layered.own) == ([kind], replaced | ({"comment": own} if own else {}))
    assert IN_COMMENT.encode(layered)["comment"] == comment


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


@pytest.mark.parametrize("folder", scenes_with("history.sql"))
def test_a_history_tells_the_same_runs(folder, files, offline):
    restore_history(files, folder)
    old, new = recorded(folder, "history.json"), json.loads(offline("history", "--format", "json").stdout)
    assert "applied" in {run["outcome"] for run in old["runs"]}
    assert cut_to(old, new) == old
    text = offline("history").stdout
    assert [run["id"] for run in old["runs"] if run["id"] not in text] == []


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_new_run_is_added_to_an_old_history(release, site):
    restore_history(site, release)
    site.accounts("later: {share: 2}")
    site.apply()
    newest, *older = json.loads(site.run("history", "--format", "json").stdout)["runs"]
    assert [change["account"] for change in newest["changes"]] == ["later"]
    old = recorded(release, "history.json")["runs"]
    assert {run["outcome"] for run in old} == {"applied", "unfinished"}
    assert cut_to(old, older) == old
