"""Mistakes that must stay held on every run, and exclusions that must bind."""

import pytest

from tests.lab.slurm import wait_until, within
from tests.run.planned import planned, rows, snapshot


def people(count, prefix):
    return [f"{prefix}{n:02}" for n in range(count)]


def codes(plan):
    return {item["code"] for item in plan["held"]}


@pytest.mark.versions(since="23.02")
def test_a_declared_comment_does_not_release_a_hold(site, lab):
    site.settings(prune=["users"])
    site.accounts("a: {share: 2, groups: [ga], members: {comment: staff}}\nb: {share: 2, groups: [gb]}")
    others = ",".join(people(50, "v"))
    site.groups(ga=",".join(people(12, "u")), gb=others)
    site.apply()
    site.groups(ga=",".join(people(60, "wrong")), gb=others)
    for _ in range(2):
        site.apply(code=3)
        assert len(lab.members("a")) == 72
    site.apply("--allow-removals", 12)
    assert lab.members("a") == people(60, "wrong")
    assert set(lab.show("assoc account=a format=comment")) == {"", "staff"}


def test_an_account_that_leaves_the_files_is_a_loss_of_its_members(files):
    files.settings(accounts="accounts", prune=["users", "accounts"])
    for name in "abcde":
        files.write(f"accounts/{name}.yaml", {name: {"share": 2, "users": people(60, name)}})
    snapshot(files)
    (files.folder / "accounts/c.yaml").unlink()
    plan = planned(files, code=3)
    assert (plan["changes"], codes(plan)) == ([], {"account-loss", "held-contents"})
    assert planned(files, "--allow-removals", plan["allow_removals_needed"])["summary"]["remove"] == 61


@pytest.mark.all_versions
def test_a_mistyped_account_is_a_slip_on_every_run(site, lab):
    site.settings(prune=["users", "accounts"])
    right = "physics: {share: 2, users: [alice, bob]}"
    site.accounts(right)
    site.apply()
    before = lab.show("assoc format=cluster,account,user,id")
    site.accounts(right.replace("physics", "physic"))
    for _ in range(2):
        assert "the new account physic gets most members of physics" in site.apply(code=3).stdout
        assert (lab.members("physics"), lab.default_account("alice")) == (["alice", "bob"], "physics")
    assert codes(site.plan(code=3)) == {"slip"}
    site.accounts(right)
    site.apply()
    assert lab.show("assoc format=cluster,account,user,id") == before


@pytest.mark.all_versions
def test_no_new_job_of_an_excluded_user_starts_under_a_qos_with_its_own_limits(site, lab, version):
    site.accounts("lab: {share: 2, qos: [open], defaultqos: open, users: [alice, bob]}")
    limits = {"grpsubmitjobs": 100, "maxsubmitjobsperuser": 50}
    site.qos({"open": limits})
    site.apply()
    running = lab.submit("bob", "-t 10")
    lab.wait_for_job(running, "RUNNING")
    site.settings(exclude_users=["bob"])

    def field(job, letter):
        return lab.run("squeue", "-hj", job, "-o", f"%{letter}").stdout.strip()

    for more, reason in (({}, "AssocGrpJobsLimit"), ({"grpjobs": 100}, "AssocGrpNodeLimit")):
        site.qos({"open": limits | more})
        site.apply()
        job = lab.submit("bob", "-t 1")
        wait_until(lambda: field(job, "r") == reason, f"the job waits for {reason}")  # noqa: B023
        lab.run("scancel", job)
    assert field(running, "T") == "RUNNING"

    site.settings(exclude_users=[], prune=[] if within(version, since="23.02") else ["values"])
    site.apply()
    assert lab.show("assoc user=bob format=grpsubmitjobs,grpjobs,grptres") == ["||"]


@pytest.mark.parametrize(
    ("limits", "enforced", "words"),
    [
        ("{grpsubmitjobs: 9, grpjobs: 9, grptres: {node: 9}}", True, "is overridden by qos normal"),
        ("{}", False, "AccountingStorageEnforce lacks limits"),
    ],
)
def test_an_excluded_user_whom_nothing_stops_is_held(files, limits, enforced, words):
    files.accounts("lab: {share: 2, users: [alice, bob]}")
    files.qos(f"normal: {limits}")
    snapshot(files, {"jobs": [{"id": "7", "account": "lab", "user": "bob"}], "enforces_limits": enforced})
    files.settings(exclude_users=["bob"])
    held = planned(files, code=3)["held"]
    assert rows(held, "code") == {("remove", "lab/bob", "unstoppable")}
    assert words in held[0]["cause"]
