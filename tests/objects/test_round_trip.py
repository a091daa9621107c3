import json
import shutil

import pytest

from tests.lab.slurm import within

BY_HAND = [
    "add account lab,guests",
    "add user alice,bob account=lab",
    "add user carol account=guests cluster=alpha",
    "add coordinator account=lab names=alice",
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


def import_into(site, folder):
    printed = site.run("import", "--out", folder, "--cluster", "alpha", "--cluster", "beta").stdout
    assert "The plan is empty" in printed
    assert "Not expressed" not in printed
    return site.folder / folder


def apply(site, folder):
    settings = "-c", folder / "sacctsync.yaml", "--prune"
    site.bare("apply", *settings, "--yes")
    plan = json.loads(site.bare("plan", *settings, "--format", "json").stdout)
    assert (plan["changes"], plan["left"]) == ([], [])


@pytest.mark.all_versions
def test_a_site_with_coordinators_keys_and_licenses_comes_back_the_same(site, lab):
    lab.spoiled = True
    lab.sacctmgr(*BY_HAND)
    if within(lab.version, since="23.02"):
        lab.sacctmgr("add resource name=cad type=license count=1000 flags=absolute cluster=beta allowed=15")
    before = [lab.show(query) for query in EVERYTHING], allowed(lab)
    assert before[1]["matlab@flex", "alpha"] == 12

    first = import_into(site, "first")
    accounts = (first / "accounts.yaml").read_text()
    assert "  wckeys: [grant7]\n" in accounts
    assert "  allowed: {alpha: 12, beta: 5}\n" in (first / "licenses.yaml").read_text()
    # Slurm has no word for a delegation. Once it has been applied, an import keeps it.
    (first / "accounts.yaml").write_text(accounts.replace("\nlab:\n", "\nlab:\n  delegated: true\n"))
    apply(site, first)
    second = import_into(site, "second")
    assert "  delegated: true\n" in (second / "accounts.yaml").read_text()

    lab.up()
    lab.spoiled = True
    shutil.rmtree(site.folder / "state")
    apply(site, second)
    assert ([lab.show(query) for query in EVERYTHING], allowed(lab)) == before

    # What the coordinator adds stays, and gets the account's key.
    for command in ("add account team parent=lab", "add user carol account=team"):
        lab.run("su", "alice", "-c", f"sacctmgr -i {command} cluster=alpha")
    apply(site, second)
    assert lab.members("team") == ["carol"]
    assert lab.show("wckey user=carol format=cluster,wckey") == ["alpha|grant7", "beta|visit"]
