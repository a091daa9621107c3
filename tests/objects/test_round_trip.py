import json

import pytest

from tests.lab.slurm import within

BY_HAND = [
    "add account lab,guests",
    "add user alice,bob account=lab",
    "add user carol account=guests cluster=alpha",
    "add user name=alice,bob wckey=grant7",
    "add user name=alice cluster=alpha wckey=thesis",
    "modify user where name=alice cluster=alpha set defaultwckey=thesis",
    "add user name=carol cluster=beta wckey=visit",
    "add resource name=matlab server=flex type=license count=20 servertype=flexlm 'description=For | all'",
    "add resource name=matlab server=flex cluster=alpha percentallowed=60",
    "add resource name=matlab server=flex cluster=beta percentallowed=25",
    "add resource name=matlab server=other type=license count=2",
    "add resource name=ansys type=license count=4 cluster=alpha percentallowed=100",
]
EVERYTHING = [
    "assoc woplimits format=cluster,account,user,parentname,share,maxjobs",
    "account withcoord format=account,coordinators",
    "wckey format=cluster,user,wckey",
    "user cluster=alpha format=user,defaultwckey",
    "user cluster=beta format=user,defaultwckey",
    "resource format=name,server,count,servertype,description",
]


def allowed(lab):
    """As counts, whichever way Slurm stores them."""
    found = {}
    for row in lab.show("resource withclusters format=name,server,cluster,count,allowed,flags"):
        name, server, cluster, count, amount, flags = row.split("|")
        found[f"{name}@{server}", cluster] = int(amount) if "Absolute" in flags else int(count) * int(amount) // 100
    return found


def assert_nothing_to_do(site):
    plan = json.loads(site.bare("plan", "-c", "out/sacctsync.yaml", "--format", "json", "--prune").stdout)
    assert (plan["changes"], plan["left"]) == ([], [])


@pytest.mark.all_versions
def test_a_site_built_by_hand_comes_back_the_same(site, lab):
    lab.spoiled = True
    lab.sacctmgr(*BY_HAND)
    if within(lab.version, since="23.02"):
        lab.sacctmgr("add resource name=cad type=license count=1000 flags=absolute cluster=beta allowed=15")
    before = [lab.show(query) for query in EVERYTHING], allowed(lab)
    assert before[1]["matlab@flex", "alpha"] == 12

    printed = site.run("import", "--out", "out", "--cluster", "alpha", "--cluster", "beta").stdout
    assert "The plan is empty" in printed
    assert "Not expressed" not in printed
    assert "  wckeys: [grant7]\n" in (site.folder / "out/accounts.yaml").read_text()
    assert "  allowed: {alpha: 12, beta: 5}\n" in (site.folder / "out/licenses.yaml").read_text()
    assert_nothing_to_do(site)

    lab.up()
    lab.spoiled = True
    site.bare("apply", "-c", "out/sacctsync.yaml", "--yes")
    assert ([lab.show(query) for query in EVERYTHING], allowed(lab)) == before
    assert_nothing_to_do(site)
