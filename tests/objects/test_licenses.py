import json

import pytest

from tests.lab.slurm import wait_until


def declare(site, text):
    site.settings(licenses="licenses.yaml")
    site.write("licenses.yaml", text)


def offered(lab):
    """How many of each the controller has."""
    lines = lab.run("scontrol", "-o", "show", "licenses").stdout.splitlines()
    pairs = [dict(word.split("=", 1) for word in line.split()) for line in lines if "=" in line]
    return {pair["LicenseName"]: int(pair["Total"]) for pair in pairs}


def reason(lab, job):
    return lab.run("squeue", "-hj", job, "-o", "%r").stdout.strip()


@pytest.mark.all_versions
def test_jobs_start_and_wait_by_the_declared_counts(site, lab):
    lab.spoiled = True
    site.accounts("lab: {users: [alice]}")
    lab.sacctmgr("add resource name=old server=flex type=license count=20 cluster=alpha percentallowed=50")
    declare(site, "matlab: {server: flex, count: 10, allowed: {alpha: 3, beta: 7}}\nspare: {count: 1}")
    site.apply()
    assert offered(lab) == {"matlab@flex": 3, "old@flex": 10}
    assert [item["name"] for item in site.plan()["left"]] == ["old@flex"]
    running, waiting = lab.submit("alice", "-L matlab@flex:3"), lab.submit("alice", "-L matlab@flex:2")
    lab.wait_for_job(running, "RUNNING")
    wait_until(lambda: reason(lab, waiting) == "Licenses", "the second job waits for licenses")

    # A cut says what it does. The other licence had percentages, and gets counts.
    declare(site, "matlab@flex: {count: 4, allowed: {alpha: 1, beta: 3}}\nold@flex: {count: 40, allowed: {alpha: 30}}")
    impact = [(item["code"], item["jobs"]) for item in site.plan()["impact"]]
    assert impact == [("job-stranded", [waiting]), ("running-over-limit", [running])]
    site.apply()
    assert offered(lab) == {"matlab@flex": 1, "old@flex": 30}

    # One cluster can have what another gives up in the same run.
    declare(site, "matlab@flex: {count: 5, allowed: {alpha: 5}}\nold@flex: {count: 40, allowed: {alpha: 30}}")
    site.apply()
    lab.wait_for_job(waiting, "RUNNING")

    lab.run("scontrol", "create", "reservation=course", "users=alice", "licenses=old@flex:9", "flags=license_only",
            "starttime=now+1hour", "duration=60")  # fmt: skip
    declare(site, "spare: {count: 1}")
    site.settings(prune=["licenses"])
    site.apply(code=3)
    plan = site.plan(code=3)
    waits = [(item["name"], item["code"]) for item in (*plan["deferred"], *plan["held"])]
    assert waits == [("matlab@flex", "jobs"), ("old@flex", "reservation")]
    lab.run("scontrol", "delete", "reservation=course")
    lab.cancel(running)
    lab.cancel(waiting)
    site.apply()
    assert lab.show("resource format=name,server,count") == ["spare|slurmdb|1"]
    assert "allowed was alpha=5" in site.run("history").stdout


def test_hand_edits_are_undone_and_named(site, lab, people):
    lab.spoiled = True
    site.accounts("lab: {users: [alice]}")
    site.users("alice: {adminlevel: administrator}")
    declare(site, "matlab: {count: 10, allowed: {alpha: 6, beta: 4}, description: For all, servertype: flexlm}")
    site.apply()
    people.next_second()
    people.edit("alice", "modify resource where name=matlab cluster=beta set allowed=3")
    people.edit("alice", "modify resource where name=matlab set count=2")
    [change] = site.plan()["changes"]
    assert [(edit["who"], edit["fields"]) for edit in change["undoes"]] == [
        ("alice", ["allowed"]),
        ("alice", ["count"]),
    ]

    # Slurm refuses to lower what is allowed while that is more than the count. A deleted line is undone.
    declare(site, "matlab: {count: 2, allowed: {alpha: 1, beta: 1}, servertype: flexlm}")
    site.apply()
    columns = "resource withclusters format=count,cluster,allowed,servertype,description"
    assert lab.show(columns) == ["2|alpha|1|flexlm|", "2|beta|1|flexlm|"]
    assert [who for who, *_ in people.logged()] == ["alice", "alice"]

    for count in (3, 2):
        declare(site, {"matlab": {"count": count, "allowed": {"alpha": count, "beta": count}, "flags": ["SharedPool"]}})
        site.apply()
        assert offered(lab) == {"matlab@slurmdb": count}
    declare(site, "matlab: {count: 2, allowed: {alpha: 1, beta: 1}}")
    site.write("snapshot.json", site.run("snapshot").stdout)
    site.run("plan", "--state", "snapshot.json", "--out", "plan.json")
    declare(site, "matlab: {count: 9, allowed: {alpha: 1, beta: 1}}")
    site.run("apply", "--plan", "plan.json", "--yes", code=1)
    declare(site, "matlab: {count: 2, allowed: {alpha: 1, beta: 1}}")
    site.run("apply", "--plan", "plan.json", "--yes")
    assert site.plan()["changes"] == []
    assert lab.show("resource format=flags") == ["Absolute"]


@pytest.mark.versions(before="23.02")
def test_counts_that_no_percentage_gives_are_an_error(site, lab):
    site.accounts("lab:")
    declare(site, "matlab:\n  count: 1000\n  allowed: {alpha: 15}")
    said = site.run("apply", "--yes", code=1).stderr
    assert "licenses.yaml:3: matlab@slurmdb: no whole percentages of 1000 give alpha=15" in said
    assert lab.show("resource") == []


def test_the_tickets_of_other_runs_are_no_licenses(site, lab):
    lab.spoiled = True
    lab.sacctmgr("add resource name=turn-1-a-b server=sacctsync count=1 type=license")
    site.accounts("lab:")
    declare(site, "matlab: {count: 1, allowed: {alpah: 1}}")
    assert "Slurm knows no cluster 'alpah'; did you mean 'alpha'?" in site.run("plan", code=1).stderr
    declare(site, "matlab: {count: 1}")
    site.settings(prune=["licenses"])
    site.apply()
    assert lab.show("resource format=name") == ["matlab", "turn-1-a-b"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("m: {server: s}", "m@s needs a count"),
        ("m: {count: unlimited}", "m@slurmdb needs a count"),
        ("m: {count: many}", "count: 'many' is not a whole number"),
        ("m: {count: 5, allowed: 5}", "allowed: expected a count for each cluster"),
        ("m: {count: 5, allowed: {alpha: 50%}}", "allowed: write how many alpha may use, not a percentage"),
        ("m: {count: 5, allowed: {alpha: 3, beta: 3}}", "allowed: the clusters are allowed 6 together"),
        ("m: {count: 5, allowed: {alpha: 3}, flags: SharedPool}", "allowed: with SharedPool, each cluster"),
        ("m@a: {count: 5, server: b}", "server: the name m@a has another"),
        ("{m@a: {count: 5}, m: {count: 1, server: a}}", "m@a is also declared at"),
        ("m: {count: 5, server: sacctsync}", "m@sacctsync: a license cannot have the server"),
    ],
)
def test_a_wrong_entry_is_named_with_its_line(files, offline, text, words):
    files.accounts("lab:")
    declare(files, text)
    said = offline("validate", code=1).stderr
    assert f"licenses.yaml:1: {words}" in said


def test_a_snapshot_from_before_licenses_adds_none(files, offline, request):
    files.accounts("lab:")
    declare(files, "matlab: {count: 1}")
    snapshot = request.config.rootpath / "tests/data/snapshot-format-1.json"
    plan = json.loads(offline("plan", "--state", snapshot, "--format", "json").stdout)
    assert [change for change in plan["changes"] if change["kind"] == "license"] == []
    assert any("the licenses of the files are not compared" in warning for warning in plan["warnings"])
