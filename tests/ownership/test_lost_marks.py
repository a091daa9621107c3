"""Someone overwrites a comment that held marks, or `sacctmgr dump` and `load` drop it."""

import pytest

from tests.ownership.asking import (
    LATER,
    allocation,
    flagged_accounts,
    is_accepted,
    own,
    record_of,
    starts,
    ten_hours,
    waiting,
)

STOPPED = ("closed", "spent", "lab/bob", "lab/carol")  # bob leaves, and carol is suspended
LIMITS = "grpjobs,grpsubmit,grptres"


def declare(site, are_stopped):
    members = ["alice", "carol"] if are_stopped else ["alice", "bob", "carol"]
    site.accounts(
        {
            "closed": {"share": 2, "users": ["alice"], **({"closed": True} if are_stopped else {})},
            "spent": {"share": 2, "users": ["alice"], "allocation": allocation(cpu="10h" if are_stopped else "99h")},
            "lab": {"share": 2, "users": members},
        }
    )
    site.users({"carol": {"closed": True} if are_stopped else {}})


def stop_and_overwrite(site, job_rows, comment):
    site.settings(prune=["users"], guards={"grace": "7d"})
    declare(site, are_stopped=False)
    site.apply()
    both = "modify account where name=closed,spent set {}", "modify user where name=bob,carol set {}"
    site.lab.sacctmgr(*(command.format("grpjobs=20 grpsubmitjobs=30") for command in both))
    job_rows.add(ten_hours("spent"))
    declare(site, are_stopped=True)
    site.apply()
    assert [own(site.lab, name, LIMITS) for name in STOPPED] == ["0|0|", "0|30|", "20|0|", "0|0|"]
    site.lab.sacctmgr(*(command.format(f"'comment={comment}'") for command in both))


@pytest.mark.parametrize(
    ("comment", "runs_between"), [("call pat", 0), ("call pat", 1), ("", 1)], ids=["at once", "later", "dropped"]
)
def test_everything_reopens_with_its_old_limits(site, lab, job_rows, comment, runs_between):
    stop_and_overwrite(site, job_rows, comment)
    for _ in range(runs_between):
        site.apply()
        assert [own(lab, name, LIMITS) for name in STOPPED] == ["0|0|", "0|30|", "20|0|", "0|0|"]
    declare(site, are_stopped=False)
    site.apply()
    assert [own(lab, name, LIMITS) for name in STOPPED] == ["20|30|"] * 4
    assert [own(lab, name, "comment") for name in ("closed", "lab/bob", "lab/carol")] == [comment] * 3
    assert [is_accepted(lab, user, "-A lab") for user in ("bob", "carol")] == [True, True]
    if not comment:  # a job costs the next test a new lab
        assert [starts(lab, lab.submit("alice", f"-A {account}")) for account in ("closed", "spent")] == [True, True]


def test_with_the_record_lost_too_whatever_stays_stopped_is_a_finding(site, lab, job_rows):
    stop_and_overwrite(site, job_rows, "call pat")
    record_of(site).unlink(missing_ok=True)
    site.apply()
    assert lab.members("lab") == ["alice", "bob", "carol"]
    declare(site, are_stopped=False)
    printed = site.apply().stdout
    stopped = [name for name in STOPPED if "0" in own(lab, name, LIMITS).split("|")]
    assert {name.partition("/")[0] for name in stopped} <= flagged_accounts(site)
    assert [line for line in printed.splitlines() for name in stopped if name in line and "reopened" in line] == []


@pytest.mark.all_versions
def test_an_undeclared_zero_that_stops_jobs_is_a_finding(site, lab):
    zeros = {"a": "grpjobs=0", "b": "grpsubmitjobs=0", "c": "grptres=node=0"}
    accounts = {name: {"share": 2, "users": ["alice"]} for name in (*zeros, "member", "fine")}
    site.accounts(accounts | {"declared": {"share": 2, "grpjobs": 0}})
    site.apply()
    lab.sacctmgr(*(f"modify account where name={name} set {zero}" for name, zero in zeros.items()))
    lab.sacctmgr("modify user where name=alice account=member set grpsubmitjobs=0")
    assert flagged_accounts(site) - {None, ""} == {*zeros, "member"}


def generate(site, *ids):
    site.write(
        "grants.csv", "id,members\n" + "".join(f"{number},{'bob' if number == 2 else 'alice'}\n" for number in ids)
    )


@pytest.fixture
def generated(site):
    site.settings(prune=["users", "accounts"])
    site.accounts({"proj-{id}": {"for_each": {"row": "grants.csv"}, "share": 2, "users": "{members}"}})
    generate(site, 1, 2)
    site.apply()
    return site.lab.show("assoc account=proj-2 format=user,id")


@pytest.mark.parametrize("is_orphan_already", [False, True], ids=["before its row goes", "during its grace"])
def test_a_generated_account_gets_its_grace(site, lab, generated, is_orphan_already):
    if is_orphan_already:
        generate(site, 1)
        site.apply()
    lab.sacctmgr("modify account where name=proj-2 set 'comment=call pat'")
    generate(site, 1)
    site.apply()
    assert lab.show("assoc account=proj-2 format=user,id") == generated
    assert ("proj-2", "grace") in waiting(site.plan()["deferred"])
    assert not is_accepted(lab, "bob", LATER)
    generate(site, 1, 2)
    site.apply()
    assert own(lab, "proj-2", LIMITS) == "||"
    assert own(lab, "proj-2", "comment").endswith("call pat")  # after the mark that says it is generated


def test_a_generated_account_is_not_removed_for_the_loss_of_the_record(site, lab, generated):
    lab.sacctmgr("modify account where name=proj-2 set 'comment=call pat'")
    record_of(site).unlink(missing_ok=True)
    generate(site, 1)
    for _ in range(2):  # the first run makes a new record, which does not know the account either
        assert "proj-2" in site.apply(code=None).stdout
        assert lab.show("assoc account=proj-2 format=user,id") == generated


LOOKALIKES = {
    "closed": "sacctsync closed since=2026-01-01t00:00:00z grpsubmitjobs=none grpjobs=20",
    "detour": "sacctsync detour maxjobs=20",
}


@pytest.mark.parametrize("source", ["declared", "exported"])
@pytest.mark.parametrize("mark", LOOKALIKES)
def test_a_comment_that_looks_like_a_mark_is_text_or_is_refused(site, lab, source, mark):
    entry = {"share": 2, "users": ["alice"]}
    site.accounts({"lab": entry})
    site.apply()
    if source == "declared":
        site.accounts({"lab": entry | {"comment": LOOKALIKES[mark]}})
    else:
        site.write("notes.csv", f"name,note\nlab,{LOOKALIKES[mark]}\nother,plain\n")
        site.accounts({"{name}": entry | {"for_each": {"row": "notes.csv"}, "comment": "{note}"}})
    done = site.run("apply", "--yes", code=None)
    if done.returncode == 0:
        assert site.plan()["changes"] == []
        assert own(lab, "lab", "comment").endswith(LOOKALIKES[mark])
    else:
        assert {"declared": "accounts.yaml:", "exported": "notes.csv"}[source] in done.stdout + done.stderr
        assert LOOKALIKES[mark] not in own(lab, "lab", "comment")
    site.accounts({"lab": entry})
    site.apply()
    assert own(lab, "lab", f"{LIMITS},maxjobs") == "|||"
