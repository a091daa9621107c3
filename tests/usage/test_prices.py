"""Each second of a job counts at the usage factor that its QOS had then."""

import json

import pytest

from tests.lab.job_rows import job
from tests.usage.asking import ago, day


def changed(asking, command, time):
    """Makes a change, and moves its row of the transaction log into the past."""
    asking.lab.spoiled = True
    asking.lab.sacctmgr(command)
    asking.rows.date_last_change(time)


@pytest.mark.all_versions
def test_a_free_weekend_and_a_new_price_leave_other_days_alone_even_after_the_log_is_purged(asking, site, lab):
    asking.rows.add(job(ago(12), ago(8), cpu=2), job(ago(2), ago(2, 1), "bob"))
    assert asking.members() == {"alice": 192, "bob": 1}  # the days that are to be cut are now in the cache
    (site.folder / "state/usage-history.json").unlink(missing_ok=True)
    changed(asking, "modify qos normal set usagefactor=0", ago(11, 18))
    changed(asking, "modify qos normal set usagefactor=-1", ago(9, 6))
    changed(asking, "modify qos normal set usagefactor=3", ago(2, 0.5))
    asking.rows.add(job(ago(1, 1), ago(1, 2), "carol", "quantum"))
    expected = {"alice": 2 * (42 + 18), "bob": 0.5 + 1.5, "carol": 3}
    assert asking.members() == expected
    assert asking.hours("--since", day(11), "--until", day(11)) == 2 * 18

    site.write("snapshot.json", site.in_process("snapshot"))
    asking.rows.sql("delete from txn_table")  # as PurgeTXNAfter does
    assert asking.members("--state", "snapshot.json") == asking.members() == expected
    asking.cache.unlink()
    assert asking.members() == expected

    # A change whose row no run has seen counts from the run that notices it.
    lab.sacctmgr("modify qos normal set usagefactor=5")
    asking.rows.sql("delete from txn_table")
    assert asking.members() == asking.members() == expected

    site.write("state/usage-history.json", '{"format": 1, "kind": "usage history", "qos": {"1": ["normal", []]}}')
    assert "usage-history.json cannot be used" in asking.why_unknown()


def test_applying_a_new_factor_neither_stops_nor_reopens_an_account(asking, site, lab):
    lab.spoiled = True
    lab.sacctmgr("add user alice account=biology cluster=alpha")
    asking.rows.add(job(ago(9), ago(9, 68)), job(ago(9), ago(9, 120), "alice", "biology"))
    asking.allocate(cpu="100h")
    for factor in (1, 2, 0):
        site.qos({"normal": {"usagefactor": factor}})
        site.apply()
        assert (asking.hours(), asking.hours(name="biology")) == (68, 120)
        stops = {
            name: any(row.strip("|") for row in lab.show(f"assoc account={name} format=grpjobs,grptres,grptresrunmins"))
            for name in ("physics", "biology")
        }
        assert stops == {"physics": False, "biology": True}


@pytest.mark.all_versions
def test_a_qos_keeps_its_price_when_it_is_deleted_and_its_name_is_used_again(asking, lab):
    changed(asking, "add qos cheap usagefactor=0.5", ago(15))
    asking.rows.add(job(ago(9), ago(9, 8), qos="cheap"))
    changed(asking, "delete qos cheap", ago(8))
    assert asking.members() == {"alice": 4}
    changed(asking, "add qos cheap usagefactor=4", ago(7))
    asking.rows.add(job(ago(6), ago(6, 1), "bob", qos="cheap"))
    for _ in ("with what the earlier reading kept", "from the log alone"):
        assert asking.members() == {"alice": 4, "bob": 4}
        (asking.site.folder / "state/usage-history.json").unlink()

    asking.rows.sql("delete from txn_table")
    changed(asking, "modify qos cheap set usagefactor=2", ago(5))
    [warning] = asking.report("physics")["warnings"]
    assert f"use under qos cheap before {day(5)} 00:00 counts at the default usage factor" in warning
    assert asking.report("biology")["warnings"] == []


def test_a_snapshot_without_earlier_factors_counts_at_its_own(asking, site, lab):
    lab.sacctmgr("add qos dear usagefactor=3")
    asking.rows.add(job(ago(9), ago(9, 2), qos="dear"))
    snapshot = json.loads(site.in_process("snapshot"))
    del snapshot["job_usage"]["alpha"]["history"]
    site.write("snapshot.json", json.dumps(snapshot))
    assert asking.hours("--state", "snapshot.json") == 6
