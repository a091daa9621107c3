"""Accounts inside one another move to the same parent. In one command, that damages Slurm's own index of the tree."""

import pytest

from tests.lab.random_sites import association_ids


def apply_tree(site, parents, *words, **options):
    site.accounts({name: {"parent": parent, "users": ["alice"]} for name, parent in parents.items()})
    return site.apply("--timeout", 20, *words, **options)


@pytest.mark.versions(before="23.11")
def test_they_make_no_cycle(site, lab):
    lab.spoiled = True
    apply_tree(
        site, {"a4": "free", "a5": "free", "a2": "a5", "a7": "a4", "a6": "a7", "a1": "a6", "a3": "a6", "a8": "a1"}
    )
    parents = {"a4": "root", "a5": "root", "a7": "a6"} | dict.fromkeys(["a1", "a2", "a3", "a6", "a8"], "free")
    apply_tree(site, parents)
    assert lab.accounts() == parents | {"free": "root"}
    # 22.05 finds what is below an account by these bounds.
    rows = [row.split("|") for row in lab.show("assoc cluster=alpha format=account,user,lft,rgt")]
    bounds = {account: (int(left), int(right)) for account, user, left, right in rows if not user}
    for name, parent in parents.items():
        assert bounds[parent][0] < bounds[name][0] < bounds[name][1] < bounds[parent][1]
    lab.spoiled = False


def test_their_members_outlive_the_former_parent(site, lab):
    apply_tree(site, {"new": "root", "a": "root", "b": "a"})
    ids = association_ids(lab)
    apply_tree(site, {"new": "root", "a": "new", "b": "new"})
    assert lab.show("assoc cluster=alpha account=b user=alice format=lineage") == ["/new/b/0-alice/"]
    apply_tree(site, {"new": "root", "b": "new"}, "--prune")
    assert association_ids(lab) == {key: number for key, number in ids.items() if key[0] != "a"}


def test_after_such_a_move_by_hand_the_former_parent_is_held(site, lab):
    apply_tree(site, {"new": "root", "a": "root", "b": "a"})
    lab.sacctmgr("modify account where name=a,b cluster=alpha set parent=new")
    done = apply_tree(site, {"new": "root", "b": "new"}, "--prune", code=3)
    assert "Slurm would delete user alice in b too" in done.stdout
    assert lab.members("b") == ["alice"]
