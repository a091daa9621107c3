import json
import re

import pytest

from tests.lab.ordinary_user import AS_USER, USER
from tests.lab.people import People
from tests.lab.site import Site
from tests.lab.slurm import wait_until


def keys(lab, cluster="alpha"):
    """Without the rows that Slurm keeps for jobs that named no key."""
    return [row for row in lab.show(f"wckey cluster={cluster} format=user,wckey") if "*" not in row]


def defaults(lab, cluster="alpha"):
    return [row for row in lab.show(f"user cluster={cluster} format=user,defaultwckey") if not row.endswith("|")]


def key_of_a_job(lab, user, options=""):
    """Of one that ran, or None if Slurm refuses it."""
    done = lab.try_submit(user, options, script="true")
    if done.returncode:
        assert "Invalid wckey" in done.stderr
        return None
    job = done.stdout.strip()
    lab.wait_for_job(job, "COMPLETED")
    return lab.run("sacct", "-nPX", "-j", job, "-o", "wckey").stdout.strip()


def why(site, user):
    return site.run("why", "--user", user, "--cluster", "alpha", code=None).stdout


def listed(items):
    return [(item["action"], item["user"], item["name"]) for item in items if item["kind"] == "wckey"]


@pytest.mark.all_versions
def test_members_get_their_keys_and_jobs_run_under_them(keyed_site, keyed_lab):
    site, lab = keyed_site, keyed_lab
    site.settings(clusters=["alpha", "beta"], prune=["users"])
    site.accounts("lab: {users: [alice, bob], wckeys: [grant7]}\nguests: {users: [carol]}")
    site.users("alice: {wckeys: [own], defaultwckey: grant7}\ncarol: {beta: {wckeys: [far]}}")
    assert (
        "user carol on alpha: no default WCKey, so jobs will be refused, or run without one" in site.plan()["warnings"]
    )
    # Slurm refuses a user who came with `add user`, but not one who came with a load.
    lab.sacctmgr("add account guests", "add user carol account=guests")
    people = People(site, lab)
    site.apply()
    assert "user carol on alpha: no default WCKey, so jobs are refused" in site.plan()["warnings"]
    assert keys(lab) == ["alice|grant7", "alice|own", "bob|grant7"]
    assert defaults(lab, "beta") == ["alice|grant7", "bob|grant7", "carol|far"]
    assert key_of_a_job(lab, "carol") is None
    findings = json.loads(site.run("status", "--format", "json", code=None).stdout)["findings"]
    assert [finding["user"] for finding in findings if finding["code"] == "no-wckey"] == ["carol"]
    assert why(site, "carol").startswith("User carol cannot submit jobs on alpha: carol has no default WCKey")
    assert "WCKey" not in why(site, "bob")

    # A second key leaves the default where it is, and a first one here works although beta had one.
    site.users("alice: {wckeys: [own]}\nbob: {wckeys: [second]}\ncarol: {wckeys: [far]}")
    site.apply()
    assert defaults(lab) == ["alice|grant7", "bob|grant7", "carol|far"]
    assert key_of_a_job(lab, "carol") == "*far"
    job = lab.submit("bob")
    lab.wait_for_job(job, "RUNNING")

    # The default moves before its key goes, and a key waits for its jobs.
    site.accounts("lab: {users: [alice, bob]}\nguests: {users: [carol]}")
    site.apply()
    assert listed(site.plan()["deferred"]) == [("remove", "bob", "grant7")]
    assert keys(lab) == ["alice|own", "bob|grant7", "bob|second", "carol|far"]
    assert defaults(lab) == ["alice|own", "bob|second", "carol|far"]
    assert key_of_a_job(lab, "alice", "--wckey=grant7") is None
    assert key_of_a_job(lab, "alice") == "*own"
    lab.cancel(job)

    # No one loses their last key, except with their last association.
    site.accounts("lab: {users: [alice, bob]}\nguests:")
    site.users("bob: {wckeys: [second]}")
    plan = site.plan(code=3)
    assert [(item["cluster"], item["name"], item["code"]) for item in plan["held"]] == [("alpha", "own", "last-wckey")]
    assert {change["why"] for change in plan["changes"] if change.get("name") == "far"} == {"goes with its user"}
    site.apply(code=3)
    assert keys(lab) == ["alice|own", "bob|second"]
    assert keys(lab, "beta") == ["bob|second"]
    assert "- wckey far of carol on alpha" in site.run("history", "--user", "carol").stdout
    assert people.logged() == []

    # Under enforcement, a key that someone added grants access.
    site.users("alice: {wckeys: [own]}\nbob: {wckeys: [second]}")
    lab.sacctmgr("add user name=bob cluster=alpha wckey=stray", "modify user bob cluster=alpha set defaultwckey=stray")
    assert listed(site.plan()["left"]) == [("remove", "bob", "stray")]
    site.settings(prune=["wckeys"])
    site.apply()
    assert keys(lab) == ["alice|own", "bob|second"]
    assert defaults(lab) == ["alice|own", "bob|second"]


def test_a_member_whom_the_controller_lets_through_is_named_too(keyed_site, keyed_lab):
    site, lab = keyed_site, keyed_lab
    site.accounts({"lab": {"users": ["alice"]}, "one": {"users": [USER.pw_name], "wckeys": ["grant7"]}, "two": {}})
    assert "user alice on alpha: no default WCKey, so jobs run without one" in site.apply().stdout
    assert key_of_a_job(lab, "alice") == "*"
    assert why(site, "alice").startswith("User alice can submit jobs")
    assert "alice has no default WCKey, so jobs run without one" in why(site, "alice")

    # Slurm lists keys only to operators. An ordinary user still sees their default, and their plan adds no key.
    site.wrap("sacctmgr", f'exec {" ".join(AS_USER)} $REAL "$@"')
    assert "WCKey" not in why(site, USER.pw_name)
    plan = site.plan()
    assert plan["changes"] == []
    assert any("the wckeys of the files are not compared" in warning for warning in plan["warnings"])


def test_keys_that_jobs_make_are_no_drift(tmp_path, lab_with):
    lab = lab_with("TrackWCKey=yes", "TrackWCKey=yes")
    site = Site(tmp_path, lab)
    site.settings(prune=["wckeys", "values"])
    site.accounts("lab: {users: [alice], wckeys: [grant7]}\nguests: {users: [bob]}")
    site.apply()
    for user, options in (("alice", ""), ("bob", ""), ("alice", "--wckey=mine"), ("bob", "--wckey='two|\nlines'")):
        lab.submit(user, options)
    wait_until(lambda: {"*", "*grant7", "mine", "lines"} <= set(lab.show("wckey format=wckey")), "jobs have made keys")
    plan = site.plan()
    assert (plan["changes"], plan["left"], plan["warnings"]) == ([], [], [])


def test_a_review_covers_the_keys_of_whoever_joins_or_leaves(site, lab):
    site.settings(prune=["users"])
    site.accounts("lab: {groups: [lab], wckeys: [grant7]}")
    site.groups(lab="alice,bob")
    site.write("snapshot.json", site.run("snapshot").stdout)
    site.run("plan", "--state", "snapshot.json", "--out", "plan.json")
    site.run("apply", "--plan", "plan.json", "--yes")
    site.groups(lab="alice,carol")
    site.run("apply", "--plan", "plan.json", "--yes")
    assert keys(lab) == ["alice|grant7", "carol|grant7"]

    site.accounts("lab: {groups: [lab], wckeys: [grant7, more]}")
    refused = site.run("apply", "--plan", "plan.json", "--yes", code=1)
    assert "wckey more of alice" in refused.stdout + refused.stderr
    site.write("snapshot.json", site.run("snapshot").stdout)
    assert site.plan("--state", "snapshot.json")["changes"] == site.plan()["changes"]
    site.apply()

    # Members of an account that has left the files keep what it gave them.
    site.accounts("other:")
    assert listed(site.plan()["changes"]) == []


def test_show_says_where_each_key_comes_from(files, offline):
    files.settings(clusters=["alpha"])
    files.accounts("lab:\n  users: [alice]\n  wckeys: [old]\n  alpha: {wckeys: [grant7]}")
    files.users("alice: {defaultwckey: own}")
    assert re.search(r"wckeys += grant7 +# accounts.yaml:4", offline("show", "lab").stdout)
    shown = offline("show", "--user", "alice").stdout
    assert re.search(r"defaultwckey = own +# users.yaml:1", shown)
    assert re.search(r"wckeys += grant7 ", shown)
