"""A run names what it leaves, erases or cannot enforce."""

import json

import pytest
import yaml

from tests.daemon.running import samples
from tests.lab.slurm import wait_until
from tests.run.planned import findings, planned, rows, snapshot


def test_a_limit_set_by_hand_is_named_until_values_are_pruned(site, lab):
    site.settings(prune=["users"])
    site.accounts("lab: {share: 2, users: [carol]}")
    site.apply()
    lab.sacctmgr("modify user carol where cluster=alpha account=lab set maxwall=30-0")
    for words in ("text", "markdown", "commands"):
        said = site.run("plan", "--format", words).stdout
        assert "user carol in lab on alpha: maxwall 30-00:00:00" in said
        assert "matches" not in said
    [left] = site.plan()["left"]
    assert (left["user"], left["prune"], left["fields"]) == (
        "carol",
        "values",
        {"maxwall": {"from": 43200, "to": None}},
    )
    site.bare("import", "--out", "new")
    assert yaml.safe_load((site.folder / "new/sacctsync.yaml").read_text())["prune"] == ["values"]
    site.settings(prune=["values"])
    site.apply()
    assert lab.show("assoc woplimits user=carol format=maxwall") == [""]
    assert "Slurm matches the files" in site.run("plan").stdout


def test_verbose_and_json_name_all_that_is_left(files, offline):
    files.accounts({f"old{n:02}": {"share": 2} for n in range(15)})
    snapshot(files)
    files.accounts("old00: {share: 2}")
    assert "and 4 more; -v lists them all" in offline("plan", "--state", "snapshot.json").stdout
    assert offline("plan", "--state", "snapshot.json", "-v").stdout.count("  account old") == 14
    plan = planned(files)
    assert (plan["left_in_place"], len(plan["left"])) == ({"accounts": 14}, 14)


def test_erased_usage_is_in_the_plan_and_the_history(site, lab):
    site.accounts("keep: {share: 2}\nold: {share: 2, users: [alice]}")
    site.apply()
    lab.wait_for_job(lab.submit("alice", "-t 1 -n 4", "sleep 2"), "COMPLETED")

    def raw_usage():
        return int(lab.run("sshare", "-nP", "-A", "old", "-o", "rawusage").stdout.split()[0])

    used = wait_until(raw_usage, "the job is charged")
    wait_until(lambda: not lab.run("squeue", "-h").stdout, "the queue is empty")
    site.accounts("keep: {share: 2}")
    erased = {item["user"]: item["used"] for item in site.plan("--prune")["impact"] if item["code"] == "usage-erased"}
    assert erased == pytest.approx({None: used, "alice": used}, abs=1.1)
    assert "the usage of user alice in old is erased" in site.apply("--prune").stdout
    changes = json.loads(site.run("history", "--format", "json").stdout)["runs"][0]["changes"]
    assert {change["user"]: change["fields"]["rawusage"]["from"] for change in changes} == pytest.approx(erased, abs=1)
    assert "rawusage" in site.run("history", "--account", "old").stdout


@pytest.mark.versions(since="24.11")
def test_a_qos_waits_for_a_job_that_names_it_among_several(site, lab):
    site.settings(prune=["qos"])
    site.qos("hi: {priority: 9}\nlo:")
    site.accounts("lab: {share: 2, qos: [hi, lo], defaultqos: hi, users: [alice]}")
    site.apply()
    job = lab.submit("alice", "--hold -t 1 --qos=hi,lo")
    site.qos("hi: {priority: 9}")
    site.accounts("lab: {share: 2, qos: [hi], defaultqos: hi, users: [alice]}")
    site.apply()
    assert rows(site.plan()["deferred"], "code") == {("remove", "lo", "jobs")}
    assert "lo" in lab.show("qos format=name")
    lab.cancel(job)
    site.apply()
    assert lab.show("qos format=name") == ["hi", "normal"]


@pytest.mark.parametrize("shared", [True, False])
def test_status_and_plan_agree_on_shared_records(files, shared):
    files.accounts("lab:")
    snapshot(files)
    files.qos("normal: {priority: 5}")
    files.settings(shared_records=shared)
    found = findings(files, "limit-not-applied", "--state", "snapshot.json")
    assert len(found) == len(planned(files)["changes"]) == shared


def test_a_change_that_is_not_enforced_counts_as_made_nowhere(site, chat):
    site.accounts("lab: {share: 2}")
    site.apply()
    site.settings(webhook={"url": chat.url}, metrics={"textfile": "out.prom"})
    site.accounts("lab: {share: 2, users: [alice, bob]}")
    site.wrap("scontrol", '$REAL "$@" | grep -v UserName=alice; true')
    site.run("daemon", "--once", "--timeout", 5, code=1)
    changes = json.loads(site.run("history", "--format", "json").stdout)["runs"][0]["changes"]
    assert {change["user"]: change["outcome"] for change in changes} == {"alice": "not enforced", "bob": "made"}
    assert samples((site.folder / "out.prom").read_text())["last_run_changes{add}"] == 1
    [message] = chat.messages
    assert [line for line in message.splitlines() if "alice" in line and "not enforced" not in line] == []
    assert "bob" in message
    site.unwrap("scontrol")
    site.apply()
