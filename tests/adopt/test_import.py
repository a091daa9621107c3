import json

import pytest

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
        "add user bob account=lab cluster=alpha wckey=grant7",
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
        "grant7",
    ):
        assert words in printed
    assert_empty_plan(site)


def test_nothing_is_overwritten(site):
    mine = site.write("out/users.yaml", "mine")
    assert "already has users.yaml" in site.run("import", "--out", "out", code=1).stderr
    assert list(mine.parent.iterdir()) == [mine]
    assert mine.read_text() == "mine"
