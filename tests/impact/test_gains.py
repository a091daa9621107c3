"""Which changes the pull-request comment shows without a click."""

import copy
import re
from dataclasses import replace

import pytest

from sacctsync.store.snapshot import snapshot_text
from tests.review.states import matching

SITE = {
    "accounts": {
        "top": {"share": 9, "maxjobs": 10, "maxwall": 60},
        "rich": {"share": 9, "maxjobs": 10, "maxwall": 60, "qos": ["normal", "urgent"]},
        "capped": {"share": 9, "maxjobs": 10, "maxwall": 60, "grpjobs": 5},
        "lab": {"parent": "top", "share": 5, "grptres": "cpu=8,node=2", "users": ["al", "bo"], "coordinators": ["al"]},
        "slow": {"parent": "capped", "maxjobs": 2, "minpriothreshold": 5, "qos": ["normal", "urgent"]},
        "inner": {"parent": "capped"},
        "shut": {"parent": "top", "closed": True, "users": ["di"]},
        "club": {"parent": "top", "flags": "UsersAreCoords", "users": ["al"]},
    },
    "qos": {"normal": {}, "urgent": {"priority": 5, "maxjobsperuser": 2}},
    "users": {"al": {"adminlevel": "operator"}, "bo": {}},
}
GAINS = [
    ("users", "al", {"adminlevel": "administrator"}),
    ("users", "bo", {"adminlevel": "operator"}),
    ("users", "eve", {"renamed_from": "di"}),
    ("accounts", "shut", {"closed": False}),
    ("accounts", "lab", {"temporary": [{"until": "2999-01-01", "maxjobs": 11}]}),
    ("accounts", "lab", {"coordinators": ["bo"]}),
    ("accounts", "inner", {"flags": "UsersAreCoords"}),
    ("accounts", "club", {"users": ["al", "bo"]}),
    ("accounts", "lab", {"qos": ["+urgent"]}),
    ("accounts", "lab", {"parent": "rich"}),
    ("accounts", "inner", {"parent": "top"}),
    ("accounts", "lab", {"users": {"al": None, "bo": None, "cy": {"qos": ["+urgent"]}}}),
    ("accounts", "new", {"parent": "top", "maxjobs": 11}),
    ("accounts", "lab", {"maxjobs": 11}),
    ("accounts", "lab", {"members": {"maxwall": 61}}),
    ("accounts", "lab", {"grptres": "cpu=4"}),
    ("accounts", "lab", {"grptres": "cpu=9,node=1"}),
    ("accounts", "lab", {"share": 6}),
    ("accounts", "lab", {"share": "parent"}),
    ("accounts", "lab", {"priority": 1}),
    ("accounts", "slow", {"maxjobs": None}),
    ("accounts", "slow", {"minpriothreshold": 4}),
    ("qos", "urgent", {"maxjobsperuser": 3}),
    ("qos", "urgent", {"maxwall": 120}),
    ("qos", "urgent", {"usagefactor": "0"}),
    ("qos", "urgent", {"preempt": ["normal"]}),
    ("qos", "urgent", {"flags": ["OverPartQOS"]}),
]
OTHERS = [
    ("users", "al", {"adminlevel": "none"}),
    ("accounts", "lab", {"coordinators": []}),
    ("accounts", "lab", {"closed": True}),
    ("accounts", "lab", {"users": ["al", "bo", "cy"]}),
    ("accounts", "lab", {"parent": "capped"}),
    ("accounts", "lab", {"maxjobs": 9, "share": 0, "description": "more"}),
    ("accounts", "lab", {"grptres": "cpu=8,node=2,mem=1G"}),
    ("accounts", "new", {"parent": "rich", "maxjobs": 9, "grpjobs": 99, "qos": ["urgent"]}),
    ("accounts", "slow", {"qos": ["normal"], "minpriothreshold": 6}),
    ("qos", "urgent", {"maxjobsperuser": 1, "priority": 4, "usagefactor": "2"}),
    ("qos", "unused", {"priority": 99}),
]


@pytest.mark.parametrize("edit", GAINS + OTHERS, ids=str)
def test_only_what_gives_more_is_shown_open(files, offline, edit):
    site = copy.deepcopy(SITE)
    files.settings(prune=["values"])
    for file, records in site.items():
        getattr(files, file)(records)
    live, groups = matching(files)
    state = replace(live.state, coordinators={"lab": frozenset({"al"}), "club": frozenset({"al"})})
    files.write("snapshot.json", snapshot_text(replace(live, state=state), groups))
    file, name, keys = edit
    site[file].setdefault(name, {}).update(keys)
    getattr(files, file)(site[file])
    comment = offline("plan", "--state", "snapshot.json", "--format", "markdown").stdout
    is_gain = edit in GAINS
    assert ("#### New roles" in comment, bool(re.search("<summary>(Other a|A)dditions", comment))) == (
        is_gain,
        not is_gain,
    ), comment
