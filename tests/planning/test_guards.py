"""Each guard, without Slurm: the files before and after, and what then waits."""

from dataclasses import replace
from datetime import timedelta

import pytest

from sacctsync.groups.lookup import look_up
from sacctsync.model.controller import Buffer, Job, Partition, Reservation
from sacctsync.model.plan import Code, Deferred
from sacctsync.run.inputs import Inputs
from sacctsync.run.reconcile import plan_for
from tests.review.states import matching

BIG = "big: {share: 2, users: [" + ", ".join(f"b{n}" for n in range(80)) + "]}\n"  # keeps the cluster's percentage low
LAB, SMALLER = "lab: {share: 2, users: [pi, bob]}", "lab: {share: 2, users: [pi]}"
BOB, OLD = "user bob in lab", "account old"
JOB = {"jobs": (Job("7", "lab", "bob"),)}


def lab_of(size):
    return "lab: {share: 2, users: [" + ", ".join(f"u{n:02}" for n in range(size)) + "]}"


def case(before, after, waits, *, settings=None, controller=None, users=None, groups=None, lifted_by=0):
    return before, after, waits, settings or {}, controller or {}, users, groups or {}, lifted_by


# What waits is "deferred" or "held", its code, and the first subject that has that code.
CASES = {
    "no guard": case(LAB, SMALLER, []),
    "jobs": case(LAB, SMALLER, [("deferred", "jobs", BOB)], controller=JOB),
    "buffers": case(LAB, SMALLER, [("deferred", "buffers", BOB)], controller={"buffers": (Buffer("b", "lab", "bob"),)}),
    "queued in a closed account": case(
        "old: {closed: true, users: [bob]}",
        "free:",
        [("held", "closed-jobs", "user bob in old"), ("held", "held-contents", OLD)],
        controller={"jobs": (Job("7", "old", "bob", pending=True),)},
    ),
    "closed first": case(lab_of(20).replace("share: 2", "share: 2, closed: true"), "", []),
    "grace": case(LAB, SMALLER, [("deferred", "grace", BOB)], settings={"guards": {"grace": "1d"}}),
    "unstoppable": case(
        LAB,
        LAB,
        [("held", "unstoppable", BOB)],
        settings={"exclude_users": ["bob"]},
        controller=JOB | {"enforces_limits": False},
    ),
    "missing group": case(LAB, "lab: {share: 2, groups: [gone]}", [("held", "group-unreadable", "members of lab")]),
    "empty group": case(
        LAB, "lab: {share: 2, groups: [g]}", [("held", "empty-group", BOB)], groups={"g": ""}, lifted_by=2
    ),
    "half of an account": case(lab_of(20), lab_of(10), []),
    "over half": case(lab_of(20), lab_of(9), [("held", "account-loss", "user u09 in lab")], lifted_by=11),
    "nine of ten": case(lab_of(10), lab_of(1), []),
    "max_removals": case(
        lab_of(5),
        lab_of(2),
        [("held", "too-many", "user u02 in lab")],
        settings={"guards": {"max_removals": 2}},
        lifted_by=3,
    ),
    "part of a cluster": case(
        lab_of(30),
        lab_of(20),
        [("held", "too-many", "user u20 in lab")],
        settings={"guards": {"max_removal_percent": 5}},
        lifted_by=10,
    ),
    "wrong indent": case(LAB, "lab: {share: 2, users: [pi], bob: {maxjobs: 1}}", [("held", "slip", BOB)], lifted_by=1),
    "mistyped account": case(LAB, LAB.replace("lab", "lba"), [("held", "slip", BOB)], lifted_by=3),
    "mistyped partition": case(
        LAB,
        "lab: {share: 2, users: {pi: , bob: {partitions: [mian]}}}",
        [("held", "slip", BOB)],
        controller={"partitions": (Partition("main"),)},
        lifted_by=1,
    ),
    "an admin": case(
        LAB, SMALLER, [("held", "last-association", BOB)], users="bob: {adminlevel: operator}", lifted_by=1
    ),
    "an admin's account": case(
        LAB,
        "",
        [("held", "last-association", BOB), ("held", "held-contents", "account lab")],
        users="bob: {adminlevel: operator}",
        lifted_by=1,
    ),
    "an ignored member": case(
        LAB, "", [("held", "ignored-contents", "user pi in lab")], settings={"ignore": {"users": ["bob"]}}
    ),
    "AllowAccounts": case(
        "old:",
        "free:",
        [("held", "partition", OLD)],
        controller={"partitions": (Partition("p", allowed_accounts=("old",)),)},
    ),
    "a reservation": case(
        "old:",
        "free:",
        [("held", "reservation", OLD)],
        controller={"reservations": (Reservation("r", ("old", "big")),)},
    ),
    "a maxwall that no job without --time fits": case(
        "free:",
        "free:\nnew: {share: 2}",
        [("held", "maxwall", "account new")],
        controller={"partitions": (Partition("short", max_time=60),)},
    ),
    "a like account": case("lab_1:\nlab11:", "lab11:", [("held", "bystander", "account lab_1")]),
    "a like user": case(
        "lab: {users: [j_doe, j.doe]}", "lab: {users: [j.doe]}", [("held", "namesake", "user j_doe in lab")]
    ),
    "a role too wide": case(
        "lab_1:\nlab11:", "lab_1: {coordinators: [b1]}\nlab11:", [("held", "stray-role", "account lab_1")]
    ),
}


def plan(files, live, allowance=0):
    site = Inputs(config=files.folder / "sacctsync.yaml").site()
    return plan_for(site, live, look_up(site.settings.groups, site.group_names(live.clusters)), allowance)


def waiting(found):
    first = {item.code: item for item in reversed(found.waiting)}
    kinds = {True: "deferred", False: "held"}
    return {(kinds[isinstance(item, Deferred)], code, str(item.change.subject)) for code, item in first.items()}


@pytest.mark.parametrize("name", CASES)
def test_guard(files, name):
    before, after, waits, settings, controller, users, groups, lifted_by = CASES[name]
    files.accounts(BIG + before)
    files.users(users or "")
    live, _ = matching(files, **controller)
    files.accounts(BIG + after)
    files.groups(groups)
    files.settings(prune=["users", "accounts"], **settings)
    found = plan(files, live)
    assert (waiting(found), found.allowance_needed) == (set(waits), lifted_by)
    assert not {item.change[:2] for item in found.waiting} & {change[:2] for change in found.changes}
    assert waiting(plan(files, live, max(lifted_by - 1, 0))) == set(waits)
    assert waiting(plan(files, live, lifted_by or 1000)) == (set() if lifted_by else set(waits))
    # What the run does make must not release the hold.
    assert waiting(plan(files, replace(live, state=found.after))) == set(waits)


def test_a_deferral_becomes_overdue(files):
    files.accounts(LAB)
    live, _ = matching(files, **JOB)
    files.accounts(SMALLER)
    files.settings(prune=["users"])
    live = replace(live, state=plan(files, live).after)
    later = [replace(live, time=live.time + timedelta(days=14, seconds=past)) for past in (0, 1)]
    assert [waiting(plan(files, at)) for at in later] == [{("deferred", "jobs", BOB)}, {("held", "overdue", BOB)}]


def test_a_qos_waits_for_the_controller(files):
    files.accounts(LAB)
    files.qos("old:")
    live, _ = matching(files)
    files.qos("normal:")
    files.settings(prune=["qos"])
    down = replace(live, controllers={}, outages={"alpha": "no answer"})
    assert waiting(plan(files, down)) == {("deferred", "controller-down", "qos old")}


def test_every_code_has_a_case():
    tested = {code for row in CASES.values() for _, code, _ in row[2]} | {"overdue", "controller-down"}
    tested |= {"no-mark", "no-uid", "rename"}  # in test_closing.py and test_renames.py
    tested |= {"source-unreadable"}  # in test_generated.py
    tested |= {"usage-unknown"}  # in test_steering.py
    tested |= {"last-wckey"}  # in test_wckeys.py
    assert tested == set(Code)
