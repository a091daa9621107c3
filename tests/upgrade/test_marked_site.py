"""A site that 0.2.0 left with every lasting mark is upgraded: Slurm, the files and the state folder as they were."""

import json
import shutil

import pytest
import yaml

from tests.lab.job_rows import JobRows
from tests.lab.site import Site
from tests.lab.smtp import Mailbox
from tests.upgrade.marked_site import (
    CACHED_JOBS,
    CONF,
    NEWEST_JOB,
    associations,
    restore_associations,
    set_default_times,
)
from tests.upgrade.recordings import RECORDINGS, cut_to, recorded, restore_history

STEERED = {"proj-1", "steered"}  # the accounts that have hours left


def copy_files(scene, site):
    shutil.copytree(RECORDINGS / scene, site.folder, dirs_exist_ok=True)
    site.settings(**yaml.safe_load((site.folder / "sacctsync.yaml").read_text()))


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    mailbox.start()
    yield mailbox
    mailbox.server.stop()


@pytest.fixture
def upgraded(lab_with, tmp_path, mailbox):
    def restore(name):
        scene, lab = f"0.2.0/{name}", lab_with(CONF[name])
        set_default_times(lab)
        site = Site(tmp_path, lab)
        copy_files(scene, site)
        site.settings(mail=mailbox.settings)
        restore_history(site, scene)
        for stored in ("mail.json", "usage-alpha.cache"):
            shutil.move(site.folder / stored, site.folder / "state")
        before = restore_associations(lab, RECORDINGS / scene)
        JobRows(lab).add(NEWEST_JOB)  # the older jobs are known only from the cache
        return site, before

    return restore


def balances(report):
    return {
        (account["account"], tres): (amounts["used"], amounts["left"])
        for account in report["accounts"]
        for tres, amounts in account["tres"].items()
    }


def without(values, *names):
    return {name: value for name, value in values.items() if name not in names}


def with_the_boost_marked(before):
    """0.2.0 kept no mark for a temporary item. It needs one now, so that deleting the item ends it."""
    return before | {"physics": before["physics"] | {"comment": "sacctsync temporary grptres:cpu=256 maxjobs="}}


def assert_everything_comes_off(site):
    """With no closing, allocation or leaver left, Slurm has the values and comments from before the marks."""
    accounts = yaml.safe_load((site.folder / "accounts.yaml").read_text())
    accounts = {name: without(entry, "allocation", "closed") for name, entry in accounts.items()}
    accounts["physics"]["users"].append("carol")
    accounts["physics"]["temporary"][0]["until"] = "2024-12-31"
    accounts["physics"]["maxjobs"] = 9
    accounts["steered"]["users"].append("bob")
    accounts["proj-1"] = accounts["proj-2"] = without(accounts.pop("proj-{id}"), "for_each") | {"users": ["alice"]}
    accounts["new-{id}"] = {"for_each": {"group": "new-{id}"}}  # files with none leave the mark `generated` alone
    site.accounts(accounts)
    site.users("alice: {defaultaccount: physics}\nbob: {defaultaccount: physics}")
    site.apply()
    rule_fields = "parentname", "share", "maxwall"
    own = {name: without(values, *rule_fields) for name, values in associations(site.lab).items()}
    asked, on_leave = {"grpjobs": "20", "comment": "ask the head"}, {"grpsubmitjobs": "7", "comment": "on leave"}
    assert {name: values for name, values in own.items() if values} == {
        "physics": {"maxjobs": "9", "grptres": "cpu=256,mem=100G"},
        "physics/bob": on_leave,
        "physics/carol": on_leave,
        "proj-1": {"maxjobs": "4"},
        "proj-2": {"maxjobs": "4", **asked},
        "retired": asked,
        "spent": asked,
        "steered/bob": on_leave,
    }


def test_with_safe_no_limit_changes_and_the_state_folder_is_read_whole(upgraded, mailbox):
    site, before = upgraded("with_safe")
    plan = site.plan()
    assert [(change["account"], change["fields"]) for change in plan["changes"]] == [("physics", {})]
    old_plan = recorded("0.2.0/with_safe/plan.json")
    assert [item["blocked_since"] for item in plan["deferred"]] == [
        item["blocked_since"] for item in old_plan["deferred"]
    ]
    report = json.loads(site.run("usage", "--format", "json").stdout)
    assert balances(report) == balances(recorded("0.2.0/with_safe/usage.json"))

    path = site.folder / "accounts.yaml"
    path.write_text(path.read_text().replace("- pi@example.org", "- pi@example.org\n  - deputy@example.org"))
    site.apply()
    assert associations(site.lab) == with_the_boost_marked(before)
    assert [message["To"] for message in mailbox.messages] == ["deputy@example.org"] * 3
    assert_everything_comes_off(site)


def test_cached_days_are_split_where_slurm_still_has_all_their_jobs_and_kept_where_it_has_not(upgraded):
    site, _ = upgraded("with_safe")
    steered, _, project = CACHED_JOBS
    half_of_the_project = project | {"tres": {"cpu": 5}}
    JobRows(site.lab, first_id=2_000_000).add(steered | {"partition": "debug", "wckey": "tides"}, half_of_the_project)
    for _ in range(2):  # the second time from the new cache, with the job gone
        done = site.run("usage", "--since", "2024-01-01", "--by", "account,partition,wckey", "--format", "csv")
        assert done.stdout.splitlines()[1:] == [
            "physics,main,,10.0,0.0",
            "proj-2,not split,not split,100.0,0.0",
            "spent,not split,not split,10.0,0.0",
            "steered,debug,tides,850.0,10.0",
        ]
        assert "some use is not split by partition and WCKey" in done.stderr
        JobRows(site.lab).delete("id_job >= 2000000")


def test_without_safe_the_steered_limits_are_lifted_and_nothing_else_changes(upgraded, mailbox):
    site, before = upgraded("without_safe")
    site.apply()
    after = associations(site.lab)
    for name in STEERED:
        assert "grptresmins" not in after[name]
        assert without(after.pop(name), "grptresmins", "comment") == without(before.pop(name), "grptresmins", "comment")
    assert after == with_the_boost_marked(before)
    assert mailbox.messages == []
    assert_everything_comes_off(site)


def test_the_first_apply_clears_nothing_and_from_then_on_a_deleted_line_is_undone(upgraded):
    site, before = upgraded("with_safe")
    accounts = yaml.safe_load((site.folder / "accounts.yaml").read_text())
    del accounts["proj-{id}"]["maxjobs"]  # no one can know any more who set that value
    site.accounts(accounts)
    site.apply()
    assert associations(site.lab) == with_the_boost_marked(before)

    accounts["physics"] = without(accounts["physics"], "grptres", "temporary")
    site.accounts(accounts)
    site.apply()
    assert associations(site.lab) == before | {"physics": without(before["physics"], "grptres", "maxjobs")}


def test_a_saved_plan_passes_in_which_an_orphan_with_an_allocation_returns(files, offline):
    copy_files("0.2.0/reopening", files)
    printed = offline("apply", "--dry-run", "--state", "snapshot.json", "--plan", "plan.json").stdout
    assert "account proj-2" in printed


@pytest.mark.parametrize("name", CONF)
def test_a_snapshot_gives_the_same_balances(name, files, offline):
    copy_files(f"0.2.0/{name}", files)
    old = recorded("0.2.0", name, "usage.json")
    new = json.loads(offline("usage", "--state", "snapshot.json", "--format", "json").stdout)
    assert balances(old)["steered", "cpu"] == (51_000, 9000)
    assert cut_to(old["accounts"], new["accounts"]) == old["accounts"]
