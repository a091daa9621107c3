"""A limit of 0 that the files do not declare is a finding, whatever the comment says."""

import shutil

from tests.run.planned import findings


def test_an_undeclared_zero_that_stops_an_open_association_is_a_finding(site, lab):
    def zeros():
        found = findings(site, "undeclared-zero")
        return {(it["account"], it["user"], it["message"].split(": ")[1].partition(" is 0")[0]) for it in found}

    member = {"share": 10, "users": ["alice"]}
    accounts = {
        "lab": member,
        "meant": {**member, "grpjobs": 0, "grptres": {"gres/gpu": 0}},
        "shut": {**member, "closed": True},
        "spent": {**member, "allocation": {"cpu": "0h", "every": "year"}},
    }
    site.accounts(accounts)
    site.apply()
    assert zeros() == set()

    lab.sacctmgr(
        "modify account where name=lab cluster=alpha set grpjobs=0 grptres=gres/gpu=0 maxsubmitjobs=0",
        "modify user where name=alice account=lab cluster=alpha set maxjobs=0",
        "modify user where name=alice account=shut cluster=alpha set maxjobs=0",
        "modify account where name=spent cluster=alpha set grpsubmitjobs=0",
        "modify account where name=root cluster=alpha set grpjobs=0",
    )
    by_hand = {
        ("lab", "", "grpjobs"),
        ("lab", "", "grptres gres/gpu"),
        ("lab", "", "maxsubmitjobs"),
        ("lab", "alice", "maxjobs"),
        ("spent", "", "grpsubmitjobs"),
        ("root", "", "grpjobs"),
    }
    assert zeros() == by_hand

    lab.sacctmgr("modify account where name=shut cluster=alpha set comment=overwritten")
    lab.spoiled = True
    shutil.rmtree(site.folder / "state")  # with the record of the last apply
    site.accounts(accounts | {"shut": member})
    assert zeros() - by_hand == {("shut", "", "grpjobs"), ("shut", "", "grpsubmitjobs"), ("shut", "alice", "maxjobs")}
