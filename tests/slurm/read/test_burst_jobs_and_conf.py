"""The small readers, on composed text: what the lab cannot be made to print."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.model.controller import Buffer, Pool, SlurmConf
from sacctsync.model.units import format_size, format_time, parse_size
from sacctsync.slurm.read.jobs import parse_jobs
from sacctsync.slurm.read.scontrol.burst import parse_burst
from sacctsync.slurm.read.scontrol.conf import parse_conf

UNITS = {"": 1, "KB": 10**3, "MB": 10**6, "GB": 10**9, "TB": 10**12, "PB": 10**15}
UNITS |= {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40, "PiB": 2**50}
UNITS |= {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40, "P": 2**50}
BURST = """\
Name=datawarp DefaultPool=wlm Granularity=200GiB TotalSpace=6TB FreeSpace=4TB UsedSpace=2TB
  PoolName[0]=fast Granularity=1GiB TotalSpace=INFINITE FreeSpace=INFINITE UsedSpace=0 Novelty=1
  Flags=EnablePersistent
  Allocated Buffers:
    JobID=40_2(42) Account=two words CreateTime=2026-12-01T09:30:00 Partition=Main Pool=wlm QOS=normal Size={} \
State=staged-in UserID=Ana(1001)
    Name=keep Account=(null) CreateTime=2026-12-01T09:30:00 Partition=(null) Pool=wlm QOS=(null) Size=1 State=7 \
UserID=bo(1002)
  Per User Buffer Use:
    UserID=ana(1001) Used=1TiB
Name=lua DefaultPool=(null) Granularity=1 TotalSpace=0 FreeSpace=0 UsedSpace=0
"""


@given(st.integers(0, 16000), st.sampled_from(list(UNITS)), st.sampled_from([str, str.lower, str.upper]))
def test_every_suffix_of_a_size(count, suffix, case):
    assert parse_burst(BURST.format(case(f"{count}{suffix}"))).buffers[0].size == count * UNITS[suffix]


@pytest.mark.parametrize("text", ["", "GiB", "-1", "1.5G", "1B", "1EiB", "٣"])
def test_what_is_no_size(text):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(text)


def test_sizes_for_people():
    assert list(map(format_size, (0, 1023, 1536, 2**30, 10**12))) == ["0 B", "1023 B", "1.5 KiB", "1 GiB", "931.3 GiB"]


def test_pools_array_tasks_and_persistent_buffers():
    assert parse_burst(BURST.format("1TiB")) == (
        (Pool("datawarp", "wlm", 6 * 10**12, 4 * 10**12, 2 * 10**12), Pool("datawarp", "fast", None, None, 0)),
        (
            Buffer("40_2", "two words", "ana", "main", "datawarp", "wlm", 2**40, "staged-in"),
            Buffer("keep", "", "bo", "", "datawarp", "wlm", 1, "7"),
        ),
        (),
    )


def test_a_buffer_of_unreadable_size_is_kept_and_noted():
    burst = parse_burst(BURST.format("1EiB"))
    assert [buffer.name for buffer in burst.buffers] == ["40_2", "keep"]
    assert "Size=1EiB" in burst.unreadable[0]


@given(st.integers(0, len(BURST)), st.text(max_size=5))
def test_damaged_burst_text_is_no_crash(cut, noise):
    assert len(parse_burst(BURST.format("1")[:cut] + noise).buffers) <= 2


def row(job="7", limit="1-00:00:30", tres="cpu=2,mem=1.50G,node=1", reason="None"):
    cells = [
        job,
        "Phys",
        "Ana",
        "1001",
        "main,debug",
        "(null)",
        "PENDING",
        limit,
        limit,
        tres,
        "1",
        "1800000000",
        "13",
        reason,
    ]
    return "\x1f".join(cells) + "\x1e\n"


@given(st.text(st.characters(exclude_characters="\x1e")))
def test_a_job_s_reason_may_hold_anything(reason):
    jobs, unreadable = parse_jobs("CLUSTER: alpha\n" + row(reason=reason) + row("8"), {})
    assert [(job.id, job.account, job.user, job.qos, job.minutes) for job in jobs] == [
        (number, "phys", "ana", "", 1441) for number in "78"
    ]
    assert (jobs[0].tres, unreadable) == ({"cpu": 2, "mem": 1536, "node": 1}, ())


def test_a_job_with_unreadable_tres_is_kept_and_noted():
    (job,), unreadable = parse_jobs(row(limit="UNLIMITED", tres="cpu=many"), {})
    assert (job.id, job.minutes, job.tres, len(unreadable)) == ("7", None, {}, 1)


@given(st.integers(0, 10**9), st.integers(60, 86400))
def test_the_settings_of_decay(half_life, period):
    text = (
        f"AccountingStorageEnforce = associations,limits,safe\nPriorityDecayHalfLife   = {format_time(half_life)}\n"
        f"PriorityCalcPeriod      = {format_time(period)}\nPriorityFlags           = \n"
        "PriorityUsageResetPeriod = MONTHLY\n"
    )
    assert parse_conf(text) == (SlurmConf(half_life, period, "monthly", ("associations", "limits", "safe")), ())


def test_settings_that_are_missing_are_unknown_unless_priority_is_basic():
    conf, unreadable = parse_conf("PriorityType = priority/multifactor\n")
    assert (conf.half_life, conf.calc_period, len(unreadable)) == (None, None, 2)
    assert parse_conf("PriorityType = priority/basic\n")[0].half_life == 0
