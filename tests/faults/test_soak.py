"""Each round takes one lab through every fault. A case starts from the site that the one before it ended with."""

import os
import random
import signal

import pytest

from tests.faults.injection import FAULTS, apply_with_fault, random_point
from tests.lab.random_sites import (
    NO_GUARDS,
    QOS,
    assert_everyone_has_a_default,
    assert_slurm_matches,
    association_ids,
    expected_rows,
    random_site,
)
from tests.lab.site import Site
from tests.lab.slurm import NEWEST, SLURMS

ROUNDS = int(os.environ.get("SACCTSYNC_SOAK_ROUNDS", "0"))
CASES = [(version, seed) for seed in range(ROUNDS) for version in SLURMS] or [(NEWEST, 0)]

# Two writers at once can damage Slurm's own index of the tree, so this case comes last in its round.
SECOND_WRITER = "another administrator"
REFUSALS = {1: "lft and rgt columns are damaged", 3: "from before a move"}

# Someone else's accounts, below one of ours that moves in most cases.
FOREIGN = [
    "add account ext-a cluster=alpha parent=host",
    "add account ext-b cluster=alpha parent=ext-a",
    "add user guest cluster=alpha account=ext-b",
]


class Ours:
    """The lab without the ignored accounts."""

    def __init__(self, lab):
        self.lab = lab

    def show(self, query):
        return [row for row in self.lab.show(query) if "ext-" not in row and "guest" not in row]

    def enforced(self):
        return {key: record for key, record in self.lab.enforced().items() if not key[0].startswith("ext-")}


def foreign_rows(lab):
    columns = "account,user,id,parentname,qos,defaultqos,maxwall,maxjobs,maxtres"
    rows = lab.show(f"assoc woplimits withrawqoslevel cluster=alpha account=ext-a,ext-b format={columns}")
    return [row for row in rows if row.split("|")[1] in {"", "guest"}]


def site_with_host(source):
    accounts = random_site(source)
    return accounts | {"host": {"parent": source.choice(["root", *accounts]), "share": 5, "users": {}}}


def by_hand(accounts):
    """Another administrator's commands: work on their own accounts, and some that the apply has planned too."""
    members = [(user, account) for account, user, partition in expected_rows(accounts) if user and not partition]
    commands = [f"add user {user} cluster=alpha account={account}" for user, account in members[:3]]
    for n in range(6):
        commands.insert(n, f"add user guest{n} cluster=alpha account=ext-a")
        commands.append(f"modify account ext-a where cluster=alpha set fairshare={n + 2}")
    return "\n".join(commands) + "\n"


def assert_nothing_lost(lab, before, accounts):
    now = association_ids(lab)  # fails if `show assoc` does not answer
    kept = {key: before[key] for key in before if key in expected_rows(accounts) or key[0].startswith("ext-")}
    assert {key: now.get(key) for key in kept} == kept
    assert_everyone_has_a_default(lab)


def spares_a_bystander(fault, done):
    """Whether the apply left a removal to a person, and said that Slurm's index is why."""
    words = REFUSALS.get(done.returncode)
    return fault == SECOND_WRITER and words is not None and words in done.stdout + done.stderr


def run_case(site, lab, fault, source):
    """Whether the fault struck. A short apply can end before the chosen point."""
    accounts, point = site_with_host(source), random_point(source)
    before, foreign = association_ids(lab), foreign_rows(lab)
    site.accounts(accounts)
    site.write("by-hand", by_hand(accounts))
    done, struck = apply_with_fault(site, fault, point)
    print(f"{fault} at {point}: struck={struck} exit={done.returncode}\n{done.stderr}")

    assert "Traceback" not in done.stderr
    assert_nothing_lost(lab, before, accounts)
    is_unanswered = fault in {"hang the call", "stop slurmctld"} and "has no controller to ask" in done.stdout
    if done.returncode == 0 and is_unanswered and "deferred" in done.stdout.splitlines()[-1]:
        # With no controller to ask, removals wait, and the result must say so.
        now = association_ids(lab).keys()
        if point.writes:
            assert now >= expected_rows(accounts).keys()
        else:
            assert now >= before.keys()
    elif done.returncode == 0:
        assert_slurm_matches(Ours(lab), accounts)
    elif struck and fault == "kill sacctsync":
        assert done.returncode == -signal.SIGKILL
    elif not spares_a_bystander(fault, done):
        assert done.returncode == 1, done.stdout
        assert done.stderr.strip()

    again = site.run("apply", "--yes", code=None)
    assert_nothing_lost(lab, before, accounts)
    assert foreign_rows(lab) == foreign
    if spares_a_bystander(fault, again):
        print("the next apply refused a removal")
    else:
        assert again.returncode == 0, again.stdout + again.stderr
        assert_slurm_matches(Ours(lab), accounts)
        if fault == SECOND_WRITER:
            assert site.plan()["changes"] == []
    return struck


@pytest.mark.parametrize(("release", "seed"), CASES)
def test_no_fault_loses_anything_and_the_next_apply_converges(labs, tmp_path, release, seed):
    lab, source = labs[release], random.Random(f"faults {release} {seed}")
    lab.reset()
    site = Site(tmp_path, lab)
    site.settings(prune=["users", "accounts", "values"], guards=NO_GUARDS, ignore={"accounts": ["ext-*"]})
    site.qos(QOS)
    site.accounts(site_with_host(source))
    site.run("apply", "--yes")
    lab.sacctmgr(*FOREIGN)
    lab.spoiled = True  # by its last case, or by a daemon that stays down
    faults = sorted(source.sample(list(FAULTS), len(FAULTS)), key=lambda fault: fault == SECOND_WRITER)
    for fault in faults:
        assert any(run_case(site, lab, fault, source) for _ in range(5)), "the fault never struck"
        with (tmp_path / "passed").open("a") as passed:
            print(release, fault, file=passed)


@pytest.mark.parametrize(("release", "seed"), CASES)
def test_a_run_killed_while_it_closes_or_reopens_converges(labs, tmp_path, release, seed):
    lab, source = labs[release], random.Random(f"closing {release} {seed}")
    lab.reset()
    site, names = Site(tmp_path, lab), [f"a{n}" for n in range(6)]
    # Where a mark can keep them, the limits are set by hand, so that only the mark knows them.
    declared = {} if lab.client >= (23, 2) else {"grpjobs": 7}

    def write(closed):
        def entry(account, user):
            return declared | {"closed": (account, user) in closed}

        site.accounts({name: entry(name, "") | {"users": {"bob": entry(name, "bob")}} for name in names})

    write(set())
    site.apply()
    if not declared:
        lab.sacctmgr(*(f"modify {kind} where account={','.join(names)} set grpjobs=7" for kind in ("account", "user")))
    columns = f"assoc woplimits cluster=alpha account={','.join(names)} format=account,user,id,grpjobs,grpsubmitjobs"
    before = [row.split("|") for row in lab.show(columns)]
    assert {tuple(row[3:]) for row in before} == {("7", "")}
    for size in (6, 9, 3, 0):
        closed = set(source.sample([(row[0], row[1]) for row in before], size))
        write(closed)
        point = random_point(source)._replace(writes=0, read="")
        assert apply_with_fault(site, "kill sacctsync", point)[1], "the fault never struck"
        site.apply()
        wanted = [[*row[:3], "0", "0"] if (row[0], row[1]) in closed else row for row in before]
        assert [row.split("|") for row in lab.show(columns)] == wanted
