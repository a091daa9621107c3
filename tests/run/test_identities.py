"""Users' spellings, uids and defaults, which slurmdbd's settings and the name service decide."""

import json

import pytest

from tests.lab.site import Site
from tests.run.planned import findings, rows


@pytest.mark.versions(since="26.05")
def test_a_users_live_spelling_is_kept(tmp_path, lab_with):
    lab = lab_with(dbd_conf="Parameters=PreserveCaseUser")
    site = Site(tmp_path, lab)
    lab.run("useradd", "--badname", "JDoe")
    lab.sacctmgr("add account one cluster=alpha", "add user JDoe account=one cluster=alpha")
    assert "The plan is empty" in site.bare("import", "--out", "new").stdout
    assert "JDoe" in (tmp_path / "new/accounts.yaml").read_text()
    site.accounts("one: {share: 2, users: [jdoe]}\ntwo: {share: 3, users: [jdoe, ASmith], coordinators: [jdoe]}")
    assert "PreserveCaseUser" not in site.apply().stdout
    assert lab.members("two") == ["ASmith", "JDoe"]
    assert lab.try_submit("JDoe", "--test-only -t 1 -A two").returncode == 0
    lab.run("useradd", "--badname", "ASmith")  # late, so the controller has to look the name up again
    site.apply()
    assert lab.members("two") == ["ASmith", "JDoe"]
    assert lab.try_submit("ASmith", "--test-only -t 1").returncode == 0

    many = {name: {"share": 2, "users": ["jdoe", "BLee"]} for name in ("one", "two", "three", "four")}
    site.accounts(many)  # too many for `add`, so they are loaded
    site.apply("--prune")
    assert [lab.members(name) for name in many] == [["BLee", "JDoe"]] * 4
    assert lab.try_submit("JDoe", "--test-only -t 1 -A four").returncode == 0


@pytest.mark.all_versions
def test_where_no_default_is_allowed_only_a_declared_one_is_set(tmp_path, lab_with):
    lab = lab_with(dbd_conf="AllowNoDefAcct=yes")
    site = Site(tmp_path, lab)
    site.settings(clusters=["alpha", "beta"])
    accounts = "one: {share: 2, users: [alice, bob, carol]}\ntwo: {share: 3, users: [bob]}"
    site.accounts(accounts)
    others = "bob: {defaultaccount: one}\ncarol: {alpha: {defaultaccount: one}}"
    site.users(others)
    site.apply()

    def defaults(user):
        is_refused = lab.try_submit(user, "--test-only -t 1").returncode
        return lab.default_account(user), lab.default_account(user, "beta"), "refused" if is_refused else "runs"

    assert defaults("alice") == (None, None, "refused")
    assert (defaults("bob"), defaults("carol")) == (("one", "one", "runs"), ("one", None, "runs"))
    said = site.bare("import", "--out", "new").stdout
    assert ("The plan is empty" in said, "no default account" in said) == (True, False)
    site.accounts(accounts.replace("[bob]", "[bob, alice]"))
    site.apply()
    assert defaults("alice") == (None, None, "refused")
    site.users(others + "\nalice: {defaultaccount: one}")
    site.apply()
    assert defaults("alice") == ("one", "one", "runs")


@pytest.mark.all_versions
def test_users_whose_unix_accounts_come_late_or_go_early(site, lab):
    site.settings(prune=["users"])
    site.accounts("lab: {share: 2, users: [alice, late, never]}")
    site.apply()
    lab.spoiled = True
    lab.run("useradd", "late")
    assert lab.try_submit("late", "--hold -t 1").returncode
    assert rows(site.plan()["changes"], "kind") == {("modify", "late", "controller")}
    assert "finds no uid for user never," in site.apply().stdout
    job = lab.submit("late", "--hold -t 1")
    assert [finding["user"] for finding in findings(site, "user-without-uid")] == ["never"]

    lab.run("userdel", "--force", "late")
    site.accounts("lab: {share: 2, users: [alice]}")
    [waiting] = site.plan()["deferred"]
    assert (waiting["user"], waiting["cause"]) == ("late", f"has job {job}")
    site.apply()
    runs = site.run("history", "--format", "json").stdout
    again = json.loads(site.run("apply", "--yes", "--format", "json").stdout)
    assert (again["result"], rows(again["deferred"])) == ("unchanged", {("remove", "lab/late")})
    assert site.run("history", "--format", "json").stdout == runs


@pytest.mark.all_versions
def test_a_late_unix_account_has_its_default_whoever_added_it_and_finds_the_uid(site, lab):
    site.accounts("lab: {share: 2, users: [ours]}")
    site.apply()
    lab.run("useradd", "ours")
    lab.sacctmgr("modify user where name=ours set newname=ours")
    lab.submit("ours", "--hold -t 1")

    lab.sacctmgr("add user theirs account=lab cluster=alpha")
    lab.run("useradd", "theirs")
    site.accounts("lab: {share: 2, users: [ours, theirs]}")
    site.apply()
    lab.submit("theirs", "--hold -t 1")


def test_no_uid_is_no_finding_where_the_controller_takes_them_from_clients(site):
    site.accounts("lab: {share: 2, users: [unseen]}")
    site.apply()
    assert len(findings(site, "user-without-uid")) == 1
    site.wrap("scontrol", """$REAL "$@" | sed 's/^AuthInfo .*/AuthInfo = use_client_ids/'""")
    assert (findings(site, "user-without-uid"), site.plan()["warnings"]) == ([], [])
