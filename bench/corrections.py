"""Times a daemon run in which every allocation needs a new limit, on real Slurm 26.05. Needs root.

python -m bench.corrections [ALLOCATIONS]
"""

import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from bench.live import SAMPLE, bare_session, sacctsync
from bench.sites import report, report_floor
from tests.lab.job_rows import JobRows
from tests.lab.site import Site
from tests.lab.slurm import NEWEST, SAFE, Lab

DAY = 86400


def write_site(site, count):
    first_day = datetime.fromtimestamp(time.time() - 30 * DAY, UTC).date()

    def account(number):
        hours = {"cpu": "1000000h", "every": "year", "from": str(first_day)}
        return {"share": 10, "users": [f"a{number}", f"b{number}"], "allocation": hours}

    site.settings(timezone="UTC", metrics={"listen": "off", "textfile": "metrics.prom"})
    site.accounts({f"proj{number}": account(number) for number in range(count)})


def add_jobs(lab):
    """One for each member, which has just ended. The controller has not counted it, as if that use had decayed.

    Each account uses between 1% and 5% of its hours, and no two the same, so that each limit needs its own command.
    """
    now = int(time.time())
    JobRows(lab).sql(f"""
        set @newest = (select coalesce(max(id_job), 0) from alpha_job_table);
        insert into alpha_job_table (id_job, id_assoc, account, id_qos, state, time_submit, time_eligible, time_start,
            time_end, tres_alloc, `partition`, wckey, job_name, nodelist, nodes_alloc)
        select @newest + id_assoc, id_assoc, acct, 1, 3, {now - 3600}, {now - 3600}, {now - 3600}, {now},
            concat('1=', 6000 + id_assoc, ',4=1'), 'main', '', 'job', 'n1', 1
        from alpha_assoc_table where user not in ('', 'root')""")


def limits(lab):
    return set(lab.show('assoc cluster=alpha user="" woplimits format=account,grptresmins')) - {"root|"}


def bare_edits(site, lab, count, empty):
    """Each command costs a commit. One command for all is what would be left if they all got the same limit."""
    names = [f"proj{number}" for number in range(0, count, max(1, count // SAMPLE))]
    edit = "modify account where name={} cluster=alpha set grptresmins=cpu={}".format
    for calls, commands in (
        ("a bare modify for each", [edit(name, 1) for name in names]),
        ("one bare modify for all", [edit(",".join(names), 2)]),
    ):
        seconds = bare_session(site, lab, commands) / len(names) * count
        report_floor(f"{calls} ({len(names)} timed)", seconds, "an empty plan", empty)


def main(count=5000):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        lab = Lab(NEWEST, home, conf=SAFE)
        site = Site(Path(folder), lab)
        write_site(site, count)
        try:
            lab.up()
            sacctsync(site, "apply", "--yes")
            before = limits(lab)
            add_jobs(lab)
            ours = sacctsync(site, "daemon", "--once")
            if (corrected := len(limits(lab) - before)) != count:
                raise SystemExit(f"only {corrected} of {count} limits were corrected")
            empty = min(sacctsync(site, "plan", "--exit-code") for _ in range(3))
            report(f"A daemon run that corrects {count:,} allocations", ours, "an empty plan", empty, ("at most", 2))
            bare_edits(site, lab, count, empty)
        finally:
            lab.down()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
