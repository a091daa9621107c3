"""What these tests ask of Slurm and of the command."""

import json
from datetime import UTC, datetime, timedelta

from tests.lab.job_rows import job
from tests.lab.slurm import wait_until

LATER = "--begin=now+1hour"


def day(offset):
    """A date that is this many days from today."""
    return str((datetime.now(UTC) + timedelta(days=offset)).date())


def allocation(**keys):
    """One period, which has room for `ten_hours`."""
    return {"from": day(-5)} | {key.replace("gres_", "gres/"): value for key, value in keys.items()}


def ten_hours(account, **tres):
    """The record of a past job of alice."""
    start = datetime.now(UTC) - timedelta(days=2)
    return job(start, start + timedelta(hours=10), account=account, **tres)


def own(lab, name, columns):
    """What is set on one association, named as account, account/user or account/user/partition."""
    names = [*name.split("/"), "", ""][:3]
    rows = lab.show(f"assoc woplimits cluster=alpha account={names[0]} format=account,user,partition,{columns}")
    [values] = [cells[3:] for cells in (row.split("|") for row in rows) if cells[:3] == names]
    return "|".join(values)


def is_accepted(lab, user, options=""):
    """Whether sbatch would take such a job. None is left in the queue."""
    was_spoiled = lab.spoiled
    done = lab.try_submit(user, f"--test-only {options}")
    lab.spoiled = was_spoiled
    return done.returncode == 0


def let_start(lab, job):
    lab.run("scontrol", "update", f"job={job}", "starttime=now")


def starts(lab, job):
    """Waits until the job runs, or until a limit of an association holds it."""

    def verdict():
        state = lab.run("squeue", "-hj", job, "-o", "%T %r").stdout
        return state if state.startswith(("RUNNING", "PENDING Assoc")) else ""

    return wait_until(verdict, f"job {job} runs or is held by a limit").startswith("RUNNING")


def record_of(site):
    """The record of the last apply."""
    return site.folder / "state/applied.json"


def flagged_accounts(site):
    findings = json.loads(site.in_process("status", "--format", "json", code=None))["findings"]
    return {finding["account"] for finding in findings}


def waiting(items):
    return {(item["account"] or item["user"], item["code"]) for item in items}
