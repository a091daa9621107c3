"""A small change costs Slurm little, and is checked as well as a large one."""

import pytest

from sacctsync.model.release import Release
from sacctsync.quirks.table import Quirk
from tests.lab.site import BEFORE_WRITE


def calls(site, tool):
    """Logs each call's words and input. The result gives the log, and empties it."""
    log = site.folder / f"{tool}.log"
    site.wrap(tool, f'input=$(cat); echo "$* $input" >>{log}; exec $REAL "$@" <<<"$input"')

    def taken():
        text = log.read_text()
        log.unlink()
        return text

    return taken


@pytest.mark.all_versions
def test_one_joiner_is_added_without_a_load_and_many_with_one(site, lab):
    log, labs = calls(site, "sacctmgr"), [f"lab{n}" for n in range(4)]
    site.accounts({name: {"users": ["alice"]} for name in labs})
    site.apply()
    assert "load file=" in log()
    site.accounts({name: {"users": ["alice", "bob"] if name == "lab2" else ["alice"]} for name in labs})
    site.run("apply", "--yes")
    written = log()
    assert ("load file=" in written, "add user name=bob" in written) == (False, True)
    assert written.count("withrawqoslevel") == written.count("account=lab2,root withrawqoslevel") + 1 == 2
    assert (lab.members("lab2"), lab.default_account("bob")) == (["alice", "bob"], "lab2")
    assert ("lab2", "bob", "") in lab.enforced()
    assert site.plan()["changes"] == []


@pytest.mark.all_versions
@pytest.mark.parametrize("others", [[], ["bob"]], ids=["alone", "with another"])
def test_a_joiner_with_the_uid_of_a_former_name_is_added_before_that_name_goes(site, lab, others):
    lab.spoiled = True
    lab.run("useradd", "jdoe")
    site.accounts("lab: {share: 2, users: [alice, jdoe]}")
    site.apply()
    lab.run("usermod", "--login", "jsmith", "jdoe")
    site.accounts({"lab": {"share": 2, "users": ["alice", *others, "jsmith"]}})
    site.apply("--prune")
    assert (lab.members("lab"), lab.default_account("jsmith")) == (["alice", *others, "jsmith"], "lab")
    assert lab.try_submit("jsmith", "--test-only -t 1").returncode == 0


@pytest.mark.all_versions
def test_a_joiner_keeps_their_default_when_a_former_owner_of_their_uid_leaves_later(site, lab):
    lab.spoiled = True
    lab.run("useradd", "jdoe")
    site.accounts("old: {share: 2, users: [jdoe]}")
    site.apply()
    lab.run("usermod", "--login", "jsmith", "jdoe")
    site.accounts("old: {share: 2}\nlab: {share: 2, users: [jsmith]}")
    site.apply()
    site.apply("--prune")
    assert (lab.members("old"), lab.try_submit("jsmith", "--test-only -t 1").returncode) == ([], 0)


@pytest.mark.versions(since="23.11")
def test_a_removal_spares_whom_someone_added_elsewhere_during_the_additions(site, lab):
    site.accounts("lab: {share: 2, users: [alice, j_doe]}\nother: {share: 2, users: [carol]}")
    site.apply()
    site.accounts("lab: {share: 2, users: [alice, bob]}\nother: {share: 2, users: [carol]}")
    lab.sacctmgr("add account far cluster=beta")
    hook = "$REAL -i add user j.doe account=far cluster=beta </dev/null >/dev/null"
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="add user name=bob", hook=hook))
    site.run("apply", "--yes", "--prune", code=None)
    assert lab.members("far", "beta") == ["j.doe"]
    site.apply("--prune", code=3)
    assert lab.members("lab") == ["alice", "bob", "j_doe"]


@pytest.mark.all_versions
def test_an_edit_is_read_back_with_everything_below_it(site, lab):
    tree = {"dept": {"share": 2}, "lab": {"parent": "dept"}, "sub": {"parent": "lab", "users": ["bob"]}, "other": {}}
    site.accounts(tree)
    site.apply()
    log = calls(site, "scontrol")
    site.accounts(tree | {"lab": {"parent": "dept", "maxjobs": 3}})
    site.apply()
    assert "accounts=lab,root,sub" in log()
    assert lab.enforced()["sub", "bob", ""]["MaxJobs"].startswith("3(")


def test_an_account_that_goes_between_two_listings_is_not_taken_for_one_under_root(site, lab):
    site.accounts("lab:")
    site.apply()
    lab.sacctmgr("add account gone parent=lab cluster=alpha")
    site.wrap("sacctmgr", '[[ $* == *parentname* ]] && $REAL -i delete account gone >/dev/null; exec $REAL "$@"')
    plan = site.plan()
    assert (plan["changes"], plan["left"]) == ([], [])


TWO_LABS = "one: {{share: 3, users: {}}}\ntwo: {{share: 2, users: [j_doe]}}\nfar: {{share: 2}}"


@pytest.mark.all_versions
def test_a_leaver_whose_default_moves_takes_one_whole_reading_after_the_deletion(site, lab):
    site.accounts(TWO_LABS.format("[alice, j_doe]"))
    site.apply()
    log = calls(site, "sacctmgr")
    site.accounts(TWO_LABS.format("[alice]"))
    site.run("apply", "--yes", "--prune")
    ahead, after = log().split("delete user")
    assert (lab.members("one"), lab.default_account("j_doe")) == (["alice"], "two")
    assert after.count("wopinfo withrawqoslevel") == 1
    if not Quirk.MEMBERS_DELETED_BY_PREFIX.applies(Release(lab.slurmdbd, lab.client)):
        assert ahead.count("withrawqoslevel") == 1


@pytest.mark.all_versions
def test_a_leaver_whose_default_has_not_moved_stays(site, lab):
    site.accounts(TWO_LABS.format("[alice, j_doe]"))
    site.apply()
    site.accounts(TWO_LABS.format("[alice]"))
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="defaultaccount=two", hook="exit"))
    site.run("apply", "--yes", "--prune", code=1)
    assert (lab.members("one"), lab.default_account("j_doe")) == (["alice", "j_doe"], "one")


@pytest.mark.versions(since="23.11")
def test_a_leaver_who_loses_their_other_account_meanwhile_takes_no_newcomer_along(site, lab):
    site.accounts(TWO_LABS.format("[alice, j_doe]"))
    site.apply()
    site.accounts(TWO_LABS.format("[alice]"))
    edits = ("add user j.doe account=far cluster=alpha", "delete user j_doe account=two cluster=alpha")
    hook = "; ".join(f"$REAL -i {edit} </dev/null >/dev/null" for edit in edits)
    site.wrap("sacctmgr", BEFORE_WRITE.format(pattern="defaultaccount=two", hook=hook))
    site.run("apply", "--yes", "--prune", code=None)
    assert lab.members("far") == ["j.doe"]
