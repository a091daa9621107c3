"""Runs `why` in this process, since start-up would be most of a test's time."""

import io
import json
import os
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest import mock

from sacctsync.cli import main
from tests.lab.slurm import wait_until

# By default the scheduler looks at every job only once a minute.
EAGER = "SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0,bf_interval=1"


def why_text(site, *words, code=0, files=True):
    """What it prints on both streams. Without `files`, it runs in a folder that has none."""
    said = io.StringIO()
    environment = mock.patch.dict(os.environ, site.env, clear=True)
    with chdir(site.folder if files else site.wrappers), environment, redirect_stdout(said), redirect_stderr(said):
        actual = main.run(["why", *map(str, words)])
    assert actual == code, said.getvalue()
    return said.getvalue()


def why(site, *words, **options):
    return json.loads(why_text(site, *words, "--format", "json", **options))


def limits_of(site, job, *words, **options):
    [answer] = why(site, job, *words, **options)["jobs"]
    return answer["limits"]


def pick(item, *keys):
    return tuple(item[key] for key in keys)


def reasons(lab):
    """Of the pending jobs, as squeue has them."""
    return dict(row.split("|", 1) for row in lab.run("squeue", "-ht", "pending", "-o", "%i|%r").stdout.splitlines())


def wait_for_reason(lab, job, reason):
    wait_until(lambda: reasons(lab).get(job) == reason, f"job {job} waits on {reason}")


def setting(limit, amount):
    """The sacctmgr command that gives a limit of why's JSON another value."""
    field, tres = ("maxtres", "node") if limit["field"] == "maxnodes" else pick(limit, "field", "tres")
    word = {"maxtres": "maxtresperjob", "maxtresmins": "maxtresminsperjob", "mintres": "mintresperjob"}.get(
        field, field
    )
    if limit["qos"]:
        holder = f"qos where name={limit['qos']}"
    elif limit["user"]:
        holder = f"user where name={limit['user']} account={limit['account']} cluster=alpha"
    else:
        holder = f"account where name={limit['account']} cluster=alpha"
    return f"modify {holder} set {word}={f'{tres}=' if tres else ''}{int(amount)}"
