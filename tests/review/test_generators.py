"""Snapshots and reviewed applies of a site with generators."""

import json

import pytest

from tests.review.states import write_snapshot
from tests.run.planned import rows

ACCOUNTS = """
    "p-{id}": {for_each: {group: "g-{id}"}, template: project}
    "u_{user}": {for_each: {user_in: staff}, share: 2}
    "r-{id}": {for_each: {row: feed.csv}, share: "{share}", users: "{members}"}
    class: {share: 2, users_file: class.txt}
"""
GROUPS = {"g-1": "alice", "g-2": "bob,carol", "staff": "alice,bob"}
FEED = "id,share,members,secret\n1,5,alice,s3cret\n2,5,bob,s3cret\n"


@pytest.fixture
def check(files, offline):
    """Saves a plan of a site that matches Slurm. Returns what a later apply would make, and what it refuses."""
    files.settings(prune=["users", "accounts"], templates="templates.yaml")
    files.write("templates.yaml", "project: {share: 3}")
    files.write("feed.csv", FEED)
    files.write("class.txt", "alice")
    files.accounts(ACCOUNTS)
    files.groups(GROUPS)
    write_snapshot(files)
    offline("plan", "--state", "snapshot.json", "--out", "plan.json")

    def check(code=0):
        words = ("--state", "snapshot.json", "--plan", "plan.json", "--format", "json")
        document = json.loads(offline("apply", "--dry-run", *words, code=code).stdout)
        return rows(document["unreviewed"] if code == 1 else document["changes"])

    return check


def test_what_follows_from_the_groups_passes(files, check):
    files.groups({"g-1": "alice", "g-3": "dave", "staff": "alice,carol"})
    assert check() >= {
        ("add", "p-3"),
        ("add", "p-3/dave"),
        ("add", "u_carol"),
        ("add", "u_carol/carol"),
        ("modify", "p-2"),
        ("modify", "u_bob"),
    }


def test_a_failing_source_passes_as_a_hold(files, check):
    files.write("group", "cut")
    assert check(code=3) == set()


def test_a_new_account_from_an_edited_template_is_refused(files, check):
    files.groups(GROUPS | {"g-3": "dave"})
    files.write("templates.yaml", "project: {share: 3, members: {priority: 99}}")
    assert ("add", "p-3") in check(code=1)


@pytest.mark.parametrize(
    ("file", "text", "refused"),
    [
        ("feed.csv", FEED + "3,5,alice,\n", ("add", "r-3")),
        ("feed.csv", FEED.replace("1,5", "1,500"), ("modify", "r-1")),
        ("feed.csv", FEED.replace("bob", "bob;carol"), ("add", "r-2/carol")),
        ("feed.csv", FEED.partition("2,5")[0], ("remove", "r-2")),
        ("class.txt", "alice\nbob", ("add", "class/bob")),
        ("accounts.yaml", ACCOUNTS.replace('"g-{id}"', '"g-{id}"}, maxjobs: 1, x-a: {a: b'), ("modify", "p-1")),
    ],
)
def test_an_edit_after_the_review_is_refused(files, check, file, text, refused):
    files.write(file, text)
    assert refused in check(code=1)
