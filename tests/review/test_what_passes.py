"""What apply --plan lets through and what it refuses, with a snapshot for Slurm."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

from sacctsync.model.controller import Job
from sacctsync.review.saved_plan import read_saved_plan
from tests.review.states import write_snapshot

ACCOUNTS = {
    "physics": {"share": 10, "groups": ["phys"], "coordinators": ["nina"], "members": {"maxjobs": 3}},
    "biology": {"share": 20, "groups": ["bio"]},
    "hotel": {"share": 5, "users": ["hank"]},
}
USERS = {"nina": {"adminlevel": "operator"}, "alice": {"defaultaccount": "hotel"}}
GROUPS = {"phys": "alice,bob,Dave", "bio": "bob,carol", "spare": "mallory", "empty": ""}
NEW = {"share": 7, "maxjobs": 4, "users": ["olga"]}
FORMAT_1 = Path(__file__).with_name("format-1")


class Pipeline:
    def __init__(self, files, offline):
        self.files, self.run = files, offline
        files.settings(prune=["users"])
        files.users(USERS)
        files.groups(GROUPS)
        files.accounts(ACCOUNTS)
        write_snapshot(files)

    def edit(self, **accounts):
        tree = yaml.safe_load((self.files.folder / "accounts.yaml").read_text())
        self.files.accounts(tree | {name: tree.get(name, {}) | values for name, values in accounts.items()})

    def regroup(self, **groups):
        self.files.groups(GROUPS | groups)

    def review(self, *words, code=0):
        self.run("plan", "--state", "snapshot.json", "--out", "plan.json", *words, code=code)

    def check(self, *words, code=0):
        words = ("--state", "snapshot.json", "--groups", "group", "--plan", "plan.json", "--format", "json", *words)
        return json.loads(self.run("apply", "--dry-run", *words, code=code).stdout)

    def refused(self, *words):
        return named(self.check(*words, code=1)["unreviewed"])


def named(changes):
    parts = ("action", "kind", "account", "user")
    return sorted(" ".join(filter(None, (change[part] for part in parts))) for change in changes)


@pytest.fixture
def pipeline(files, offline):
    return Pipeline(files, offline)


def test_joiners_and_leavers_pass_with_what_follows(pipeline):
    pipeline.edit(new=NEW)
    pipeline.review()
    pipeline.regroup(phys="alice,bob,Nina", bio="carol")
    assert named(pipeline.check()["changes"]) == [
        "add account new",
        "add user new olga",
        "add user physics nina",
        "modify account_record physics",
        "modify default_account bob",
        "modify user_record nina",
        "remove user biology bob",
        "remove user physics dave",
    ]


@pytest.mark.parametrize(
    ("edit", "groups", "refused"),
    [
        ({"biology": {"share": 21}}, {}, ["modify account biology"]),
        ({"new": {"maxjobs": 40}}, {}, ["add account new"]),
        ({"new": {"maxjobs": None}}, {}, ["add account new"]),
        ({"biology": {"groups": ["bio", "spare"]}}, {}, ["add user biology mallory"]),
        ({"biology": {"groups": ["bio", "empty"]}}, {"empty": "mallory"}, ["add user biology mallory"]),
        (
            {"hotel": {"groups": ["bio"]}},
            {"bio": "bob,carol,eve"},
            [f"add user hotel {u}" for u in ("bob", "carol", "eve")],
        ),
        ({"biology": {"users": ["eve"]}}, {}, ["add user biology eve"]),
        ({"hotel": {"users": ["hank", "eve"]}}, {"bio": "bob,carol,eve"}, ["add user hotel eve"]),
        ({"biology": {"users": {"eve": {"priority": 9}}}}, {"bio": "bob,carol,eve"}, ["add user biology eve"]),
        ({"physics": {"groups": None}}, {}, [f"remove user physics {user}" for user in ("alice", "bob", "dave")]),
        ({"biology": {"groups": ["bio", "missing"]}}, {}, ["remove members biology"]),
        ({"physics": {"coordinators": ["eve"]}}, {"bio": "bob,carol,eve"}, ["modify account_record physics"]),
    ],
)
def test_an_edit_of_the_accounts_is_refused_however_it_looks(pipeline, edit, groups, refused):
    pipeline.edit(new=NEW)
    pipeline.review()
    pipeline.edit(**edit)
    pipeline.regroup(**groups)
    assert pipeline.refused() == refused


@pytest.mark.parametrize(
    ("reviewed", "then", "groups"),
    [
        ({}, {"exclude_users": ["carol"]}, {}),
        ({}, {"exclude_users": ["carol"]}, {"bio": "bob"}),
        ({"prune": []}, {"prune": ["users"]}, {"bio": "bob"}),
        ({"ignore": {"users": ["carol"]}}, {"ignore": {}}, {"bio": "bob"}),
        ({"guards": {"max_removals": 0}}, {"guards": {}}, {"bio": "bob"}),
        ({}, {"require_group": "staff"}, {"staff": "alice,bob,dave,hank"}),
        ({}, {"groups": {"source": "file", "path": "other/group"}}, {"bio": "bob"}),
    ],
)
def test_a_leaver_does_not_pass_under_other_settings(pipeline, reviewed, then, groups):
    pipeline.files.settings(**reviewed)
    pipeline.review()
    pipeline.files.settings(**then)
    pipeline.regroup(**groups)
    assert pipeline.refused() == ["remove user biology carol"]


def test_prune_on_the_command_line_counts_too(pipeline):
    pipeline.files.settings(prune=[])
    pipeline.review()
    pipeline.regroup(bio="bob")
    assert pipeline.refused("--prune") == ["remove user biology carol"]


def test_an_edit_of_the_users_file_does_not_ride_on_a_joiner(pipeline):
    pipeline.review()
    pipeline.regroup(bio="bob,carol,eve,fay", phys="alice,bob,dave,fay")
    pipeline.files.users(USERS | {"eve": {"adminlevel": "admin"}, "fay": {"defaultaccount": "physics"}})
    assert pipeline.refused() == ["add user biology fay", "add user physics fay", "modify user_record eve"]


def test_the_required_group_is_a_group_like_any(pipeline):
    pipeline.files.settings(require_group="staff")
    pipeline.regroup(staff="alice,bob,carol,dave,hank")
    write_snapshot(pipeline.files)
    pipeline.review()
    pipeline.regroup(staff="alice,bob,carol,dave")
    assert named(pipeline.check()["changes"]) == ["remove user hotel hank"]


def test_leavers_stay_under_the_guards(pipeline):
    pipeline.review()
    pipeline.regroup(bio="")
    plan = pipeline.check(code=3)
    assert (plan["changes"], {item["code"] for item in plan["held"]}) == ([], {"empty-group"})


def test_a_reviewed_hold_is_lifted_by_a_person_but_not_by_an_edit(pipeline):
    pipeline.regroup(bio="")
    pipeline.review("--groups", "group", code=3)
    leavers = ["remove user biology bob", "remove user biology carol"]
    assert named(pipeline.check("--allow-removals", 2)["changes"]) == ["modify default_account bob", *leavers]
    pipeline.edit(biology={"groups": None})
    assert pipeline.refused() == leavers


def test_a_deferred_removal_outlives_an_unrelated_merge_and_comes_due(pipeline):
    write_snapshot(pipeline.files, jobs=(Job("7", "hotel", "hank"),))
    pipeline.edit(hotel={"users": None})
    pipeline.review()
    pipeline.edit(hotel={"users": ["hank"]}, new=NEW)
    write_snapshot(pipeline.files)
    pipeline.edit(hotel={"users": None})
    assert named(pipeline.check()["changes"]) == ["remove user hotel hank"]


def test_a_reviewed_group_that_the_snapshot_lacked_brings_members_but_removes_none(pipeline):
    pipeline.files.settings(groups={"source": "file", "path": str(pipeline.files.folder / "group")})
    pipeline.edit(hotel={"groups": ["fresh"]}, biology={"groups": ["fresh"]})
    pipeline.review(code=3)
    pipeline.regroup(fresh="bob,eve")
    assert pipeline.refused() == ["remove user biology carol"]


def test_the_review_shows_an_edit_of_a_group_file_that_is_kept_with_the_files(pipeline):
    def reviewed():
        return named(json.loads(pipeline.run("plan", "--state", "snapshot.json", "--format", "json").stdout)["changes"])

    group = pipeline.files.groups(GROUPS | {"bio": "bob,eve"})
    assert reviewed() == ["add user biology eve", "remove user biology carol"]
    pipeline.files.settings(groups={"source": "file", "path": str(group)})  # on a runner, that is not the site's file
    assert reviewed() == []
    pipeline.files.settings(groups={"source": "file", "path": "group"})
    group.unlink()
    assert reviewed() == []


def test_a_format_1_plan_opens_whole_and_its_digests_still_hold(files, offline):
    stored = json.loads((FORMAT_1 / "plan.json").read_text())
    saved = read_saved_plan(FORMAT_1 / "plan.json")
    assert stored["format"] == 1
    for name in ("changes", "deferred", "held"):
        assert stored[name]
        for change, item in zip(getattr(saved, name), stored[name], strict=True):
            targets = {field: pair["to"] for field, pair in item["fields"].items()}
            if "sacctsync blocked" in targets.get("comment", ""):  # its mark is no part of what was reviewed
                targets["comment"] = None
            assert change.targets == targets
            assert change.model_dump(exclude={"fields", "besides_allocations", "name"}).items() <= item.items()
    assert {name: sorted(users) for name, users in saved.groups.items()} == stored["groups"]
    assert saved.declarations == stored["declarations"]

    shutil.copytree(FORMAT_1, files.folder, dirs_exist_ok=True)
    words = ("--state", "snapshot.json", "--groups", "group", "--plan", "plan.json", "--format", "json")
    plan = json.loads(offline("apply", "--dry-run", *words, code=3).stdout)
    joined = ["add user physics nina", "modify account_record physics", "modify user_record nina"]
    assert named(plan["changes"]) == sorted(named(stored["changes"]) + joined)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda plan: json.dumps(plan)[:-20], "not whole JSON"),
        (lambda plan: json.dumps(plan | {"format": 2}), "from a newer sacctsync"),
        (lambda plan: json.dumps(plan | {"kind": "snapshot"}), "is not a plan"),
        (lambda plan: json.dumps(plan | {"changes": [{"action": "add"}]}), "damaged plan (changes.0.kind"),
        (lambda plan: json.dumps(plan | {"groups": {"bio": 3}}), "damaged plan (groups.bio"),
    ],
)
def test_a_bad_plan_file_is_refused_before_slurm_is_asked(pipeline, spoil, words):
    pipeline.review()
    path = pipeline.files.folder / "plan.json"
    path.write_text(spoil(json.loads(path.read_text())))
    assert words in pipeline.run("apply", "--yes", "--plan", path, code=1).stderr


def test_the_json_output_is_no_saved_plan(pipeline):
    pipeline.files.write("plan.json", pipeline.run("plan", "--state", "snapshot.json", "--format", "json").stdout)
    assert "plan --out FILE" in pipeline.run("apply", "--yes", "--plan", "plan.json", code=1).stderr


def test_out_replaces_only_a_plan(pipeline):
    pipeline.review()
    pipeline.review()
    accounts = (pipeline.files.folder / "accounts.yaml").read_text()
    plan = ("plan", "--state", "snapshot.json", "--out")
    assert "is not a plan" in pipeline.run(*plan, "accounts.yaml", code=1).stderr
    assert (pipeline.files.folder / "accounts.yaml").read_text() == accounts
    assert "cannot write the plan" in pipeline.run(*plan, "nowhere/plan.json", code=1).stderr
    assert "need --dry-run" in pipeline.run("apply", "--yes", "--out", "plan.json", code=64).stderr
