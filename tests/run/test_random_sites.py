import json
import os
import random

import pytest

from tests.lab.database import assert_only_the_plan_was_made, read_database, row_of
from tests.lab.random_sites import NO_GUARDS, QOS, assert_slurm_matches, colliding_site

SEEDS = range(int(os.environ.get("SACCTSYNC_SEEDS", "2")))
ALLOW = ("--allow-removals", 10**6)
# Of another cluster, which the files do not manage.
BYSTANDERS = [
    ["add account far cluster=beta", "add user far.away account=far cluster=beta"],
    ["add account far cluster=beta", "add user firstxlast account=far cluster=beta"],
    ["add account far cluster=beta", "add user u1 account=far cluster=beta partition=debug"],
]


def settle(site, before):
    """Applies until nothing is left to do, and judges each run. Returns the database and the last plan."""
    plan = site.plan(*ALLOW, code=None)
    for _ in range(4):  # a removal can wait a run for another
        done = site.run("apply", "--yes", "--format", "json", *ALLOW, code=None)
        assert done.returncode in {0, 3}, done.stderr
        after = read_database(site.lab)
        assert_only_the_plan_was_made(before, json.loads(done.stdout), after)
        waited = {row_of(item) for item in (*plan["deferred"], *plan["held"])}
        before, plan = after, site.plan(*ALLOW, code=None)
        assert done.returncode == 3 or not plan["held"]
        if not plan["changes"]:
            return after, plan
        assert {row_of(change) for change in plan["changes"] if change["action"] != "modify"} <= waited
        assert waited, plan["changes"]
    pytest.fail(f"it does not settle: {plan['changes']}")


def assert_holds_have_a_reason(lab, plan):
    waiting = [*plan["held"], *plan["deferred"]]
    assert not waiting or lab.slurmdbd >= (23, 11)
    for item in waiting:
        assert item["code"] in {"namesake", "bystander", "held-contents", "stray-role"}, item
        if item["code"] != "held-contents" and lab.slurmdbd >= (24, 5, 4):  # only a _ is misread there
            assert "_" in f"{item['account']} {item['user']} {item['cause']}", item


def assert_roles_match(database, accounts, users, plan):
    levels = {user: level for user, level in database.levels.items() if level != "none" and user != "root"}
    assert levels == {user: own["adminlevel"] for user, own in users.items()}
    declared = {(user, name) for name, account in accounts.items() for user in account.get("coordinators", ())}
    held = {item["account"] for item in plan["held"] if item["code"] == "stray-role"}
    given = {(user, name) for user, name in declared if name not in held}
    assert given <= database.roles
    given |= {(user, name) for user, name in database.roles if name not in accounts or (user, name) in declared}
    for user, name in database.roles:
        warned = any(warning.startswith(f"{user}'s role") and name in warning for warning in plan["warnings"])
        assert warned or any((user, above) in given for above in database.line(name)), (user, name)


@pytest.mark.all_versions
@pytest.mark.parametrize("seed", SEEDS)
def test_any_site_becomes_any_other_and_nothing_else_changes(site, lab, people, seed):
    source = random.Random(f"{lab.version} {seed}")
    lab.sacctmgr(*source.choice(BYSTANDERS))
    people.start = people.next_second()
    site.settings(prune=["users", "accounts", "values", "admins"], guards=NO_GUARDS, clusters=["alpha"])
    site.qos(QOS)
    accounts, database = {}, read_database(lab)
    for _ in range(4):
        accounts, users = colliding_site(source, accounts)
        site.accounts(accounts)
        site.users(users)
        database, plan = settle(site, database)
        assert_holds_have_a_reason(lab, plan)
        waiting = {row_of(item)[1:] for item in (*plan["held"], *plan["deferred"]) if item["cluster"]}
        assert_slurm_matches(lab, accounts, waiting)
        assert_roles_match(database, accounts, users, plan)
    assert people.logged() == []  # every step that the writer took is known as ours
