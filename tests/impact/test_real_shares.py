"""Predicted normalized shares, judged by sshare under both of Slurm's algorithms."""

import pytest

from tests.lab.site import Site
from tests.lab.slurm import wait_until

FIRST = """
physics: {share: 120, users: {alice: {share: 7}, bob: {share: parent}}}
quantum: {parent: physics, share: 30, users: [alice]}
optics: {parent: physics, share: 10}
lasers: {parent: optics, share: 3}
umbrella: {share: parent, users: [carol]}
inner: {parent: umbrella, share: parent}
rain: {parent: inner, share: 20}
idle: {share: 0}
sleeper: {parent: idle, share: 5}
students: {users: [bob]}
gone: {share: 15}
"""
SECOND = """
physics: {share: 60, users: {alice: {share: 7}, bob: {share: parent}, carol: {}}}
quantum: {parent: physics, share: 0, users: [alice]}
optics: {parent: physics, share: parent}
lasers: {parent: optics, share: 3}
umbrella: {share: 9, users: [carol]}
inner: {parent: umbrella, share: parent}
rain: {parent: inner, share: 20}
idle: {share: 0}
sleeper: {parent: rain, share: 5}
students: {users: [bob]}
fresh: {share: 33}
"""
THIRD = SECOND.replace("share: 33", "share: 4").replace("share: 9,", "share: 90,")


def sshare(lab):
    rows = (row.split("|") for row in lab.run("sshare", "-nPa", "-o", "account,user,normshares").stdout.splitlines())
    return {account.strip(): float(share or 0) for account, user, share in rows if not user and account != "root"}


def check_predictions(site, lab, algorithm):
    site.settings(prune=["users", "accounts"])
    for accounts in (FIRST, SECOND, THIRD):
        site.accounts(accounts)
        before = sshare(lab)
        shifts = {item["account"]: item["share"] for item in site.plan()["impact"]}
        assert len(shifts) > 3
        old, new = (
            {account: share[end][algorithm] for account, share in shifts.items() if share[end]}
            for end in ("from", "to")
        )
        assert old == pytest.approx({account: before[account] for account in shifts.keys() & before}, abs=1e-6)
        # An account that the plan does not list keeps its share.
        expected = {account: share for account, share in before.items() if account not in shifts} | new
        site.apply()
        wait_until(lambda expected=expected: sshare(lab).keys() == expected.keys(), "sshare has the accounts")
        assert sshare(lab) == pytest.approx(expected, abs=1e-6)


def test_under_fair_tree(site, lab):
    check_predictions(site, lab, "fair_tree")


def test_under_the_classic_algorithm(tmp_path, lab_with):
    lab = lab_with("PriorityFlags=NO_FAIR_TREE")
    check_predictions(Site(tmp_path, lab), lab, "classic")
