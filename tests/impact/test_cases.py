"""Impact in cases that need no scheduler to judge them."""

import json
from dataclasses import replace

from sacctsync.impact.assess import with_impact
from sacctsync.model.controller import Enforced, Job
from sacctsync.model.plan import Plan
from sacctsync.model.state import Key
from sacctsync.store.snapshot import snapshot_text
from tests.review.states import matching, write_snapshot

PLAN = ("plan", "--state", "snapshot.json")


def impact(offline, *names):
    found = json.loads(offline(*PLAN, "--format", "json").stdout)["impact"]
    return [[item[name] for name in names] for item in found if item["code"] != "share-shift"]


def queued(job, minutes, user="alice", **more):
    return Job(job, "physics", user, qos="normal", pending=True, minutes=minutes, **more)


def test_an_empty_plan_does_not_look_at_the_state():
    plan = Plan(("alpha",), after=None)
    assert with_impact(plan, live=None) is plan


def test_one_new_account_among_hundreds_is_one_line_with_the_largest_shift(files, offline):
    accounts = {f"lab{n}": {"share": n} for n in range(2, 302)}
    files.accounts(accounts)
    write_snapshot(files)
    files.accounts(accounts | {"fresh": {"share": 5000}})
    lines = offline(*PLAN).stdout.partition("Impact on alpha\n")[2].partition("\n\n")[0].splitlines()
    assert lines == ["  % 301 shares shift, most that of account fresh: none -> 9.91% of the cluster; -v lists all"]
    shifts = [line for line in offline(*PLAN, "-v").stdout.splitlines() if "% share of" in line]
    assert len(shifts) == 301
    assert shifts[:2] == [
        "  % share of account fresh: none -> 9.91% of the cluster",
        "  % share of account lab301: 0.66% -> 0.60% of the cluster",
    ]


def test_a_member_of_a_leaf_account_shifts_no_account(files, offline):
    files.accounts("physics: {share: 10, users: [alice]}")
    write_snapshot(files)
    files.accounts("physics: {share: 10, users: [alice, bob]}")
    assert "Impact" not in offline(*PLAN).stdout


def test_a_block_is_no_impact(files, offline):
    files.settings(prune=["users"])
    files.accounts("physics: {share: 10, users: [alice]}")
    copy = Enforced({"maxwall": 4320}, {"grpsubmitjobs": 1})
    write_snapshot(files, jobs=(queued("7", 5),), associations={Key("alpha", "physics", "alice"): copy})
    files.accounts("physics: {share: 10}")
    assert "grpsubmitjobs" in offline(*PLAN).stdout
    assert impact(offline, "code") == []


def test_memory_strands_no_job_where_slurm_hands_out_none(files, offline):
    for counts_memory, expected in ((True, [["job-stranded"]]), (False, [])):
        files.accounts("physics: {share: 10, users: [alice]}")
        write_snapshot(files, jobs=(queued("1", 5, tres={"mem": 8000}),), counts_memory=counts_memory)
        files.accounts("physics: {share: 10, users: [alice], maxtres: mem=1G}")
        assert impact(offline, "code") == expected


def test_a_job_is_bound_by_the_association_of_its_partition(files, offline):
    tree = "physics: {{share: 10, users: {{alice: {{partitions: {{main: {{}}, debug: {{maxwall: {}}}}}}}}}}}"
    files.accounts(tree.format(100))
    write_snapshot(files, jobs=(queued("1", 50, partitions=("main",)), queued("2", 50, partitions=("debug",))))
    files.accounts(tree.format(10))
    assert impact(offline, "code", "user", "partition", "field", "limit", "jobs") == [
        ["job-stranded", "alice", "debug", "maxwall", 10, ["2"]]
    ]


def test_a_repair_of_the_controller_can_strand_a_job(files, offline):
    files.accounts("physics: {share: 10, maxwall: 60, users: [alice]}")
    stale = {Key("alpha", "physics", "alice"): Enforced({"maxwall": 600}, {})}
    write_snapshot(files, jobs=(queued("1", 120),), associations=stale)
    assert impact(offline, "code", "account", "jobs") == [["job-stranded", "physics", ["1"]]]


def test_usage_moves_with_accounts_that_move_at_once(files, offline):
    tree = {name: {"share": 10, "grptresmins": {"cpu": 100}} for name in ("one", "two")}
    files.accounts(tree | {"outer": {"share": 10}, "inner": {"share": 10, "parent": "outer"}})
    used = {"one": 60, "two": 60, "outer": 80, "inner": 50}
    live, groups = matching(files)
    copies = {
        key: Enforced({"maxwall": 4320, **live.state.associations[key]}, {"grptresmins": {"cpu": minutes}})
        for key, minutes in ((Key("alpha", name), minutes) for name, minutes in used.items())
    }
    live = replace(live, controllers={"alpha": replace(live.controllers["alpha"], associations=copies)})
    files.write("snapshot.json", snapshot_text(live, groups))
    files.accounts(tree | {"outer": {"share": 10, "parent": "one"}, "inner": {"share": 10, "parent": "two"}})
    assert impact(offline, "code", "account", "used") == [["quota-below-usage", "two", 110]]


def test_a_qos_over_its_new_group_limit(files, offline):
    files.accounts("physics: {share: 10}")
    files.qos("big: {}")
    write_snapshot(files, qos={"big": Enforced({}, {"grptres": {"mem": 4096}, "grpjobs": 2})})
    files.qos("big: {grptres: mem=2G, grpjobs: 2}")
    assert impact(offline, "cluster", "qos", "message") == [
        ["alpha", "big", "grptres mem=2G of qos big is below the mem=4G in use: present jobs go on, and new ones wait"]
    ]
