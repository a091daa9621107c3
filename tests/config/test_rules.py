"""The expected results in tests/data/rules come from the parser of EPFL's slurm-accounts."""

import json
from pathlib import Path

import pytest

RULES = Path(__file__).parents[1] / "data/rules"


@pytest.fixture
def show(files, offline):
    def resolved(accounts, *words, cluster="alpha"):
        files.accounts(accounts)
        return json.loads(offline("show", "--format", "json", "--cluster", cluster, *words).stdout)[cluster]

    return resolved


@pytest.mark.parametrize("name", ["site1", "site2"])
def test_show_agrees_with_epfls_parser(offline, name):
    done = offline("show", "-f", RULES / f"{name}.yaml", "--cluster", "alpha", "--cluster", "beta", "--format", "json")
    assert json.loads(done.stdout) == json.loads((RULES / f"{name}.expected.json").read_text())


def test_free_is_implied_only_where_it_is_needed(show):
    accounts = "lab: {share: 2, beta: {share: 1}}"
    assert list(show(accounts)) == ["lab"]
    implied = {"parent": "root", "share": 1, "maxwall": 4320, "maxnodes": None, "groups": []}
    assert show(accounts, cluster="beta")["free"] == implied


def test_a_share_of_0_or_parent_goes_under_root(show):
    assert {account["parent"] for account in show("a: {share: 0}\nb: {share: Parent}").values()} == {"root"}


def test_the_rules_setting(files, show):
    files.settings(rules={"free": "Basic", "maxwall": "12:00:00"})
    assert {name: (a["parent"], a["maxwall"]) for name, a in show("lab:").items()} == {
        "basic": ("root", 720),
        "lab": ("basic", 720),
    }
    files.settings(rules={"parent": "off", "maxwall": "unlimited"})
    assert show("lab:") == {"lab": {"parent": "root", "share": 1, "maxwall": None, "maxnodes": None, "groups": []}}
    files.settings(rules={"share": 10})
    assert show("lab:")["lab"]["share"] == 10


def test_an_override_replaces_whole_fields(show):
    accounts = "lab: {share: 2, grptres: {cpu: 8, mem: 1G}, groups: [a], beta: {grptres: cpu=2, groups: [b]}}"
    lab = show(accounts, cluster="beta")["lab"]
    assert (lab["grptres"], lab["groups"]) == ({"cpu": 2}, ["b"])


def test_the_node_entry_of_maxtres_is_maxnodes(show):
    tree = show("top: {share: 2, maxtres: {node: 4, cpu: 8}}\nlab: {parent: top}")
    assert (tree["top"]["maxtres"], tree["lab"]["maxnodes"]) == ({"cpu": 8}, 4)


def test_a_lifted_limit_names_the_ancestor_that_still_binds(files, offline):
    files.accounts("""
        free: {maxnodes: 1, grptres: {cpu: 8}}
        mid:
        lab:
          parent: mid
          maxnodes: unlimited
          grptres: {cpu: -1}
          maxjobs: -1
    """)
    assert offline("validate").stderr.splitlines() == [
        "Warning: accounts.yaml:5: maxnodes is lifted, but 1 on account free still binds",
        "Warning: accounts.yaml:6: grptres is lifted, but cpu=8 on account free still binds",
    ]


def test_without_a_cluster_show_gives_each_named_one_and_the_rest(files, offline):
    files.accounts("lab: {share: 2, beta: {share: 3}}")
    shown = json.loads(offline("show", "--format", "json").stdout)
    assert {cluster: tree["lab"]["share"] for cluster, tree in shown.items()} == {"*": 2, "beta": 3}


def test_show_says_where_each_value_comes_from(files, offline):
    files.accounts("""
        free:
          maxwall: 60
          maxtres: {cpu: 8}
        lab:
          groups: [hpc]
          members: {maxjobs: 2}
          maxtres: {mem: 1G}
          users:
            bob: {maxjobs: 9}
          beta:
            maxnodes: 4
    """)
    files.groups(hpc="Alice")

    def lines(*words):
        return [" ".join(line.split()) for line in offline("show", "--cluster", "beta", *words).stdout.splitlines()]

    assert lines("LAB")[2:7] == [
        "parent = free # rule: share is 1, so under free",
        "share = 1 # rule: the default share",
        "maxwall = 01:00:00 # from free (accounts.yaml:2)",
        "maxnodes = 4 # accounts.yaml:11, override for beta",
        "maxtres = cpu=8,mem=1G # accounts.yaml:7; from free (accounts.yaml:3)",
    ]
    assert {"alice in lab # in group hpc, accounts.yaml:5", "maxjobs = 2 # accounts.yaml:6, members"} <= set(
        lines("--user", "alice")
    )
    assert {"bob in lab # listed under users, accounts.yaml:9", "maxjobs = 9 # accounts.yaml:9"} <= set(
        lines("--user", "bob")
    )
    assert lines("--user", "carol")[1:] == ["carol is in no account"]
    assert "did you mean 'lab'?" in offline("show", "lba", code=1).stderr
