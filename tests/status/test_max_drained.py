"""MaxDrainedTres, as Slurm 26.11's source reads it. That version has not been run."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.status.drained import parse_max_drained

SUFFIXES = {"": 1, "k": 1024, "KiB": 1024, "KB": 1000, "M": 2**20, "gb": 10**9, "T": 2**40, "PB": 10**15}
PLAIN = st.dictionaries(st.sampled_from(["cpu", "mem"]), st.tuples(st.integers(0, 10**9), st.just("")))
GRES = st.dictionaries(
    st.sampled_from(["gres/gpu", "gres/gpu:a100", "gres/bandwidth:lustre"]),
    st.tuples(st.integers(0, 9999), st.sampled_from(list(SUFFIXES))),
)


@given(PLAIN, GRES, st.sampled_from([str, str.upper]))
def test_every_valid_entry_is_a_limit(plain, gres, case):
    entries = plain | gres
    text = ",".join(f"{name}:{count}{suffix}" for name, (count, suffix) in entries.items())
    assert parse_max_drained(case(text)) == ({name: n * SUFFIXES[unit] for name, (n, unit) in entries.items()}, {})


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("mem:8G", "plain number of MiB"),
        ("cpu:-1", "plain number of threads"),
        ("gres/gpu:25%", "no percentages"),
        ("gpu:1", "gres/NAME"),
        ("gres/gpu", "NAME:COUNT"),
        ("gres/gpu:", "NAME:COUNT"),
        ("gres/gpu:a100", "not a count"),
        ("gres/gpu:99999P", "too large"),
        ("GRES/NIC:2", "an earlier entry"),
    ],
)
def test_an_entry_that_slurm_ignores_leaves_the_others(entry, cause):
    limits, ignored = parse_max_drained(f"gres/nic:1,{entry}")
    assert limits == {"gres/nic": 1}
    assert cause in ignored[entry]


@given(st.text(st.sampled_from("cpumemgres/:,019K%- ²")))
def test_each_entry_is_a_limit_or_is_ignored(text):
    limits, ignored = parse_max_drained(text)
    for entry in filter(None, map(str.strip, text.split(","))):
        assert entry in ignored or entry.lower().rpartition(":")[0] in limits
