"""What the files leave unsaid, as after a failed save, takes nothing away at once."""

from dataclasses import replace

import pytest

from sacctsync.errors import FileError
from sacctsync.model.plan import Code
from sacctsync.model.state import Key

ALICE, BOB = Key("alpha", "lab", "alice"), Key("alpha", "lab", "bob")


@pytest.mark.parametrize("text", ["", "# Admin levels.\n", "---\n"])
@pytest.mark.parametrize("prune", [[], ["admins", "values"]])
def test_a_blank_users_file_undoes_nothing(cluster, files, text, prune):
    cluster.state = replace(cluster.state, others={"wckeys": {}})
    files.settings(prune=prune)
    files.accounts("lab: {users: [alice, bob]}")
    files.users("alice: {adminlevel: operator, wckeys: [own]}\nbob: {closed: abuse}")
    cluster.apply()
    files.users(text)
    plan = cluster.apply()
    assert plan.changes == ()
    assert [held.code for held in plan.held] == [Code.SOURCE_UNREADABLE] * 3
    assert all("users.yaml is empty" in str(held) for held in plan.held)
    files.users("{}")
    assert cluster.apply().held == ()
    assert cluster.state.users["alice"].get("adminlevel", "none") == "none"
    assert "grpsubmitjobs" not in cluster.state.associations[BOB]
    assert not cluster.state.records("wckeys")


def test_one_blank_file_in_a_users_folder_holds_only_those_whom_no_file_names(cluster, files):
    files.settings(users="users")
    files.accounts("lab: {users: [alice, bob]}")
    files.write("users/a.yaml", "alice: {closed: true}")
    files.write("users/b.yaml", "bob: {closed: true}")
    cluster.apply()
    files.write("users/a.yaml", "alice:")
    files.write("users/b.yaml", "")
    cluster.apply()
    assert [cluster.state.associations[key].get("grpsubmitjobs") for key in (ALICE, BOB)] == [None, 0]


def test_the_blank_users_file_of_an_import_holds_nothing(cluster, files):
    files.accounts("lab: {users: [alice]}")
    files.users("# Admin levels.\n")
    assert cluster.apply().held == ()


def test_blank_files_of_qos_licences_and_templates_undo_nothing(cluster, files):
    cluster.state = replace(cluster.state, others={"licenses": {}})
    files.settings(licenses="licenses.yaml", templates="templates.yaml", prune=["values"])
    files.accounts("lab: {template: small}")
    files.qos("short: {maxwall: 60}")
    files.write("licenses.yaml", "matlab: {count: 10, server: flex}")
    files.write("templates.yaml", "small: {maxjobs: 2}")
    cluster.apply()
    files.qos("")
    files.write("licenses.yaml", "")
    assert cluster.plan().changes == ()
    files.write("templates.yaml", "")
    with pytest.raises(FileError, match="small"):
        cluster.plan()


@pytest.fixture
def generated(cluster, files):
    files.settings(prune=["users", "accounts"])
    files.write("grants.csv", "id,members\none,alice\n")
    files.accounts('lab: {users: [alice]}\n"p-{id}": {for_each: {row: grants.csv}, users: "{members}"}')
    cluster.apply()
    return Key("alpha", "p-one")


def test_the_accounts_of_a_deleted_for_each_entry_get_their_grace(cluster, files, generated):
    files.accounts("lab: {users: [alice]}")
    assert Code.GRACE in {deferred.code for deferred in cluster.apply().deferred}
    assert cluster.values("grpsubmitjobs", account="p-one") == [0]
    assert generated._replace(user="alice") in cluster.state.associations
    cluster.at("2027-03-02")
    cluster.apply()
    assert generated not in cluster.state.associations


def test_generated_accounts_that_the_files_now_name_stay_as_they_are(cluster, files, generated):
    files.accounts(f"lab: {{users: [alice]}}\n{generated.account}: {{users: [alice]}}")
    plan = cluster.plan()
    assert (plan.changes, plan.deferred, plan.held) == ((), (), ())


@pytest.mark.parametrize("end", ["9999-12-31", "9999-12-31T23:59:59Z", "12/31/9999", "31.12.9999", "n/a", "N/A"])
def test_an_export_can_say_that_there_is_no_end(cluster, files, end):
    files.write("grants.csv", f"id,end\none,{end}\n")
    files.accounts('"{id}": {for_each: {row: grants.csv}, until: "{end}"}')
    assert cluster.apply().held == ()
    assert cluster.values("grpsubmitjobs", account="one") == [None]
