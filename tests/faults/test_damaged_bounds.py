import pytest

from tests.lab.random_sites import association_ids


@pytest.mark.versions(before="23.11")
@pytest.mark.parametrize("over", ["acct='old'", "user='bob'"])
def test_nothing_is_deleted_whose_bounds_hold_another(site, lab, over):
    """Two writers at once can leave a member inside the lft and rgt of something else. Here SQL does it."""
    site.accounts("lab: {share: 2, users: [alice, bob]}\nold: {share: 2}")
    site.apply()
    ids = association_ids(lab)
    lab.spoiled = True
    table = "alpha_assoc_table"
    damage = (
        f"select lft, rgt into @l, @r from {table} where {over}; update {table} set lft=@l, rgt=@r where user='alice'"
    )
    lab.run("mariadb", "slurm_acct_db", "-e", damage)
    site.accounts("lab: {share: 2, users: [alice]}")
    assert "would delete user alice in lab too" in site.run("apply", "--yes", "--prune", code=1).stderr
    assert association_ids(lab)["lab", "alice", ""] == ids["lab", "alice", ""]
