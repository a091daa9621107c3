import pytest


@pytest.mark.all_versions
def test_a_user_who_comes_back_elsewhere_can_submit_without_naming_an_account(site, lab):
    for a, b in (("[alice]", "[]"), ("[]", "[]"), ("[]", "[alice]")):
        site.accounts(f"a: {{share: 2, users: {a}}}\nb: {{share: 2, users: {b}}}")
        site.apply("--prune")
    job = lab.submit("alice", "-t 1")
    assert lab.run("squeue", "-hj", job, "-o", "%a").stdout == "b\n"


@pytest.mark.all_versions
def test_a_known_user_who_is_new_to_a_cluster_gets_the_highest_share_as_default(site, lab):
    site.accounts("a: {share: 2, users: [alice]}")
    site.apply("--cluster", "beta")
    site.accounts("a: {share: 2, users: [alice]}\nb: {share: 9, users: [alice]}\nc: {share: 9, users: [alice]}")
    site.apply()
    assert (lab.default_account("alice"), lab.default_account("alice", "beta")) == ("b", "a")


def test_a_name_in_capitals_does_not_cycle(site, lab):
    site.accounts("lab: {share: 2, groups: [hpc]}")
    site.groups(hpc="UserOne")
    assert "Slurm stores UserOne as userone" in site.apply("--prune").stdout
    assert lab.members("lab") == ["userone"]
    assert site.plan("--prune")["warnings"] == [
        "alpha's controller finds no uid for user userone, and refuses their jobs"
    ]


def test_names_that_yaml_would_misread(site, lab):
    site.accounts('010: {share: 2, maxwall: 12:00:00, users: [no, "u1 ", 1.10, where, set]}')
    site.apply()
    assert lab.members("010") == ["1.10", "no", "set", "u1", "where"]
    assert lab.show("assoc account=010 user=no format=maxwall") == ["12:00:00"]


@pytest.mark.all_versions
def test_root_as_a_named_parent_and_by_rule_settles_at_once(site, lab):
    site.accounts("named: {parent: root}\nruled: {share: 5}")
    site.apply()
    written = lab.show("transactions format=id")
    site.apply()
    assert lab.accounts() == {"named": "root", "ruled": "root"}
    assert lab.show("transactions format=id") == written


def test_nothing_is_removed_without_prune_and_users_does_not_reach_undeclared_accounts(site, lab):
    site.accounts("lab: {share: 2, users: [alice, bob]}\nold: {share: 2, users: [carol]}")
    site.apply()
    site.accounts("lab: {share: 2, users: [alice]}")
    assert "Left in place: 1 account, 1 member not in the files" in site.apply().stdout
    assert lab.members("lab") == ["alice", "bob"]
    site.settings(prune=["users"])
    site.apply()
    assert (lab.members("lab"), lab.members("old")) == (["alice"], ["carol"])
    assert site.plan()["left_in_place"] == {"accounts": 1}


def test_an_own_value_that_equals_the_inherited_one_is_no_drift(site, lab):
    site.accounts("top: {share: 2, maxwall: 60, maxnodes: 2}\nlab: {parent: top}")
    site.apply()
    assert lab.show("assoc woplimits account=lab format=maxwall,maxnodes") == ["|"]
    lab.sacctmgr("modify account where name=lab cluster=alpha set maxwall=60 maxnodes=2")
    assert site.plan()["changes"] == []
    site.accounts("top: {share: 2, maxwall: 90, maxnodes: 2}\nlab: {parent: top}")
    site.apply()
    assert lab.show("assoc account=lab format=maxwall,maxnodes") == ["01:30:00|2"]


def test_ignored_names_and_root_are_never_changed(site, lab):
    lab.sacctmgr(
        "add account ext-1,lab,x-ray cluster=alpha",
        "add user bob,slurm account=ext-1,lab cluster=alpha",
        "add user carol account=root cluster=alpha",
    )
    untouched = "assoc account=ext-1,root,x-ray format=id,account,user,share,maxwall"
    before = lab.show(untouched)
    site.settings(ignore={"accounts": ["EXT-*"], "users": ["slurm"]}, prune=["users", "accounts", "values"])
    site.accounts("lab: {parent: ext-1, users: [alice]}\nx-ray: {share: 3}")
    assert "account x-ray is left alone" in site.apply().stdout
    assert (lab.show(untouched), lab.members("lab")) == (before, ["alice", "slurm"])
    assert lab.accounts()["lab"] == "ext-1"

    site.accounts("lab: {parent: ext-2}")
    assert "accounts.yaml:1: lab: its parent 'ext-2' is ignored, and alpha lacks it" in site.run("plan", code=1).stderr
    lab.sacctmgr("add account ext-2 parent=lab cluster=alpha")
    assert "a cycle of parents through an ignored account" in site.run("plan", code=1).stderr


@pytest.mark.all_versions
def test_root_takes_limits_when_it_is_listed(site, lab):
    lab.sacctmgr("add user carol account=root cluster=alpha")
    site.settings(prune=["users", "accounts", "values"])
    site.accounts("root: {maxjobs: 100}\nlab: {share: 2, users: [alice]}")
    site.apply()
    assert lab.show("assoc cluster=alpha user=alice,carol format=maxjobs,qos") == ["100|normal"] * 2
    site.accounts("root: {maxjobs: unlimited, users: [bob]}\nlab: {share: 2, users: [alice]}")
    site.apply()
    assert lab.show("assoc cluster=alpha account=root format=user,maxjobs") == ["bob|", "root|", "|"]


def test_only_members_of_the_required_group_are_admitted(site, lab):
    site.accounts("lab: {share: 2, groups: [hpc]}")
    site.settings(require_group="people", prune=["users"])
    site.groups(hpc="alice,svc1", people="alice,bob")
    site.apply()
    assert lab.members("lab") == ["alice"]
    site.groups(hpc="bob,svc1")
    site.apply(code=3)
    assert lab.members("lab") == ["alice"]


def test_an_excluded_user_leaves_without_prune_even_while_the_group_is_missing(site, lab):
    site.accounts("lab: {share: 2, groups: [hpc]}\nold: {share: 2, users: [bob]}")
    site.groups(hpc="alice,bob")
    site.apply()
    site.accounts("lab: {share: 2, groups: [hpc]}")
    site.settings(exclude_users=["Bob"])
    site.groups()
    assert "bob is excluded, but stays in old on alpha" in site.apply(code=3).stdout
    assert lab.members("lab") == ["alice"]


def test_an_account_exists_only_on_its_clusters(site, lab):
    site.settings(clusters=["alpha", "beta"], prune=["accounts"])
    site.accounts("a: {share: 2, beta: {share: 1, users: [bob]}}\nb: {share: 2, users: [alice]}")
    site.apply()
    site.accounts("a: {share: 2, beta: {share: 1, users: [bob]}}\nb: {share: 2, users: [alice], clusters: [beta]}")
    site.apply()
    assert lab.accounts("alpha") == {"a": "root"}
    assert lab.accounts("beta") == {"free": "root", "a": "free", "b": "root"}
    assert lab.show("assoc user=alice,bob format=cluster,account") == ["beta|a", "beta|b"]
