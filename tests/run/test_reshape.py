import json
import subprocess
from pathlib import Path

import pytest

from tests.lab.random_sites import association_ids, clock

RULES = Path(__file__).parents[1] / "data/rules"
EVERYTHING = "assoc woplimits cluster=beta format=id,account,user,parentname,share,maxwall,maxtres"


def expected(name):
    return json.loads((RULES / f"{name}.expected.json").read_text())


def members_of(group):
    return {"hpc-shared0": "alice,bob", "hpc-shared1": "carol"}.get(group, f"{group}-member")


def assert_cluster_is(lab, name, cluster):
    accounts = expected(name)[cluster]
    rows = []
    for account, values in accounts.items():
        limits = f"{clock(values['maxwall'])}|{values['maxnodes'] or ''}"
        rows.append(f"{account}||{values['parent']}|{values['share']}|{limits}")
        users = {user for group in values["groups"] for user in members_of(group).split(",")}
        rows += [f"{account}|{user}||1|{limits}" for user in users]
    stored = lab.show(f"assoc cluster={cluster} format=account,user,parentname,share,maxwall,maxnodes")
    assert [row for row in stored if not row.startswith("root|")] == sorted(rows)
    if cluster == "alpha":
        enforced = {key: record for key, record in lab.enforced().items() if key[0] != "root"}
        assert len(enforced) == len(rows)
        for (account, _, _), record in enforced.items():
            nodes = accounts[account]["maxnodes"]
            assert record["MaxWallPJ"] == str(accounts[account]["maxwall"])
            assert record["MaxTRESPJ"] == (f"node={nodes}" if nodes else "")


@pytest.mark.all_versions
def test_site2_is_built_and_reshaped_into_site1(site, lab):
    sites = (expected(name)["alpha"].values() for name in ("site1", "site2"))
    site.groups({group: members_of(group) for accounts in sites for one in accounts for group in one["groups"]})
    site.accounts((RULES / "site2.yaml").read_text())
    site.apply("--cluster", "alpha", "--cluster", "beta")
    assert_cluster_is(lab, "site2", "alpha")
    assert_cluster_is(lab, "site2", "beta")
    ids, beta = association_ids(lab), lab.show(EVERYTHING)

    site.accounts((RULES / "site1.yaml").read_text())
    site.apply("--prune", "--allow-removals", 500)
    assert_cluster_is(lab, "site1", "alpha")
    assert all(ids.get(key, number) == number for key, number in association_ids(lab).items())
    assert lab.show(EVERYTHING) == beta
    assert "lab53" in lab.show("account format=account")


def test_the_printed_commands_do_what_apply_does(site, lab):
    site.accounts("old: {share: 2, users: [alice, bob]}\nchild: {parent: old, users: [carol]}")
    site.apply()
    site.accounts("""
        small: {users: [bob, dave]}
        big:
          share: 9
          description: "Big; $(touch injected) `lab`"
          users: {alice: {partitions: [debug], maxjobs: 2}, dave: }
    """)
    script = site.run("plan", "--prune", "--format", "commands").stdout
    assert all(line.startswith(("sacctmgr -i ", "# ")) for line in script.splitlines())
    subprocess.run(["timeout", "-s", "KILL", "120", "sh", "-ec", script], env=site.env, cwd=site.folder, check=True)
    assert lab.accounts() == {"big": "root", "free": "root", "small": "free"}
    assert lab.show("account big format=descr") == ["big; $(touch injected) `lab`"]
    assert lab.default_account("dave") == "big"
    assert not (site.folder / "injected").exists()
    assert site.plan("--prune")["changes"] == []
