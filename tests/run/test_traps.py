"""The obvious sacctmgr commands that destroy data or hang, and how each is avoided."""

import json
import subprocess

import pytest

from sacctsync.syntax.commands import as_input, for_names, member_rows, select
from tests.lab.random_sites import association_ids
from tests.lab.site import BEFORE_WRITE, COMMAND
from tests.lab.slurm import wait_until


@pytest.mark.all_versions
def test_a_tree_is_deleted_from_the_leaves(site, lab):
    site.accounts("keep: {share: 2}\ntop: {share: 2}\nmid: {parent: top}\nleaf: {parent: mid, users: [alice]}")
    site.apply()
    site.accounts("keep: {share: 2}\nleaf: {share: 3, users: [alice]}")
    site.apply("--prune")
    assert lab.accounts() == {"keep": "root", "leaf": "root"}
    assert lab.members("leaf") == ["alice"]
    assert lab.show("account format=account") == ["keep", "leaf", "root"]


@pytest.mark.all_versions
def test_an_account_that_gained_a_child_meanwhile_is_not_deleted(site, lab):
    site.accounts("keep: {share: 2}\nold: {share: 2, users: [alice]}")
    site.apply()
    site.accounts("keep: {share: 2}")
    hook = "$REAL -i add account late parent=old cluster=alpha >/dev/null"
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="delete user", hook=hook))
    done = site.run("apply", "--yes", "--prune", code=1)
    assert "not made: remove account old on alpha" in done.stderr
    assert lab.accounts() == {"keep": "root", "old": "root", "late": "old"}
    site.unwrap("sacctmgr")
    site.apply("--prune")


@pytest.mark.parametrize("names", [(), ("",), ("a", ""), (" ",), ("a,b",), ('a"',), ("a\nb",), ("-a",), ("a=b",)])
def test_no_command_is_built_from_an_empty_or_unsafe_name(names):
    with pytest.raises(ValueError, match="refusing"):
        select("name", *names)


def test_an_empty_list_gives_no_command_and_a_long_one_short_lines():
    assert list(for_names(("delete", "user", "where"), [], "cluster=alpha")) == []
    with pytest.raises(ValueError, match="refusing"):
        member_rows("alpha", [], "lab")
    names = [f"user{n}" for n in range(3000)]
    commands = list(for_names(("delete", "user", "where"), names, "cluster=alpha"))
    assert max(len(as_input(command)) for command in commands) < 4096
    assert [name for command in commands for name in command[3].removeprefix("name=").split(",")] == names


@pytest.mark.all_versions
def test_a_parent_moves_under_its_former_descendant(site, lab):
    site.accounts("a: {share: 2, users: [alice]}\nb: {parent: a}\nc: {parent: b, users: [bob]}\nd: {parent: c}")
    site.apply()
    ids = association_ids(lab)
    site.accounts(
        "c: {share: 2, users: [bob]}\nn: {parent: c}\nb: {parent: n}\na: {parent: b, users: [alice]}\nd: {parent: a}"
    )
    site.apply()
    assert lab.accounts() == {"c": "root", "n": "c", "b": "n", "a": "b", "d": "a"}
    assert ids.items() <= association_ids(lab).items()


@pytest.mark.all_versions
def test_one_limit_of_a_nested_account_changes(site, lab):
    site.accounts("top: {share: 2}\nlab: {parent: top, share: 3}")
    site.apply()
    site.accounts("top: {share: 2}\nlab: {parent: top, share: 7}")
    assert "parent=" not in site.run("plan", "--format", "commands").stdout
    site.apply()
    assert lab.show("assoc account=lab format=parentname,share") == ["top|7"]


@pytest.mark.all_versions
def test_the_default_moves_before_its_association_goes_and_only_on_that_cluster(site, lab):
    both = "--cluster", "alpha", "--cluster", "beta"
    site.accounts("a: {share: 9, users: [alice]}\nb: {share: 5, users: [alice]}\nc: {share: 2, users: [alice]}")
    site.apply(*both)
    assert (lab.default_account("alice"), lab.default_account("alice", "beta")) == ("a", "a")
    beta = association_ids(lab, "beta")
    site.accounts("a: {share: 9}\nb: {share: 5, users: [alice]}\nc: {share: 2, users: [alice]}")
    site.apply("--prune")
    assert (lab.default_account("alice"), lab.default_account("alice", "beta")) == ("b", "a")
    assert association_ids(lab, "beta") == beta

    site.accounts("a: {share: 9}\nb: {share: 5}\nc: {share: 2}")
    site.apply("--prune")
    assert lab.show("assoc user=alice format=cluster,account") == ["beta|a", "beta|b", "beta|c"]
    assert lab.default_account("alice", "beta") == "a"


@pytest.mark.all_versions
def test_an_admin_who_changes_accounts_keeps_their_roles(site, lab):
    site.accounts("a: {share: 2, users: [alice]}\nb: {share: 2}\nc: {share: 2}")
    site.apply()
    lab.sacctmgr("modify user alice set adminlevel=operator", "add coordinator account=c names=alice")
    site.accounts("a: {share: 2}\nb: {share: 2, users: [alice]}\nc: {share: 2}")
    site.apply("--prune")
    assert lab.show("user alice withcoord format=defaultaccount,adminlevel,coordinators") == ["b|Operator|c"]


def test_no_one_loses_the_old_account_while_the_new_one_is_missing(site, lab):
    site.accounts("a: {share: 2, users: [alice, bob]}\nb: {share: 2}")
    site.apply()
    site.accounts("a: {share: 2}\nb: {share: 2, users: [alice]}")
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern=r"add user\|^User - ", hook="exit 0"))
    done = site.run("apply", "--yes", "--prune", code=1)
    assert "not made: add user alice in b on alpha" in done.stderr
    assert lab.members("a") == ["alice"]
    site.unwrap("sacctmgr")
    site.apply("--prune")


@pytest.mark.all_versions
def test_a_change_keeps_the_association_and_its_usage(site, lab):
    site.accounts("lab: {users: [alice]}")
    site.apply()
    lab.wait_for_job(lab.submit("alice", "-n 4 -t 1", "sleep 1"), "COMPLETED")
    usage = wait_until(lambda: float(lab.enforced()["lab", "alice", ""]["UsageRaw/Norm/Efctv"].split("/")[0]), "usage")
    ids = association_ids(lab)
    site.accounts("lab: {share: 50, maxwall: 60, users: {alice: {maxjobs: 3}}}")
    site.apply()
    assert association_ids(lab) == ids
    assert float(lab.enforced()["lab", "alice", ""]["UsageRaw/Norm/Efctv"].split("/")[0]) >= usage * 0.99


@pytest.mark.all_versions
def test_partition_rows_go_one_by_one(site, lab):
    def rows():
        return lab.show("assoc user=alice format=account,partition")

    def apply(partitions, more="", code=0):
        users = f"users: {{alice: {{partitions: {partitions}}}}}" if partitions else ""
        site.accounts(f"a: {{share: 9, {users}}}\nb: {{share: 2, {more}}}")
        site.apply("--prune", code=code)

    apply("['*', debug]")
    kept = association_ids(lab)["a", "alice", "debug"]
    is_held = (23, 11) <= lab.slurmdbd < (24, 5, 4)  # these cannot delete the plain row without the other
    apply("[debug]", code=3 if is_held else 0)
    assert (rows(), lab.default_account("alice")) == (["a|", "a|debug"] if is_held else ["a|debug"], "a")
    assert association_ids(lab)["a", "alice", "debug"] == kept
    apply("['*']")
    assert (rows(), lab.default_account("alice")) == (["a|"], "a")
    apply("[debug, main, spare]", "users: [alice]")
    assert (rows(), lab.default_account("alice")) == (["a|debug", "a|main", "a|spare", "b|"], "a")
    apply(None, "users: [alice]")
    assert (rows(), lab.default_account("alice")) == (["b|"], "b")
    assert "Invalid account" in lab.try_submit("alice", "-A a").stderr


def test_runs_that_start_together_write_one_after_the_other(site, lab):
    site.accounts({f"lab{n}": {"share": 2, "users": ["alice"]} for n in range(10)})
    site.wrap(
        "sacctmgr",
        """
        [ "$1" = -i ] || exec $REAL "$@"
        mkdir writing || touch overlapped
        sleep 0.5; $REAL "$@"; rmdir writing
    """,
    )
    command = [*COMMAND, "apply", "--yes"]
    runs = [
        subprocess.Popen(command, cwd=site.folder, env=site.env, stdout=subprocess.PIPE, text=True) for _ in range(4)
    ]
    printed = [run.communicate(timeout=120)[0] for run in runs]
    assert [run.returncode for run in runs] == [0] * 4
    assert sum("Applied" in text for text in printed) == 1
    assert not (site.folder / "overlapped").exists()
    assert len(lab.accounts()) == 10
    assert site.plan()["changes"] == []


def test_a_deletion_that_the_plan_does_not_name_fails_the_run(site, lab):
    keep = "keep: {share: 2, users: [alice, bob]}\n"
    site.accounts(keep + "old: {share: 2, users: [carol]}")
    site.apply()
    site.accounts(keep)
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="delete user", hook="$REAL -i delete user bob >/dev/null"))
    done = site.run("apply", "--yes", "--prune", "--format", "json", code=1)
    assert "gone: user bob in keep on alpha" in done.stderr
    assert [(item["account"], item["user"]) for item in json.loads(done.stdout)["lost"]] == [
        ("keep", "bob"),
        (None, "bob"),
    ]
    site.unwrap("sacctmgr")
    site.apply("--prune")
    assert lab.members("keep") == ["alice", "bob"]


def test_a_cleared_usage_factor_charges_once(site, lab):
    site.qos("dear: {usagefactor: 2}")
    site.accounts("lab: {share: 2, users: [alice], qos: [dear]}")
    site.apply()
    site.qos("dear: {}")
    site.settings(prune=["values"])
    site.apply()
    assert lab.show("qos dear format=usagefactor") == ["1.000000"]
    lab.wait_for_job(lab.submit("alice", "-t 1", "sleep 2"), "COMPLETED")
    query = ("sshare", "-nP", "-A", "lab", "-o", "rawusage")
    assert wait_until(lambda: int(lab.run(*query).stdout.split()[0]), "the job is charged") < 1000
