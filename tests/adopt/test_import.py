import json

import pytest
import yaml

BOTH = "--cluster", "alpha", "--cluster", "beta"
BY_HAND = [
    "add qos hi priority=5 flags=DenyOnLimit maxtresperuser=cpu=8,mem=3G gracetime=90 usagefactor=0.5 preempt=normal",
    "modify qos normal set priority=2",
    "modify account where name=root cluster=alpha set maxjobs=500",
    "add account science cluster=alpha,beta fairshare=50 'description=Natural: Sciences' organization=uni",
    "modify account where name=science cluster=beta set fairshare=5 maxwall=12:00:00",
    "add account 010 cluster=alpha,beta parent=science fairshare=parent grptresmins=cpu=1000,gres/gpu:a100=10",
    "modify account where name=010 cluster=alpha set qos=+hi defaultqos=hi maxnodes=2",
    "add account course cluster=alpha",
    "add account team cluster=beta parent=010 organization=team",
    "add user alice,bob account=science cluster=alpha,beta",
    "add user alice account=010 cluster=alpha fairshare=parent",
    "add user no account=010 cluster=alpha",
    "add user no account=010 cluster=alpha partition=debug maxwall=30",
    "add user bob,carol account=course cluster=alpha partition=debug,main maxjobs=2",
    "add user dave account=root cluster=alpha",
    "modify user where name=alice cluster=alpha set defaultaccount=010",
    "modify user where name=bob set adminlevel=operator",
    "add coordinator account=science names=alice",
]
LIMITS = "share,maxwall,maxtres,maxjobs,grptresmins,qos,defaultqos"
EVERYTHING = [
    f"assoc woplimits withrawqoslevel format=cluster,account,user,partition,parentname,{LIMITS}",
    "assoc onlydefaults format=cluster,user,account",
    "account withcoord format=account,descr,org,coordinators",
    "user format=user,adminlevel",
    "qos format=name,descr,priority,flags,maxtresperuser,gracetime,usagefactor,preempt",
]


def assert_empty_plan(site):
    for more in ([], ["--prune"]):
        done = site.bare("plan", "-c", "out/sacctsync.yaml", "--format", "json", "--exit-code", *more)
        assert json.loads(done.stdout)["changes"] == []


@pytest.mark.all_versions
def test_a_site_built_by_hand_imports_and_is_built_again(site, lab):
    lab.sacctmgr(*BY_HAND)
    lab.spoiled = True
    before = [set(lab.show(query)) for query in EVERYTHING]
    site.groups({"Hpc-Science": "bob,Alice", "staff": "alice,bob", "students": "bob,carol,dave"})
    done = site.run("import", "--out", "out", *BOTH)
    assert "The plan is empty" in done.stdout
    assert "Not expressed" not in done.stdout
    assert (site.folder / "out/accounts.yaml").read_text().partition("\n\n")[2] == (
        """\
root:
  alpha:
    maxjobs: 500
    users: [dave]

course:
  clusters: [alpha]
  members:
    maxjobs: 2
    partitions: [debug, main]
  users: [bob, carol]

science:
  description: 'natural: sciences'
  organization: uni
  coordinators: [alice]
  share: 50
  groups: [Hpc-Science]
  beta:
    share: 5
    maxwall: '12:00:00'

'010':
  parent: science
  share: parent
  grptresmins: {cpu: 1000, 'gres/gpu:a100': 10}
  alpha:
    maxnodes: 2
    qos: [+hi]
    defaultqos: hi
    users:
      alice: {share: parent}
      'no':
        partitions:
          '*':
          debug: {maxwall: '00:30:00'}

team:
  organization: team
  clusters: [beta]
  parent: '010'
"""
    )
    assert_empty_plan(site)

    lab.up()
    lab.spoiled = True
    site.bare("apply", "-c", "out/sacctsync.yaml", "--yes")
    assert [set(lab.show(query)) for query in EVERYTHING] == before
    assert_empty_plan(site)


def test_repeated_accounts_import_as_a_template_and_are_built_again(site, lab):
    names = ",".join(f"proj-{n}" for n in range(6))
    lab.sacctmgr(
        "add account projects cluster=alpha,beta fairshare=100",
        f"add account {names} cluster=alpha,beta parent=projects fairshare=10 grptresmins=cpu=1000",
        f"modify account where name={names} cluster=beta set maxjobs=7",
        "modify account where name=proj-1 set fairshare=50",
        f"add user alice,bob,carol account={names} cluster=alpha,beta maxjobs=20",
        "modify user where name=carol account=proj-2 set maxjobs=5",
    )
    before = [set(lab.show(query)) for query in EVERYTHING]
    site.groups(hpc="alice,bob,carol")
    assert "The plan is empty" in site.run("import", "--out", "out", *BOTH).stdout
    assert (site.folder / "out/templates.yaml").read_text().partition("\n\n")[2] == (
        """\
proj:
  parent: projects
  share: 10
  grptresmins: {cpu: 1000}
  members: {maxjobs: 20}
  beta:
    maxjobs: 7
"""
    )
    accounts = yaml.safe_load((site.folder / "out/accounts.yaml").read_text())
    usual = {"template": "proj", "groups": ["hpc"]}
    assert [accounts[f"proj-{n}"] for n in range(3)] == [
        usual,
        usual | {"share": 50},
        usual | {"users": {"carol": {"maxjobs": 5}}},
    ]
    assert_empty_plan(site)

    lab.reset()
    site.bare("apply", "-c", "out/sacctsync.yaml", "--yes")
    assert [set(lab.show(query)) for query in EVERYTHING] == before
    assert_empty_plan(site)


def test_what_is_closed_imports_as_closed_and_reopens_with_its_limits(site, lab):
    site.groups({"hpc-1": "alice,bob", "hpc-2": "alice,carol"})
    site.accounts("""
        old: {share: 2, closed: ended, grpjobs: 4, comment: hi, users: [alice]}
        course: {share: 2, groups: [hpc-2], members: {until: 2020-01-01, partitions: [debug, main]}}
        lab: {share: 2, users: {alice: {closed: true, grpsubmitjobs: 3}, bob: , carol: }}
        "p{id}": {for_each: {group: "hpc-{id}"}}
        p1: {generated: true, closed: true}
    """)
    site.users("bob: {closed: misuse}")
    site.apply()
    assert "the for_each entry that made account p1, account p2" in site.run("import", "--out", "out").stdout
    assert_empty_plan(site)
    files = [site.folder / "out" / name for name in ("accounts.yaml", "users.yaml")]
    accounts, users = (yaml.safe_load(file.read_text()) for file in files)
    assert accounts["old"] == {"share": 2, "grpjobs": 4, "comment": "hi", "closed": True, "users": ["alice"]}
    assert accounts["course"]["members"] == {"partitions": ["debug", "main"], "closed": True}
    assert users["bob"]["closed"] is True

    for file in files:
        file.write_text(file.read_text().replace("closed: true", "closed: false"))
    site.bare("apply", "-c", "out/sacctsync.yaml", "--yes")
    limits = lab.show("assoc woplimits cluster=alpha format=account,user,grpjobs,grpsubmitjobs")
    assert [row for row in limits if not row.endswith("||")] == ["lab|alice||3", "old||4|"]
    assert_empty_plan(site)


def test_what_the_rules_give_is_left_out(site):
    accounts = "free:\n  maxnodes: 1\n\nsmall:\n  users: [alice]\n\npaying:\n  share: 10\n"
    site.accounts(accounts)
    site.apply()
    site.run("import", "--out", "out")
    assert (site.folder / "out/accounts.yaml").read_text().partition("\n\n")[2] == accounts
    assert "\nrules:" not in (site.folder / "out/sacctsync.yaml").read_text()
    assert_empty_plan(site)


@pytest.mark.all_versions
def test_what_no_file_can_say_is_listed(site, lab):
    lab.spoiled = True
    lab.sacctmgr(
        "add account 'name=old lab' cluster=alpha",
        "add account x-ray,orphan cluster=alpha",
        "delete account where name=orphan cluster=alpha",
        "add account lab 'parent=old lab' cluster=alpha 'description=two\nlines'",
        "add user 'name=odd one,alice' account=lab cluster=alpha",
        "add user bob account=lab cluster=alpha wckey=grant:7",
        "add account far cluster=beta",
    )
    printed = site.run("import", "--out", "out").stdout
    for words in (
        "account old lab",
        "account x-ray",
        "user odd one",
        "two\\nlines",
        "account orphan",
        "cluster beta",
        "grant:7",
    ):
        assert words in printed
    assert_empty_plan(site)


def test_nothing_is_overwritten(site):
    mine = site.write("out/users.yaml", "mine")
    assert "already has users.yaml" in site.run("import", "--out", "out", code=1).stderr
    assert list(mine.parent.iterdir()) == [mine]
    assert mine.read_text() == "mine"
