"""Times the reading of job records beside the bare sacct, on real Slurm 26.05. Needs root.

python -m bench.usage [JOBS [ALLOCATIONS]]

The bare sacct asks for the same columns. A later `usage` and a daemon run are compared with the same command without
jobs or allocations. For the statement, every account has credit.
"""

import copy
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from bench.live import bare, sacctsync
from bench.sites import measure, report
from tests.lab.job_rows import JobRows
from tests.lab.site import COMMAND, Site
from tests.lab.slurm import NEWEST, Lab

DAYS, MEMBERS = 90, 10
COLUMNS = "JobIDRaw,Submit,Start,End,Suspended,ElapsedRaw,State,AllocTRES,AssocID,QOSRAW,User,Partition,WCKey,Account"
PRICES = {"external": [{"from": "2020-01-01", "cpu": "0.02", "gres/gpu": "0.80"}]}


def write_accounts(site, count, **keys):
    def account(number):
        users = [f"user{number}-{member}" for member in range(MEMBERS)]
        return {"share": 10, "users": users} | copy.deepcopy(keys)

    site.accounts({f"lab{number}": account(number) for number in range(count)})


def add_jobs(lab, jobs, start, now):
    """Of up to four hours each, spread evenly over the time and at random over the members.

    A tenth run in a partition with GPUs, and a quarter have a WCKey.
    """
    JobRows(lab).sql(f"""
        create table payers (n int auto_increment primary key)
            select id_assoc, acct from alpha_assoc_table where user like 'user%';
        set @payers = (select count(*) from payers);
        set @gpu = (select concat(',', id, '=1') from tres_table where type = 'gres' and name = 'gpu');
        insert into alpha_job_table (id_job, id_assoc, account, id_qos, state, time_submit, time_eligible, time_start,
            time_end, tres_alloc, `partition`, wckey, job_name, nodelist, nodes_alloc)
        select seq, id_assoc, acct, 1, 3, began, began, began, least({now}, began + 60 + crc32(-seq) % 14400),
            concat('1=', cpus, ',2=', cpus * 2000, ',4=1,5=', cpus, if(seq % 10, '', @gpu)),
            if(seq % 10, 'main', 'gpu'), if(seq % 4, '', 'tides'), 'job', 'n1', 1
        from (select seq, {start} + seq * {now - start} div {jobs + 1} as began, 1 + seq % 32 as cpus
              from seq_1_to_{jobs}) as job join payers on n = 1 + crc32(seq) % @payers order by seq;
        analyze table alpha_job_table""")


def best(site, *words):
    return min(sacctsync(site, *words) for _ in range(3))


def main(jobs=1_000_000, allocations=1000):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        lab = Lab(NEWEST, home)
        site = Site(Path(folder), lab)
        site.settings(timezone="UTC", metrics={"listen": "off", "textfile": "metrics.prom"})
        write_accounts(site, allocations)
        try:
            lab.up()
            sacctsync(site, "apply", "--yes")
            now = int(time.time())
            start = (now // 86400 - DAYS) * 86400
            plain_run, plain_usage = best(site, "daemon", "--once"), best(site, "usage")
            add_jobs(lab, jobs, start, now)
            first_day = datetime.fromtimestamp(start, UTC).date()
            hours = {"cpu": "90000h", "gres/gpu": "900h", "every": "year", "from": first_day}
            write_accounts(site, allocations, allocation=hours)
            (site.folder / "state/usage-alpha.cache").unlink(missing_ok=True)

            query = ("-aXDnP", "--noconvert", f"--starttime=uts{start}", f"--format={COLUMNS}")
            sacct = min(bare(lab, "sacct", *query) for _ in range(2))
            first, memory = measure([*COMMAND, "usage"], cwd=site.folder, env=site.env)
            report(f"First usage, {jobs:,} jobs", first, "one sacct", sacct, ("at most", 1.5))
            report("Its memory, or that of its sacct", memory, "the goal", 300, ("at most", 1), "MiB")
            sacctsync(site, "apply", "--yes")
            for words, plain in ((["usage"], plain_usage), (["daemon", "--once"], plain_run)):
                later = best(site, *words)
                work = f"What the jobs and allocations add to a later {words[0]} of {later:.2f} s"
                report(work, later - plain, "one sacct", sacct, ("at most", 0.1))

            site.settings(timezone="UTC", currency="EUR", prices=PRICES)
            write_accounts(site, allocations, prices="external", allocation={"money": 9000, "from": first_day})
            by = ["usage", "--since", str(first_day), "--by", "month,account,partition"]
            for work, words in (("A month's statement", ["statement"]), (f"usage --by, over {DAYS} days", by)):
                report(f"{work}, from the cache", best(site, *words), "one sacct", sacct, ("at most", 0.15))
        finally:
            lab.down()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
