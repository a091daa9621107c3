import pytest


def people(count, prefix="u"):
    return ",".join(f"{prefix}{n:03}" for n in range(count))


def codes(plan):
    return {item["code"] for item in plan["held"]}


@pytest.fixture
def two_labs(site):
    site.settings(prune=["users", "accounts"])
    site.accounts("a: {share: 2, groups: [ga]}\nb: {share: 2, groups: [gb]}")
    return site


def test_a_missing_group_holds_its_accounts_and_the_rest_is_applied(two_labs, lab):
    two_labs.groups(ga="alice", gb="bob,carol")
    two_labs.apply()
    two_labs.groups(gb="bob,dave")
    done = two_labs.apply("--allow-removals", 100, code=3)
    assert "group ga: " in done.stdout
    assert "has no members" not in done.stdout
    assert (lab.members("a"), lab.members("b")) == (["alice"], ["bob", "dave"])


def test_the_last_member_of_a_group_needs_an_allowance(two_labs, lab):
    two_labs.groups(ga="alice", gb="bob,carol")
    two_labs.apply()
    two_labs.groups(ga="", gb="bob")
    done = two_labs.apply(code=3)
    assert "group ga exists but has no members" in done.stdout
    assert "--allow-removals 1" in done.stdout
    assert (lab.members("a"), lab.members("b")) == (["alice"], ["bob"])
    two_labs.apply("--allow-removals", 1)
    assert lab.members("a") == []


def test_half_a_directory_lets_only_additions_through(two_labs, lab):
    two_labs.groups(ga=people(200), gb="bob")
    two_labs.apply()
    two_labs.groups(ga=people(100), gb="bob,carol")
    two_labs.accounts("a: {share: 7, groups: [ga]}\nb: {share: 2, groups: [gb]}")
    assert "over guards.max_removal_percent (30%)" in two_labs.apply(code=3).stdout
    assert (len(lab.members("a")), lab.members("b")) == (200, ["bob", "carol"])
    assert "a||2" in lab.show("assoc account=a format=account,user,share")
    two_labs.apply("--allow-removals", 99, code=3)
    assert len(lab.members("a")) == 200
    two_labs.apply("--allow-removals", 100)
    assert lab.members("a") == people(100).split(",")


def test_the_guards_on_size_start_just_over_their_limits(two_labs):
    two_labs.groups(ga=people(20), gb=people(60, "v"))
    two_labs.apply()
    two_labs.groups(ga=people(10), gb=people(60, "v"))
    assert two_labs.plan()["summary"]["remove"] == 10
    two_labs.groups(ga=people(9), gb=people(59, "v"))
    plan = two_labs.plan(code=3)
    assert (codes(plan), len(plan["held"]), plan["summary"]["remove"]) == ({"account-loss"}, 11, 1)
    two_labs.groups(ga=people(15), gb=people(59, "v"))
    two_labs.settings(guards={"max_removals": 5})
    assert codes(two_labs.plan(code=3)) == {"too-many"}
    two_labs.settings(guards={"max_removals": 6})
    two_labs.apply()


def test_an_admins_or_coordinators_last_association_is_held(site, lab):
    site.accounts("a: {share: 2, users: [alice, bob, carol]}\nb: {share: 1, users: [alice]}")
    site.apply()
    lab.sacctmgr("modify user alice set adminlevel=admin", "add coordinator account=b names=bob")
    site.accounts("b: {share: 1}")
    site.apply("--prune", code=3)
    held = {(item["account"], item["user"], item["code"]) for item in site.plan("--prune", code=3)["held"]}
    assert held == {("a", "alice", "last-association"), ("a", "bob", "last-association"), ("a", None, "held-contents")}
    assert (lab.members("a"), lab.members("b")) == (["alice", "bob"], [])
    site.apply("--prune", "--allow-removals", 2)
    assert lab.accounts() == {"free": "root", "b": "free"}


@pytest.mark.all_versions
def test_an_account_with_an_ignored_child_or_member_is_held_with_its_ancestors(site, lab):
    site.accounts("keep: {share: 2}\ntop: {share: 2}\nmid: {parent: top}\nside: {parent: top}\nsvc: {users: [alice]}")
    site.apply()
    lab.sacctmgr("add account ext-1 parent=mid cluster=alpha", "add user slurm account=svc cluster=alpha")
    site.settings(ignore={"accounts": ["ext-*"], "users": ["slurm"]})
    site.accounts("keep: {share: 2}")
    done = site.apply("--prune", "--allow-removals", 100, code=3)
    assert "account mid has the ignored child ext-1" in done.stdout
    assert "account svc has the ignored member slurm" in done.stdout
    assert sorted(lab.accounts()) == ["ext-1", "free", "keep", "mid", "svc", "top"]
    assert lab.members("svc") == ["alice", "slurm"]


def test_a_file_that_declares_nothing_removes_nothing(site, lab):
    site.accounts("lab: {share: 2, users: [alice]}")
    site.apply()
    site.accounts("# gone\nx-notes: 1\n")
    assert "declares no account" in site.run("apply", "--yes", "--prune", "--allow-removals", 9, code=1).stderr
    assert lab.members("lab") == ["alice"]


@pytest.mark.versions(since="23.02")
@pytest.mark.parametrize(("others", "code"), [(0, "too-many"), (50, "account-loss")])
def test_a_wrong_groups_members_do_not_release_the_hold_on_the_right_ones(two_labs, lab, others, code):
    two_labs.settings(guards={"max_account_percent": 100 if code == "too-many" else 50})
    two_labs.groups(ga=people(12), gb=people(others + 1, "v"))
    two_labs.apply()
    two_labs.groups(ga=people(60, "wrong"), gb=people(others + 1, "v"))
    two_labs.apply(code=3)
    assert len(lab.members("a")) == 72
    assert codes(two_labs.plan(code=3)) == {code}
    two_labs.apply("--allow-removals", 12)
    assert lab.members("a") == people(60, "wrong").split(",")
    assert set(lab.show("assoc format=comment")) == {""}


@pytest.mark.versions(before="23.02")
def test_without_a_mark_additions_that_would_release_a_hold_wait_with_it(two_labs, lab):
    two_labs.groups(ga=people(12), gb=people(50, "v"))
    two_labs.apply()
    two_labs.groups(ga=people(40, "wrong"), gb=people(51, "v"))
    two_labs.apply(code=3)
    assert (lab.members("a"), len(lab.members("b"))) == (people(12).split(","), 51)
    two_labs.groups(ga="alice", gb=people(51, "v"))
    two_labs.apply(code=3)
    assert len(lab.members("a")) == 13


def test_a_group_left_with_only_ignored_members_is_empty(two_labs):
    two_labs.settings(ignore={"users": ["svc"]})
    two_labs.groups(ga="alice,bob,svc", gb="carol")
    two_labs.apply()
    two_labs.groups(ga="svc,root", gb="carol")
    assert "group ga exists but has only ignored members" in two_labs.apply(code=3).stdout


def test_a_slip_of_the_hand_removes_nothing(site, lab):
    site.settings(prune=["users", "accounts"])
    site.accounts("top: {share: 2}\nlab:\n  share: 2\n  users: [alice, bob]")
    site.apply()
    for slip, words in {
        "top:\n  share: 2\n  lab:\n    share: 2": "accounts.yaml:3: lab is read as a cluster there",
        "top: {share: 2}\nlab: {share: 2, clusters: [alpah]}": "accounts.yaml:2: Slurm knows no cluster 'alpah'",
        "top: {share: 2}\nlab:\n  share: 2\n  users: [alice]\n  bob: {maxjobs: 2}": "bob is read as a cluster",
        "top: {share: 2}\nlab: {share: 2, users: [alice, bob], members: {partitions: mian}}": "none of the partitions",
    }.items():
        site.accounts(slip)
        plan = site.plan(code=3)
        assert (plan["summary"]["remove"], codes(plan)) == (0, {"slip"})
        assert words in plan["held"][0]["cause"]
    assert plan["warnings"] == ["accounts.yaml:2: lab: alpha has no partition 'mian'; did you mean 'main'?"]


def test_an_excluded_admin_is_blocked_and_the_role_is_a_warning(site, lab):
    site.accounts("lab: {share: 2, users: [alice]}")
    site.apply()
    lab.sacctmgr("modify user alice set adminlevel=admin")
    site.settings(exclude_users=["alice"])
    assert "alice is excluded, but is still administrator" in site.apply(code=3).stdout
    assert lab.show("assoc user=alice format=grpsubmitjobs") == ["0"]
    site.users("alice: {adminlevel: none}")
    site.apply()
    assert lab.members("lab") == []
