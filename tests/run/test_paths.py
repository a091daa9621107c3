"""Slurm finds what to delete by comparing paths loosely. Nothing may go that the plan did not name."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.model.release import Release
from sacctsync.model.state import Key, State
from sacctsync.quirks.prediction import DeleteAccountRecord, DeleteAssociation, side_effects
from tests.lab.random_sites import association_ids


def deletes_by_prefix(lab):
    return (23, 11) <= lab.slurmdbd < (24, 5, 4)


def move(lab, account, *parents):
    lab.sacctmgr(*(f"modify account where name={account} cluster=alpha set parent={parent}" for parent in parents))


@pytest.mark.all_versions
def test_deleting_the_former_ancestor_of_a_moved_tree_spares_it(site, lab):
    tree = "child: {parent: moved, users: [alice]}\ngrandchild: {parent: child, users: [bob]}\nnew: {share: 2}\n"
    site.accounts(tree + "old: {share: 2}\nmoved: {parent: old}")
    site.apply()
    ids = association_ids(lab)
    site.accounts(tree + "moved: {parent: new}")
    site.apply("--prune")
    assert association_ids(lab) == {key: number for key, number in ids.items() if key[0] != "old"}


@pytest.mark.versions(since="23.11", before="25.05.1")
def test_an_account_under_which_slurm_still_files_others_is_held(site, lab):
    lab.spoiled = True
    tree = "child: {parent: moved, users: [alice]}\nnew: {share: 2}\n"
    site.accounts(tree + "old: {share: 2}\nmoved: {parent: old}")
    site.apply()
    lab.sacctmgr("modify account where name=moved cluster=alpha set parent=new")
    site.accounts(tree + "moved: {parent: new}")
    said = site.apply("--prune", code=3).stdout
    assert "Slurm would delete user alice in child too" in said
    assert "undo that move by hand" in said
    assert lab.members("child") == ["alice"]
    move(lab, "moved", "old")
    site.apply("--prune")
    assert (lab.members("child"), "old" in lab.accounts()) == (["alice"], False)


@pytest.mark.all_versions
def test_deleting_an_account_spares_the_partition_of_the_same_name(site, lab):
    keep = "lab: {share: 2, users: {alice: {partitions: [debug]}}}\n"
    site.accounts(keep + "debug: {share: 2}")
    site.apply()
    site.accounts(keep)
    site.apply("--prune")
    assert (lab.accounts(), lab.members("lab")) == ({"lab": "root"}, ["alice"])


@pytest.mark.versions(since="23.11")
def test_an_underscore_in_a_deleted_account_is_no_wildcard(site, lab):
    lab.spoiled = True
    keep = "lab11: {share: 2, users: [alice]}\n"
    site.accounts(keep + "lab_1: {share: 2}")
    site.apply()
    site.accounts(keep)
    assert "Slurm would delete account lab11 too" in site.apply("--prune", code=3).stdout
    site.accounts(keep + "lab_1: {parent: lab11}")
    site.apply()
    site.accounts(keep)
    site.apply("--prune")
    assert (lab.accounts(), lab.members("lab11")) == ({"lab11": "root"}, ["alice"])


@pytest.mark.all_versions
def test_deleting_an_account_spares_the_path_that_its_name_spells(site, lab):
    keep = "bio: {share: 2}\nlab: {parent: bio, users: [alice]}\nold: {share: 2}\n"
    site.accounts(keep + "bio_lab: {parent: old}")
    site.apply()
    site.accounts(keep)
    site.apply("--prune")
    assert (lab.accounts(), lab.members("lab")) == ({"bio": "root", "lab": "bio", "old": "root"}, ["alice"])


@pytest.mark.versions(since="23.11")
def test_a_leaver_whose_name_matches_others_is_blocked_until_renamed(site, lab):
    lab.spoiled = True
    lab.sacctmgr("add account far cluster=beta", "add user j.doe account=far cluster=beta")
    site.settings(clusters=["alpha"])
    keep = "0-admin: {share: 2}\nlab: {share: 2, users: {bob: {partitions: [debug]}}}\n"
    site.accounts(keep + "old: {share: 2, users: [pi, j_doe, bob_debug, admin, no_twin]}")
    site.apply()
    ids = association_ids(lab)
    site.accounts(keep + "old: {share: 2, users: [pi]}")
    assert "Slurm would delete user j.doe in far on beta too" in site.apply("--prune", code=3).stdout
    assert lab.show("assoc account=old format=user,grpsubmitjobs") == ["admin|0", "bob_debug|0", "j_doe|0", "pi|", "|"]
    renamed = {"j_doe": "j-doe-left", "bob_debug": "bob-debug-left", "admin": "admin-left"}
    lab.sacctmgr(*(f"modify user where name={old} set newname={new}" for old, new in renamed.items()))
    site.apply("--prune")
    assert association_ids(lab) == {key: number for key, number in ids.items() if key[1] not in {*renamed, "no_twin"}}
    assert lab.members("far", "beta") == ["j.doe"]


@pytest.mark.all_versions
def test_a_user_whose_name_matches_another_may_leave_one_account_of_two(site, lab):
    lab.spoiled = True
    site.accounts("a: {share: 2, users: [j_doe, j.doe]}\nb: {share: 2, users: [j_doe]}")
    site.apply()
    site.accounts("a: {share: 2, users: [j.doe]}\nb: {share: 2, users: [j_doe]}")
    if deletes_by_prefix(lab):
        said = site.apply("--prune", code=3).stdout
        assert "upgrade slurmdbd to 24.05.4" in said
        assert "rename" not in said  # that would take account b from them
        assert lab.show("assoc account=a format=user,grpsubmitjobs") == ["j.doe|", "j_doe|0", "|"]
    else:
        site.apply("--prune")
        assert lab.members("a") == ["j.doe"]
    assert lab.members("b") == ["j_doe"]


@pytest.mark.versions(since="23.11")
def test_the_advice_of_each_hold_releases_it(site, lab):
    lab.spoiled = True
    keep = "top: {share: 2}\nlab11: {share: 2, users: [carol]}\n"
    site.accounts(keep + "a: {share: 2, users: [j_doe, j.doe]}\nlab_1: {share: 2, users: [carol]}")
    site.apply()
    ids = association_ids(lab)
    keep += "a: {share: 2, users: [j.doe]}\n"
    site.accounts(keep + "lab_1: {share: 2}")
    said = site.apply("--prune", code=3).stdout
    assert "rename user j_doe in Slurm first" in said
    assert ("move account lab_1 under another parent first" in said) == deletes_by_prefix(lab)
    lab.sacctmgr("modify user where name=j_doe set newname=j-left")
    site.accounts(keep + "lab_1: {share: 2, parent: top}")
    if deletes_by_prefix(lab):  # a rename leaves the old path there
        assert "move account a away and back" in site.apply("--prune", code=3).stdout
        move(lab, "a", "top", "root")
    site.apply("--prune")
    gone = {("a", "j_doe", ""), ("lab_1", "carol", "")}
    assert association_ids(lab) == {key: number for key, number in ids.items() if key not in gone}


@pytest.mark.versions(since="23.11")
def test_a_change_to_partitions_is_judged_before_the_moves_and_a_leaver_after_it(site, lab):
    def accounts(parent, row, leavers):
        site.accounts(
            {
                "home": {"share": 9, "users": ["carol", *leavers]},
                "lab_1": {"share": 2, "users": {"carol": row}},
                "lab11": {"share": 2, "parent": parent, "users": ["carol"]},
                "other": {"share": 2, "users": {"bob": row}},
            }
        )

    accounts("root", None, ["bob_debug"])
    site.apply()
    ids = association_ids(lab)
    accounts("home", {"partitions": ["debug"]}, [])
    assert [item["user"] for item in site.plan("--prune", code=3)["held"]] == ["bob_debug"]
    site.run("apply", "--yes", "--prune", code=3)
    assert (("lab_1", "carol", "") in association_ids(lab)) == deletes_by_prefix(lab)  # it waits for the move
    site.apply("--prune", code=3)
    after, changed = association_ids(lab), [("lab_1", "carol"), ("other", "bob")]
    assert after.keys() ^ ids.keys() == {(*member, partition) for member in changed for partition in ("", "debug")}
    assert after["lab11", "carol", ""] == ids["lab11", "carol", ""]


def test_of_two_leavers_the_one_whose_name_matches_the_other_waits_a_run(site, lab):
    site.accounts("lab: {share: 2, users: [pi, j_doe, j.doe]}")
    site.apply()
    site.accounts("lab: {share: 2, users: [pi]}")
    assert "waits for user j.doe in lab" in site.run("apply", "--yes", "--prune").stdout
    assert lab.show("assoc account=lab format=user,grpsubmitjobs") == ["j_doe|0", "pi|", "|"]
    site.apply("--prune")
    assert lab.members("lab") == ["pi"]


@pytest.mark.all_versions
def test_a_leaver_whose_name_sacctmgr_cuts_spares_the_user_of_the_shorter_name(site, lab):
    lab.spoiled = True
    site.accounts("lab: {share: 2, users: [pi, j.doe, j_doe+x, bob$, pi+x]}")
    site.apply()
    lab.sacctmgr("add account old cluster=alpha", "add user j_doe,bob account=old cluster=alpha", "delete account old")
    site.accounts("lab: {share: 2, users: [pi, j.doe]}")
    assert "Slurm would delete user bob too" in site.apply("--prune", code=3).stdout
    assert lab.members("lab") == ["bob$", "j.doe", "j_doe+x", "pi"]
    lab.sacctmgr("modify user where name=bob$ set newname=b-left", "modify user where name=j_doe+x set newname=j-left")
    site.apply("--prune")
    assert lab.members("lab") == ["j.doe", "pi"]
    assert {"bob", "j_doe"} <= set(lab.show("user format=user"))


@pytest.mark.versions(before="23.11")
def test_a_slurm_without_paths_has_no_namesakes(site, lab):
    site.accounts("lab: {share: 2, users: [j_doe, j.doe]}")
    site.apply()
    site.accounts("lab: {share: 2, users: [j.doe]}")
    site.apply("--prune")
    assert lab.members("lab") == ["j.doe"]


names = st.text("ab_", min_size=1, max_size=3)


@given(st.lists(names, min_size=1, max_size=3, unique=True), st.sets(st.tuples(names, st.just("") | names)), names)
def test_names_are_matched_as_sql_would(chain, members, name):
    accounts = {Key("alpha", account): {"parent": ["root", *chain][n]} for n, account in enumerate(chain)}
    rows = {Key("alpha", chain[-1], *member): f"0-{'/'.join(filter(None, member))}/" for member in members}
    leaver, top, like = Key("beta", "root", name), f"/{'/'.join(chain)}/", name.replace("_", ".")
    paths = {key: f"/{'/'.join(chain[: n + 1])}/" for n, key in enumerate(accounts)}
    paths |= {key: top + tail for key, tail in rows.items()}
    state = State(accounts | {key: {} for key in [*rows, leaver]}, users={name: {}})
    own = [DeleteAssociation(key) for key in state.associations if key.user == name]
    effects = side_effects(state, Release((26, 5, 5), (26, 5, 5)), [DeleteAccountRecord(name), *own])
    in_reach = {key for key, path in paths.items() if re.search(f"/{like}/", path)}
    assert effects[DeleteAccountRecord(name)].associations == in_reach
    namesakes = {key for key, path in paths.items() if key.user != name and re.search(f"/0-{like}/", path)}
    assert {key for request in own for key in effects[request].associations} == namesakes
