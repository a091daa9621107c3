import pytest


@pytest.mark.versions(since="24.05")
def test_members_coordinate_while_the_flag_is_set(site, lab):
    def roles():
        return [row for row in lab.show("user withcoord format=user,coordinators") if not row.endswith("|")]

    site.settings(prune=["users", "values"])
    rest = "sub: {parent: lab}\nother: {share: 2, users: [carol, dave]}"
    site.accounts("lab: {share: 2, flags: UsersAreCoords, users: [alice], coordinators: [carol]}\n" + rest)
    site.apply()
    assert roles() == ["alice|lab,sub", "carol|lab,sub"]
    site.run("import", "--out", "imported")
    imported = (site.folder / "imported/accounts.yaml").read_text()
    assert ("flags: [usersarecoords]" in imported, imported.count("coordinators")) == (True, 1)

    site.accounts("lab: {share: 2, users: [alice], coordinators: [alice]}\n" + rest)
    site.apply()
    assert roles() == ["alice|lab,sub"]


@pytest.mark.versions(since="24.05")
def test_a_flag_that_would_reach_another_account_is_held(site, lab):
    lab.spoiled = True
    site.accounts("lab_1: {share: 2, flags: UsersAreCoords}\nlab11: {share: 2, users: [bob]}")
    assert "the members of account lab11 coordinators too" in site.apply(code=3).stdout
    assert lab.show("user bob withcoord format=coordinators") == [""]
    lab.sacctmgr("modify account lab_1 set flags=UsersAreCoords")
    lab.stop("slurmdbd", "TERM")
    lab.start("slurmdbd")  # it works the roles out anew
    assert lab.show("user bob withcoord format=coordinators") == ["lab11"]
    assert site.plan()["changes"] == []


@pytest.mark.versions(before="24.05")
def test_the_flag_is_refused_where_slurm_lacks_it(site):
    site.accounts("lab: {flags: UsersAreCoords}")
    assert "accounts.yaml:1: flags: this needs Slurm 24.05 or later" in site.run("plan", code=1).stderr
