"""apply --plan on real Slurm, where time passes and people work by hand between review and apply."""

import json

from tests.lab.slurm import wait_until

DUMP = "assoc format=cluster,account,user,fairshare,maxjobs,grpsubmitjobs,comment"


def apply_reviewed(site, code=0):
    return site.run("apply", "--yes", "--plan", "plan.json", code=code)


def test_what_was_done_by_hand_passes_only_if_it_was_reviewed(site, lab):
    site.settings(prune=["users"])
    site.groups(phys="alice")
    site.accounts("physics: {share: 10, groups: [phys]}")
    site.apply()
    site.accounts("{physics: {share: 20, maxjobs: 5, groups: [phys]}, optics: {share: 3, users: [bob]}}")
    site.run("plan", "--out", "plan.json")
    lab.sacctmgr("modify account physics set fairshare=20", "add account optics cluster=alpha")
    lab.sacctmgr("add user carol account=physics cluster=alpha")

    before = lab.show(DUMP)
    refusal = apply_reviewed(site, code=1).stderr
    assert "1 change that plan.json does not have" in refusal
    assert "- user carol in physics on alpha" in refusal
    assert lab.show(DUMP) == before

    lab.sacctmgr("delete user carol")
    apply_reviewed(site)
    assert lab.show("assoc account=physics,optics format=account,user,fairshare,maxjobs") == [
        "optics|bob|1|",
        "optics||3|",
        "physics|alice|1|5",
        "physics||20|5",
    ]
    assert site.plan()["changes"] == []
    assert "No changes" in apply_reviewed(site).stdout


def test_a_block_an_unblock_a_removal_come_due_and_a_repair_pass(site, lab):
    site.settings(prune=["users"])
    site.groups(phys="alice,bob")
    tree = "{{free: {{maxnodes: 1}}, physics: {{share: {}, groups: [phys], users: [{}]}}}}"
    site.accounts(tree.format(1, "carol"))
    site.apply()
    jobs = [lab.submit(user, "--hold") for user in ("bob", "carol")]
    site.accounts(tree.format(10, ""))
    site.groups(phys="alice")
    reviewed = json.loads(site.run("plan", "--out", "plan.json", "--format", "json").stdout)
    assert [change["why"].partition(":")[0] for change in reviewed["changes"] if change["user"]] == ["blocked"] * 2
    wait_until(lambda: site.plan()["deferred"] != reviewed["deferred"], "a block would bear another time")
    # This move leaves the controller with free's maxnodes.
    lab.sacctmgr("modify account physics set parent=root")
    assert "controller" in {change["kind"] for change in site.plan()["changes"]}

    apply_reviewed(site)
    assert lab.show("assoc user=bob,carol format=grpsubmitjobs") == ["0", "0"]
    reviewed_at = reviewed["deferred"][0]["blocked_since"][:19].lower()
    assert not any(reviewed_at in comment for comment in lab.show("assoc user=bob,carol format=comment"))
    assert lab.enforced()["physics", "alice", ""]["MaxTRESPJ"] == ""

    site.groups(phys="alice,bob")
    lab.cancel(jobs[1])
    apply_reviewed(site)
    assert lab.show("assoc account=physics format=user,grpsubmitjobs") == ["alice|", "bob|", "|"]
    assert site.plan()["changes"] == []
