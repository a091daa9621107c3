"""What an ordinary user with no files learns of their balances."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from tests.lab.job_rows import JobRows, job
from tests.lab.ordinary_user import AS_USER
from tests.lab.site import COMMAND, Site
from tests.lab.slurm import SAFE, within
from tests.usage.asking import ago, day

PERIOD = {"from": day(40), "until": day(-40)}
ACCOUNTS = {
    "science": {"allocation": {"cpu": "5000h", **PERIOD}},
    "physics": {
        "parent": "science",
        "allocation": {"cpu": "1000h", "used_up": "warn", **PERIOD},
        "users": {"alice": {}, "daemon": {"allocation": {"cpu": "40h", "used_up": "warn", **PERIOD}}},
    },
    "acme": {
        "prices": "external",
        "allocation": {"grants": [{"money": 500, "from": day(40), "reason": "order 77"}]},
        "users": ["daemon"],
    },
    "biology": {"allocation": {"cpu": "300h", **PERIOD}, "users": ["bob"]},
}


def just_now(hours, *who):
    """A job of this month, on a day that no cache holds yet."""
    end = datetime.now(UTC) - timedelta(seconds=2)
    return job(end - timedelta(seconds=1), end, *who, cpu=3600 * hours)


def as_user(site, *words, code=0):
    home = site.write("home/.profile", "").parent
    env = {**site.env, "STATE_DIRECTORY": str(home / "state"), "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run([*AS_USER, *COMMAND, *words], cwd=home, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def balances(document):
    """By account and member: what is granted and left, in hours or money."""

    def shown(entry, name):
        return entry[name] and round(float(entry[name]) / (1 if entry["tres"] == "money" else 60))

    return {(it["account"], it["user"]): (shown(it, "granted"), shown(it, "left")) for it in document["balances"]}


def busy_site(tmp_path, lab):
    site, rows = Site(tmp_path, lab), JobRows(lab)
    site.settings(timezone="UTC", currency="EUR", prices={"external": [{"from": day(400), "cpu": 0.37}]})
    site.accounts(ACCOUNTS)
    site.apply()
    rows.add(
        job(ago(35), ago(35, 10), "alice", cpu=10),
        job(ago(35), ago(35, 6), "daemon"),
        job(ago(35), ago(35, 10), "daemon", "acme", cpu=10),
        job(ago(35), ago(35, 10), "bob", "biology"),
    )
    site.apply()
    return site, rows


def test_a_user_sees_the_balances_that_bind_them(tmp_path, lab_with):
    lab = lab_with(SAFE)
    for partition in ("main", "debug"):
        lab.run("scontrol", "update", f"PartitionName={partition}", "DefaultTime=10")
    site, rows = busy_site(tmp_path, lab)
    site.wrap("sacct", f'echo "$@" >>{site.folder}/calls; exec $REAL "$@"')
    for tool in ("sacctmgr", "scontrol"):
        site.wrap(tool, f'set -o pipefail; $REAL "$@" | tee -a {site.folder}/answers')
    rows.add(just_now(1, "alice"))
    expected = {
        ("acme", None): (500, 463),
        ("physics", "daemon"): (40, 34),
        ("physics", None): (1000, 894),
        ("science", None): (5000, 4894),
    }
    usage = json.loads(as_user(site, "usage", "--format", "json"))
    assert balances(usage) == expected
    assert "biology" not in (site.folder / "answers").read_text()  # so no answer grows with the site
    for tool in ("sacctmgr", "scontrol"):
        site.unwrap(tool)
    assert [it["source"] for it in usage["balances"]] == ["run", "records", "run", "limit"]
    assert {it["until"] for it in usage["balances"][1:]} == {ago(-41).isoformat()}
    assert {it["account"]: it["tres"]["cpu"]["used"] for it in usage["accounts"]} == {"acme": 0, "physics": 60}
    asked = [call for call in (site.folder / "calls").read_text().splitlines() if "--starttime" in call]
    assert {("--accounts=acme,physics" in call, "--associations" in call) for call in asked} == {
        (True, False),
        (False, True),
    }
    assert balances(json.loads(as_user(site, "why", "--user", "daemon", "--format", "json"))) == expected
    text = as_user(site, "usage")
    assert all(words in text for words in ("money (EUR)", "463.00", "4,894 h", "As of")), text

    # Less than 1% of an account's hours, and any part of a member's, is worth no write.
    rows.add(just_now(5, "daemon"))
    assert site.plan()["changes"] == []
    rows.add(just_now(10, "alice"))
    assert [change["account"] for change in site.plan()["changes"]] == ["physics"]
    site.apply()
    later = balances(json.loads(as_user(site, "usage", "physics", "--format", "json")))
    assert later == {("physics", "daemon"): (40, 29), ("physics", None): (1000, 878), ("science", None): (5000, 4894)}
    log = "\n".join(lab.show("txn format=info"))
    assert ("left=money=46300" in log, "order" in log, "0.37" in log) == (True, False, False)


@pytest.mark.parametrize("private", ["usage", "accounts,jobs,usage,users"])
def test_private_use_is_neither_shown_nor_written(tmp_path, lab_with, private):
    lab = lab_with(f"PrivateData={private}", f"PrivateData={private}")
    site, _ = busy_site(tmp_path, lab)
    usage = json.loads(as_user(site, "usage", "--format", "json", code=int("jobs" in private)))
    shown = balances(usage)
    assert shown.pop(("physics", "daemon")) == (40, 34)
    assert shown["acme", None] == (None, None)
    assert {left for _, left in shown.values()} == {None}
    assert ("biology", None) not in shown
    assert all("PrivateData" in it["unknown"] for it in usage["balances"] if not it["user"])
    log = "\n".join(lab.show("txn format=info"))
    assert ("left=cpu=private" in log, "money=50000" in log, " at=" in log) == (True, False, False)


@pytest.mark.all_versions
def test_a_coordinator_gets_the_months_use_and_where_marks_exist_the_balance(asking, site, lab):
    lab.sacctmgr("add user daemon account=biology cluster=alpha", "add coordinator account=physics names=daemon")
    # On 26.05, only a stranger's job shows that the records are public.
    asking.rows.add(just_now(100, "carol", "quantum"), just_now(1, "root", "root"))
    site.apply()
    usage = json.loads(as_user(site, "usage", "--format", "json"))
    used = {it["account"]: it["tres"]["cpu"]["used"] / 60 for it in usage["accounts"]}
    assert used == {"biology": 0, "physics": 100, "quantum": 100}
    marked = {("biology", None): (1000, 1000), ("physics", None): (1000, 900)}
    assert balances(usage) == (marked if within(lab.version, since="23.02") else {})
