"""Until a rename is made, the person works under the old name."""

import pytest

from tests.ownership.asking import is_accepted, own, starts, waiting

PERSONAL = {"p_{user}": {"for_each": {"user_in": "staff"}, "share": 2}}


@pytest.fixture
def personal(site):
    site.settings(prune=["users", "accounts"])
    site.accounts(PERSONAL)
    site.groups(staff="alice,bob")
    site.apply()


@pytest.mark.usefixtures("personal")
def test_a_personal_account_stays_open_until_the_new_name_has_a_uid(site, lab):
    site.groups(staff="alice,robert")
    site.users("robert: {renamed_from: bob}")
    site.apply()
    assert ("bob", "no-uid") in waiting(site.plan()["deferred"])
    assert is_accepted(lab, "bob")
    job = lab.submit("bob")
    assert starts(lab, job)
    lab.cancel(job)

    lab.run("useradd", "robert")
    printed = site.run("apply", "--yes").stdout
    assert lab.show("user format=user") == ["alice", "robert", "root"]
    assert is_accepted(lab, "robert"), printed  # the run that renames leaves them an open account
    site.apply()
    assert own(lab, "p_bob", "grpjobs,grpsubmit") == "0|0"
    assert is_accepted(lab, "robert", "-A p_robert")


@pytest.mark.usefixtures("personal")
def test_a_personal_account_stays_open_while_the_rename_is_held(site, lab):
    lab.sacctmgr("add user carol account=root cluster=alpha")
    site.groups(staff="alice,carol")
    site.users("carol: {renamed_from: bob}")
    site.apply(code=3)
    assert ("bob", "rename") in waiting(site.plan(code=3)["held"])
    assert own(lab, "p_bob", "grpjobs,grpsubmit") == "|"
    assert is_accepted(lab, "bob")


def test_a_deferred_rename_changes_nothing_and_is_not_called_a_removal(site):
    site.accounts("lab: {share: 2, users: [bob]}")
    site.apply()
    site.users("robert: {renamed_from: bob}")
    plan = site.plan()
    assert (plan["changes"], waiting(plan["deferred"])) == ([], {("bob", "no-uid")})
    for form in ("text", "markdown"):
        printed = site.in_process("plan", "--format", form)
        assert "robert" in printed
        assert "removes" not in printed


@pytest.mark.all_versions
def test_the_apply_that_adds_a_name_without_a_uid_warns(site):
    site.accounts("lab: {share: 2, users: [alice, alcie]}")
    done = site.apply()
    warning = " ".join(line for line in (done.stdout + done.stderr).splitlines() if "uid" in line)
    assert "alcie" in warning
    assert "alice" not in warning
