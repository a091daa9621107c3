"""What slurmdbd purges, and what it hides from an ordinary user."""

import json
import os
import subprocess
from contextlib import contextmanager

import pytest

from tests.lab.job_rows import job
from tests.lab.ordinary_user import AS_USER, USER
from tests.lab.site import COMMAND, Site
from tests.lab.slurm import SAFE
from tests.usage.asking import Asking, ago, day


@contextmanager
def slurmdbd_with(lab, lines):
    conf = lab.data / "etc/slurm/slurmdbd.conf"
    before = conf.read_text()
    for text in (f"{before}{lines}\n", before):
        conf.write_text(text)
        lab.stop("slurmdbd", "TERM")
        lab.start("slurmdbd")
        if text != before:
            yield


def as_user(site, *words, code=0):
    """By account: its CPU hours, each member's, and why they are unknown."""
    command = [*AS_USER, *COMMAND, "usage", "-c", "sacctsync.yaml", "--format", "json", *words]
    env = {**site.env, "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, cwd=site.folder, env=env, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout[:1]) == (code, "{"), done.stdout + done.stderr

    def hours(part):
        return (minutes := part["tres"]["cpu"]["used"]) and minutes / 60

    accounts = json.loads(done.stdout)["accounts"]
    return {a["account"]: (hours(a), {u["user"]: hours(u) for u in a["users"]}, a["unknown"]) for a in accounts}


@pytest.mark.all_versions
def test_purged_days_come_from_the_cache_or_are_unknown(asking, lab):
    asking.rows.add(job(ago(15), ago(15, 4)), job(ago(2), ago(2, 1)))
    assert asking.hours() == 5
    with slurmdbd_with(lab, "PurgeJobAfter=7days"):
        lab.run("sacctmgr", "-i", "archive", "dump", "purgejobafter=7days", "directory=/lab/tmp")
        assert len(lab.run("sacct", "-anX", "-S", day(30)).stdout.splitlines()) == 1
        assert asking.hours() == 5
        assert asking.hours("--since", f"{day(15)} 12:00") == 3  # a purged day cannot be cut anew, so it is halved
        asking.cache.unlink()
        assert "Slurm has purged job records from before" in asking.why_unknown()
        assert asking.hours("--since", day(5)) == 1


@pytest.mark.all_versions
def test_an_ordinary_user_gets_their_own_accounts_and_is_told_what_is_hidden(asking, site, lab):
    lab.sacctmgr("add user daemon account=quantum cluster=alpha")
    asking.rows.add(job(ago(9), ago(9, 2), "daemon", "quantum"), job(ago(9), ago(9, 3), "carol", "quantum"))
    asking.rows.add(job(ago(15), ago(15, 4)))
    span = ("--since", day(20))
    asking.cache.parent.mkdir()
    os.chown(asking.cache.parent, USER.pw_uid, USER.pw_gid)
    with slurmdbd_with(lab, "MaxQueryTimeRange=4-0"):
        assert as_user(site, *span) == {
            "physics": (9, {"alice": 4, "carol": 3, "daemon": 2}, None),
            "quantum": (5, {"carol": 3, "daemon": 2}, None),
        }
    for private in ("jobs", "accounts,users,usage"):
        with slurmdbd_with(lab, f"PrivateData={private}"):
            stored = asking.cache.read_bytes()
            used, members, cause = as_user(site, "quantum", *span, code=1)["quantum"]
            assert (used, members["daemon"], "PrivateData" in cause) == (None, 2, True)
            lab.sacctmgr("add coordinator account=quantum names=daemon")
            assert as_user(site, "quantum", *span)["quantum"] == (5, {"carol": 3, "daemon": 2}, None)
            assert asking.cache.read_bytes() == stored
            lab.sacctmgr("delete coordinator account=quantum names=daemon")


@pytest.mark.all_versions
def test_a_new_or_quiet_cluster_is_not_taken_for_a_private_one(asking, site, lab):
    lab.sacctmgr("add user daemon account=physics cluster=alpha")
    assert as_user(site) == {"physics": (0, {}, None)}
    asking.rows.add(job(ago(40), ago(40, 2)), job(ago(9), ago(9, 3), "daemon"))
    assert as_user(site) == {"physics": (3, {"daemon": 3}, None)}


def test_an_empty_answer_is_not_believed_where_slurm_shows_that_others_ran(asking, site, lab):
    lab.sacctmgr("add user daemon account=physics cluster=alpha")
    with slurmdbd_with(lab, "PrivateData=jobs"):
        columns = "creation_time,mod_time,id_tres,time_start,count,alloc_secs"
        for span in ("hour", "day"):  # as slurmdbd adds up the jobs of the whole cluster
            asking.rows.sql(
                f"insert into alpha_usage_{span}_table ({columns}) values (1,1,1,{ago(3).timestamp()},8,60)"
            )
        assert "PrivateData" in as_user(site, code=1)["physics"][2]
        asking.rows.sql("delete from alpha_usage_hour_table; delete from alpha_usage_day_table")
        lab.wait_for_job(lab.submit("alice"), "RUNNING")
        assert "PrivateData" in as_user(site, code=1)["physics"][2]


def test_use_is_unknown_while_slurm_records_no_jobs(tmp_path, lab_with):
    lab = lab_with(f"{SAFE}AccountingStorageEnforce=associations,limits,safe,nojobs")
    asking = Asking(Site(tmp_path, lab))
    asking.rows.add(job(ago(9), ago(9, 2)), job(ago(5), ago(5, 1)))
    assert "nojobs" in asking.why_unknown()
    assert asking.hours("--since", day(9), "--until", day(8)) == 2
    assert "nojobs" in asking.site.run("apply", "--yes", code=3).stdout
    assert set(lab.show("assoc account=physics format=grptresmins")) == {""}
