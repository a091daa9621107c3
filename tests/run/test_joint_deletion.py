"""Members of several accounts leave in one command, and nobody else leaves with them."""

from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.model.state import Key
from sacctsync.slurm.write.joint_deletion import joint_deletions
from sacctsync.syntax.commands import as_input
from tests.lab.random_sites import association_ids
from tests.lab.site import BEFORE_WRITE


def labs_with(**members):
    return {name: {"share": 2, "users": ["pi", *users.split()]} for name, users in members.items()}


def lists(command):
    return {key: value.replace('"', "").split(",") for key, _, value in (word.partition("=") for word in command[3:])}


@pytest.mark.all_versions
def test_leavers_of_many_accounts_share_a_command(site, lab):
    site.accounts(labs_with(a="u1 u11", b="u2", c="u3"))
    site.apply()
    before = association_ids(lab)
    site.accounts(labs_with(a="u11", b="", c=""))
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="delete user", hook="cat input >>deletions"))
    site.apply("--prune")
    assert len((site.folder / "deletions").read_text().splitlines()) == 1
    assert association_ids(lab) == {key: id_ for key, id_ in before.items() if key[1] not in {"u1", "u2", "u3"}}


@pytest.mark.all_versions
def test_a_leaver_who_joined_another_account_meanwhile_stays_there(site, lab):
    site.accounts(labs_with(home="alice bob", a="", b=""))
    site.apply()
    site.accounts(labs_with(home="alice bob", a="alice", b="bob"))
    site.apply()
    site.accounts(labs_with(home="alice bob", a="", b=""))
    hook = "$REAL -i add user alice account=b cluster=alpha >/dev/null"
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="delete user", hook=hook))
    site.run("apply", "--yes", "--prune")
    assert (lab.members("a"), lab.members("b")) == (["pi"], ["alice", "pi"])
    site.unwrap("sacctmgr")
    site.apply("--prune")


keys = st.builds(
    Key, st.sampled_from("xy"), st.sampled_from("abcd"), st.sampled_from("stuv"), st.sampled_from(["", "p"])
)


@given(st.dictionaries(keys, st.booleans(), max_size=40), st.sets(keys, max_size=3))
def test_names_alone_and_ids_alone_select_just_the_leavers(leaves, already_gone):
    ids = {key: str(number) for number, key in enumerate(leaves)}
    going = {key for key in leaves if leaves[key]}
    rows = [((k.cluster, k.account, (k.partition,)), k.user) for k in going | (already_gone - leaves.keys())]
    by_name, by_id = [], []
    for words in map(lists, joint_deletions(rows, ids)):
        selected = map(Key._make, product(words["cluster"], words["account"], words["name"], words["partition"]))
        by_name += [key for key in selected if key in ids]
        by_id += [key for key in ids if ids[key] in words["ids"]]
    assert set(by_name) == going
    assert sorted(by_id) == sorted(going)


def test_lines_stay_short():
    ids = {Key("alpha", f"{'a' * 150}{n % 50}", f"user{n}"): str(n) for n in range(3000)}
    commands = list(joint_deletions([((key.cluster, key.account, ("",)), key.user) for key in ids], ids))
    assert max(len(as_input(command)) for command in commands) < 4096
    assert sorted(number for command in commands for number in lists(command)["ids"]) == sorted(ids.values())


def test_those_who_cannot_share_a_command_do_not_split_the_others():
    """Each leaver stays in the next account."""
    going = [Key("x", f"a{n}", f"u{n}") for n in range(10)]
    kept = [Key("x", f"a{n + 1}", f"u{n}") for n in range(10)]
    ids = {key: str(number) for number, key in enumerate(going + kept)}
    assert len(list(joint_deletions([((k.cluster, k.account, ("",)), k.user) for k in going], ids))) == 2
