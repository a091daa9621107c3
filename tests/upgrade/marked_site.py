"""The Slurm around a recorded site that has every lasting mark: its configuration, past jobs and associations."""

import json
from datetime import UTC, datetime, timedelta

from tests.lab.job_rows import job

CONF = {"with_safe": "AccountingStorageEnforce=associations,limits,qos,safe", "without_safe": ""}
COLUMNS = (
    "account",
    "user",
    "parentname",
    "share",
    "maxwall",
    "maxjobs",
    "grpjobs",
    "grpsubmitjobs",
    "grptres",
    "grptresmins",
    "comment",
)


def _ten_hours(day, account, **tres):
    start = datetime(2024, 1, day, tzinfo=UTC)
    return job(start, start + timedelta(hours=10), account=account, **tres)


# The usage cache holds the days of these, because a job has ended well after them.
CACHED_JOBS = [_ten_hours(2, "steered", cpu=85, gres_gpu=1), _ten_hours(3, "spent"), _ten_hours(4, "proj-2", cpu=10)]
NEWEST_JOB = _ten_hours(9, "physics")


def set_default_times(lab):
    for partition in ("main", "debug"):
        lab.run("scontrol", "update", f"PartitionName={partition}", "DefaultTime=10")


def associations(lab):
    """What is set on each association of alpha, by account or account/user, in the order of the tree."""
    query = "show", "assoc", "cluster=alpha", "woplimits", f"format={','.join(COLUMNS)}"
    found = {}
    for line in lab.run("sacctmgr", "-nP", *query).stdout.splitlines():
        account, user, *cells = line.split("|")
        if account != "root":
            name = f"{account}/{user}".rstrip("/")
            found[name] = {column: cell for column, cell in zip(COLUMNS[2:], cells, strict=True) if cell}
    return found


def _setting(column, cell):
    if column == "comment":
        return f'comment="{cell}"'
    return f"{column.removesuffix('name')}={cell}"


def restore_associations(lab, folder):
    """Makes Slurm as the release left it, with sacctmgr alone."""
    recorded = json.loads((folder / "associations.json").read_text())
    commands = []
    for name, values in recorded.items():
        account, _, user = name.partition("/")
        subject = f"user {user} account={account}" if user else f"account {account}"
        settings = " ".join(_setting(column, cell) for column, cell in values.items())
        commands.append(f"add {subject} cluster=alpha {settings}\n")
    for cluster, user, account in json.loads((folder / "snapshot.json").read_text())["defaults"]:
        commands.append(f"modify user where name={user} cluster={cluster} set defaultaccount={account}\n")
    done = lab.run("sacctmgr", "-i", stdin="".join(commands), check=False)  # a default that is right already exits 1
    restored = associations(lab)
    assert restored == recorded, f"{restored}\n{done.stderr}"
    return recorded
