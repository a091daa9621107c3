"""A cell that only Slurm shows to be wrong holds its own account, and no other."""

from tests.ownership.asking import own, waiting


def test_an_unknown_qos_in_a_cell_holds_only_that_account(site, lab):
    site.settings(prune=["users", "accounts"])
    site.qos("fast:")
    generated = {
        "proj-{id}": {"for_each": {"row": "grants.csv"}, "share": "{share}", "qos": "{qos}", "users": ["alice"]}
    }
    site.accounts(generated | {"lab": {"share": 2, "users": ["alice", "bob"]}})
    site.write("grants.csv", "id,share,qos\n1,2,fast\n2,2,fast\n")
    site.apply()

    site.accounts(generated | {"lab": {"share": 2, "users": ["alice"]}})
    site.write("grants.csv", "id,share,qos\n1,5,fast\n2,5,fsat\n")
    printed = site.apply(code=3).stdout
    assert "fsat" in printed
    assert "grants.csv" in printed
    assert {account for account, _ in waiting(site.plan(code=3)["held"])} == {"proj-2"}
    assert [own(lab, name, "share,qos,grpjobs") for name in ("proj-1", "proj-2")] == ["5|fast|", "2|fast|"]
    assert lab.members("lab") == ["alice"]
