"""Runs a release on real Slurm, and keeps what it stored and printed, for the tests in this folder.

    python -m tests.upgrade.record COMMIT tests/upgrade/VERSION

Each scene is a folder with a site's files, and with the release's snapshot, saved plan, commands and `show` of them.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.lab.job_rows import JobRows
from tests.lab.site import Site
from tests.lab.slurm import NEWEST, Lab
from tests.lab.smtp import Mailbox
from tests.upgrade.marked_site import CACHED_JOBS, CONF, NEWEST_JOB, associations, set_default_times

ROOT = Path(__file__).parents[2]
# Slurm gets a batch up to its first line with the mark, and then the run is killed.
CUT = """
    [ "$*" = -i ] || exec $REAL "$@"
    cat >input
    grep -q '{mark}' input || exec $REAL -i <input
    sed '/{mark}/q' input | $REAL -i
    kill -KILL $PPID
"""


def everyday(site):
    """A site on two clusters, with a blocked leaver and edits of every kind still to apply."""
    site.settings(clusters=["alpha", "beta"], prune=["users", "accounts", "values"])
    site.qos("urgent: {priority: 1000, usagefactor: 2, maxwall: '4:00:00', flags: [DenyOnLimit]}")
    site.users("alice: {defaultaccount: quantum}")
    site.groups(physics="alice,bob,carol,dave", students="erin,frank")
    accounts = {
        "free": {"maxwall": "6:00:00", "maxnodes": 1},
        "physics": {
            "description": "Department of Physics",
            "share": 120,
            "grptresmins": {"cpu": 6000000, "gres/gpu": 90000},
            "groups": ["physics"],
            "members": {"grpsubmitjobs": 7, "comment": "ask the head"},
            "beta": {"share": 10},
        },
        "quantum": {"parent": "physics", "qos": ["+urgent"], "users": {"alice": {"maxjobs": 5}, "bob": None}},
        "students": {"groups": ["students"], "members": {"partitions": ["debug"]}},
        "retired": {"clusters": ["alpha"]},
    }
    site.accounts(accounts)
    site.run("apply", "--yes")
    site.lab.wait_for_job(site.lab.submit("carol", "-A physics -t 60"), "RUNNING")
    site.groups(physics="alice,bob,dave", students="erin,frank")
    site.run("apply", "--yes")
    del accounts["retired"]
    accounts["quantum"] |= {"parent": "root", "coordinators": ["alice"], "grptres": "cpu=8,mem=2G"}
    site.accounts(accounts)
    site.qos("urgent: {priority: 500, usagefactor: 2, flags: [DenyOnLimit]}\nlow: {gracetime: 90}")
    site.users("alice: {defaultaccount: physics, adminlevel: operator}")
    site.groups(physics="alice,bob,dave,erin", students="erin,frank")


def returned(site):
    """A blocked leaver is wanted again, so the mark's old values come back."""
    site.settings(prune=["users"], guards={"grace": "7d"})
    site.accounts("lab: {users: [alice, bob, carol]}")
    site.run("apply", "--yes")
    site.lab.sacctmgr("modify user where name=bob set grpsubmitjobs=7 'comment=ask the head'")
    site.accounts("lab: {users: [alice, carol]}")
    site.run("apply", "--yes")
    site.accounts("lab: {users: [alice, bob, carol]}")


def held(site):
    """A group's members were swapped. The marks on the new ones keep the hold on the old ones."""
    site.settings(prune=["users"])
    site.accounts("lab: {groups: [lab]}")
    site.groups(lab=",".join(f"old{n}" for n in range(12)))
    site.run("apply", "--yes")
    site.groups(lab=",".join(f"new{n}" for n in range(30)))
    site.run("apply", "--yes", code=3)


def detour(site):
    """Killed while an account that the files do not declare has stepped out of a moving one."""
    site.accounts("old: {share: 2}\nnew: {share: 2}\nhost: {parent: old}")
    site.run("apply", "--yes")
    site.lab.sacctmgr("add account guest cluster=alpha parent=host 'comment=not yours'")
    site.accounts("old: {share: 2}\nnew: {share: 2}\nhost: {parent: new}")
    site.wrap("sacctmgr", CUT.format(mark="sacctsync detour"))
    site.run("apply", "--yes", code=-9)
    site.unwrap("sacctmgr")


def stand_in(site):
    """Killed while a user has a stand-in, because a row of their only account is being deleted."""
    site.settings(prune=["users"])
    site.accounts("lab: {users: {alice: {partitions: [debug, main]}}}")
    site.run("apply", "--yes")
    site.accounts("lab: {users: {alice: {partitions: [main]}}}")
    site.wrap("sacctmgr", CUT.format(mark="sacctsync stand-in"))
    site.run("apply", "--yes", code=-9)
    site.unwrap("sacctmgr")


def marked(site, mailbox):
    """Every lasting mark, alone and in chains, with nothing left to do and no date that runs out. Returns accounts."""
    lasting = {"grace": "36500d", "generated_grace": "36500d"}
    site.settings(timezone="UTC", prune=["users", "accounts"], guards=lasting, mail=mailbox.settings)
    site.groups({"hpc-1": "alice", "hpc-2": "alice"})
    granted = {"share": 5, "contact": ["pi@example.org"]}
    accounts = {
        "physics": {"share": 10, "grptres": {"cpu": 256, "mem": "100G"}, "users": ["alice", "bob", "carol"]},
        "retired": {"share": 2, "users": ["alice"]},
        "steered": granted | {"users": ["alice", "bob"]},
        "spent": granted | {"users": ["alice"]},
        "proj-{id}": {"for_each": {"group": "hpc-{id}"}, "share": 3, "maxjobs": 4},
    }
    site.accounts(accounts)
    site.users("alice: {defaultaccount: physics}\nbob: {defaultaccount: physics}")
    site.run("apply", "--yes")
    site.lab.sacctmgr(
        "modify account where name=retired,spent,proj-2 set grpjobs=20 'comment=ask the head'",
        "modify user where name=bob,carol set grpsubmitjobs=7 'comment=on leave'",
    )
    JobRows(site.lab).add(*CACHED_JOBS, NEWEST_JOB)
    accounts["steered"]["allocation"] = {"cpu": "1000h", "gres/gpu": "10h", "from": "2024-01-01"}
    accounts["spent"]["allocation"] = {"cpu": "10h", "from": "2024-01-01"}
    accounts["proj-{id}"]["allocation"] = {"cpu": "100h", "from": "2024-01-01"}
    accounts["physics"]["temporary"] = [{"until": "2099-12-31", "grptres": {"cpu": 1024}, "maxjobs": 50}]
    accounts["retired"]["closed"] = "grant ended"
    site.accounts(accounts)
    site.users("alice: {defaultaccount: physics}\nbob: {defaultaccount: physics, closed: RT 123}")
    site.run("apply", "--yes")
    accounts["physics"]["users"].remove("carol")
    accounts["steered"]["users"].remove("bob")
    site.accounts(accounts)
    site.groups({"hpc-1": "alice"})
    site.run("apply", "--yes")
    site.run("plan", "--exit-code")
    site.settings(mail=None)  # its port is that of this run
    return accounts


def reopening(site, accounts):
    """Edits that are still to be applied to the marked site: they take marks off, and put others on."""
    del accounts["retired"]["closed"]
    accounts["physics"]["users"].append("carol")
    accounts["spent"]["allocation"]["cpu"] = "50h"
    accounts["steered"]["closed"] = True
    site.accounts(accounts)
    site.users("alice: {defaultaccount: physics}\nbob: {defaultaccount: physics}")
    site.groups({"hpc-2": "alice", "hpc-3": "carol"})


def keep(site, folder):
    folder.mkdir(parents=True)
    site.run("plan", "--state", "snapshot.json", "--out", "plan.json", code=None)
    site.write("show.json", site.run("show", "--format", "json").stdout)
    commands = site.run("plan", "--state", "snapshot.json", "--format", "commands", code=None).stdout
    (folder / "commands.txt").write_text(commands)
    for path in [*site.folder.glob("*.yaml"), *site.folder.glob("*.json"), site.folder / "group"]:
        shutil.copy(path, folder)
    for path in [*site.folder.glob("members"), *site.folder.glob("feeds")]:
        shutil.copytree(path, folder / path.name)


def keep_history(site, folder):
    (folder / "history.json").write_text(site.run("history", "--format", "json").stdout)
    with closing(sqlite3.connect(Path(site.env["STATE_DIRECTORY"], "history.db"))) as database:
        pragmas = [
            f"PRAGMA {name} = {database.execute(f'PRAGMA {name}').fetchone()[0]};"
            for name in ("application_id", "user_version")
        ]
        (folder / "history.sql").write_text("\n".join([*pragmas, *database.iterdump(), ""]))


def site_of_release(scratch, name, lab=None):
    (scratch / name).mkdir()
    site = Site(scratch / name, lab)
    site.env |= {"PYTHONPATH": str(scratch / "src"), "STATE_DIRECTORY": str(scratch / "state")}
    where = sys.executable, "-c", "import sacctsync; print(sacctsync.__file__)"
    assert subprocess.check_output(where, cwd=site.folder, env=site.env, text=True).startswith(str(scratch))
    return site


def example(scratch):
    """The release's own example site, which comes with a snapshot."""
    site = site_of_release(scratch, "example")
    shutil.copytree(scratch / "config/example", site.folder, dirs_exist_ok=True)
    return site


def record_marked(name, out, scratch):
    lab, mailbox = Lab(NEWEST, scratch, CONF[name]), Mailbox()
    mailbox.start()
    try:
        lab.up()
        set_default_times(lab)
        site = site_of_release(scratch, name, lab)
        state = site.folder / "state"
        site.env["STATE_DIRECTORY"] = str(state)
        accounts = marked(site, mailbox)
        site.write("snapshot.json", site.run("snapshot").stdout)
        keep(site, out / name)
        (out / name / "associations.json").write_text(json.dumps(associations(lab), indent=1) + "\n")
        (out / name / "usage.json").write_text(site.run("usage", "--state", "snapshot.json", "--format", "json").stdout)
        keep_history(site, out / name)
        for stored in ("mail.json", "usage-alpha.cache"):
            shutil.copy(state / stored, out / name)
        if name == "with_safe":
            reopening(site, accounts)
            keep(site, out / "reopening")
    finally:
        mailbox.server.stop()
        lab.down()


def record(commit, out, scratch):
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], check=True, capture_output=True).stdout
    subprocess.run(["tar", "-x", "-C", scratch], input=archive, check=True)
    keep(example(scratch), out / "example")
    for name in CONF:
        record_marked(name, out, scratch)
    lab = Lab("24.11", scratch)  # a release that needs both detours and stand-ins
    try:
        for scene in (everyday, returned, held, detour, stand_in):
            lab.reset()
            site = site_of_release(scratch, scene.__name__, lab)
            scene(site)
            site.write("snapshot.json", site.run("snapshot").stdout)
            keep(site, out / scene.__name__)
        keep_history(site, out)
    finally:
        lab.down()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="sacctsync-lab-", dir="/var/tmp") as folder:
        record(sys.argv[1], Path(sys.argv[2]), Path(folder))
