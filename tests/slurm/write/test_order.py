"""The order of writes, as `plan --format commands` prints it for a snapshot. tests/run shows what Slurm makes of it."""

import shlex

import pytest

from tests.run.planned import release, snapshot


@pytest.fixture
def commands(files, offline):
    """Slurm matches the files as they are. Returns the commands for new ones, without `sacctmgr -i` and the cluster."""

    def planning(accounts, slurm="26.05.5", qos=None):
        snapshot(files, **release(slurm))
        files.accounts(accounts)
        if qos:
            files.qos(qos)
        printed = offline("plan", "--state", "snapshot.json", "--format", "commands").stdout
        lines = [" ".join(shlex.split(line)[2:]) for line in printed.splitlines() if not line.startswith("#")]
        return [line.replace(" cluster=alpha", "").replace(' partition=""', "") for line in lines]

    return planning


def test_whatever_a_command_names_exists_and_removals_come_last_from_the_leaves_up(files, commands):
    files.settings(prune=["users", "accounts", "qos"])
    files.qos("slow:")
    files.accounts("old: {share: 2, qos: [slow]}\nteam: {parent: old, users: [alice]}")
    accounts = "a: {parent: z, qos: [fast], users: [bob], coordinators: [bob]}\nz: {share: 2}"
    assert commands(accounts, qos="fast: {priority: 5}") == [
        "add qos name=fast",
        "modify qos where name=fast set priority=5",
        "add account name=z parent=root fairshare=2 maxwall=4320",
        "add account name=a parent=z fairshare=1",
        "add user name=bob account=a",
        "modify account where name=a set qos=fast",
        "add coordinator account=a name=bob",
        "delete user where name=alice account=team",
        "delete account where name=team",
        "delete account where name=old",
        "delete account where name=old,team",
        "delete qos where name=slow",
    ]


def test_a_parent_and_its_child_swap_from_the_top_of_the_new_tree(files, commands):
    files.accounts("a: {parent: root, maxwall: 60}\nz: {parent: a, maxwall: 60}")
    assert commands("a: {parent: z, maxwall: 60}\nz: {parent: root, maxwall: 60}") == [
        "modify account where name=z set parent=root",
        "modify account where name=a set parent=z",
    ]


def test_a_move_is_a_command_of_its_own(files, commands):
    files.accounts("a: {share: 2}\nb: {share: 2}\nteam: {parent: a, share: 3}")
    assert commands("a: {share: 2}\nb: {share: 2}\nteam: {parent: b, share: 7}") == [
        "modify account where name=team set parent=b",
        "modify account where name=team set fairshare=7",
    ]


def test_where_moves_leave_old_paths_a_child_steps_out_and_back(files, commands):
    tree = "a: {{share: 2}}\nb: {{share: 2}}\nteam: {{parent: {}}}\nchild: {{parent: team}}"
    files.accounts(tree.format("a"))
    assert commands(tree.format("b"), "24.11.5") == [
        "modify account where name=child set parent=a comment=sacctsync detour parent=team",
        "modify account where name=team set parent=b",
        "modify account where name=child set parent=team comment=",
    ]


def test_a_quota_is_raised_before_usage_moves_in_and_lowered_after(files, commands):
    files.accounts("lab: {share: 2, grptresmins: {cpu: 100, node: 100}}\nteam: {share: 2, maxwall: 60}")
    after = "lab: {share: 2, grptresmins: {cpu: 500, node: 50}}\nteam: {share: 2, maxwall: 60, parent: lab}"
    assert commands(after) == [
        "modify account where name=lab set grptresmins=cpu=500",
        "modify account where name=team set parent=lab",
        "modify account where name=lab set grptresmins=node=50",
    ]


def test_a_default_qos_is_cleared_before_it_leaves_the_list(files, commands):
    files.qos("fast:\nslow:")
    files.accounts("lab: {share: 2, qos: [slow], defaultqos: slow}")
    assert commands("lab: {share: 2, qos: [fast], defaultqos: fast}") == [
        "modify account where name=lab set defaultqos=-1",
        "modify account where name=lab set qos=fast defaultqos=fast",
    ]


def test_a_relative_list_is_emptied_before_it_is_replaced(files, commands):
    files.qos("fast:\nslow:")
    files.accounts("lab: {share: 2, qos: [+slow]}")
    assert commands("lab: {share: 2, qos: [+fast]}")[:2] == [
        "modify account where name=lab set qos=",
        "modify account where name=lab set qos=+fast",
    ]


def test_on_22_05_the_lists_below_hold_a_new_default_qos_for_a_moment(files, commands):
    files.qos("fast:")
    team = "\nteam: {parent: lab, qos: [normal], defaultqos: normal}"
    files.accounts("lab: {share: 2, qos: [fast, normal]}" + team)
    assert commands("lab: {share: 2, qos: [fast, normal], defaultqos: fast}" + team, "22.05.8")[:3] == [
        "modify account where name=team set qos=+fast",
        "modify account where name=lab set defaultqos=fast",
        "modify account where name=team set qos=-fast",
    ]


def test_two_qos_never_preempt_each_other_on_the_way(files, commands):
    files.qos("a: {preempt: [normal]}\nz: {preempt: [a, normal]}")
    files.accounts("lab: {share: 2}")
    assert commands("lab: {share: 2}", qos="a: {preempt: [z]}\nz: {preempt: [normal]}") == [
        "modify qos where name=a set preempt=",
        "modify qos where name=z set preempt=normal",
        "modify qos where name=a set preempt=z",
    ]
