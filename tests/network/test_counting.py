"""The arithmetic and the formats. The tables here are composed, not captured."""

import csv
import json
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sacctsync.model.release import Release
from sacctsync.network.counting import AccountTraffic, Amounts, Series, Traffic
from sacctsync.network.profiles import parse_series
from sacctsync.network.report import traffic_csv, traffic_json, traffic_text

HEADER = "Step,Node,ElapsedTime,EpochTime,PacketsIn,PacketsOut,InMB,OutMB\n"


@pytest.mark.parametrize(("release", "times"), [((22, 5), 1), ((24, 11), 2), ((26, 11), 2)])
@given(st.integers(1, 10**9), st.integers(1, 10**9), st.integers(28, 65536))
def test_swapped_and_sound_profiles_read_alike(release, times, received, sent, size):
    mib_in, mib_out = received * size / 2**20, sent * size / 2**20
    sound = f"0,n1,1,9,{received},{sent},{mib_in:.6f},{mib_out:.6f}\n"
    inward, outward = received * times, sent * times
    swapped = f"1,n1,1,9,{inward * size},{outward * size},{inward / 65536:.6f},{outward / 65536:.6f}\n"
    read = [series.samples[0][1] for series in parse_series(HEADER + sound + swapped, Release(release, release))]
    assert read == [pytest.approx((received, sent, mib_in, mib_out), rel=0, abs=1e-6)] * 2


@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.integers(1, 60), st.integers(1, 7), st.integers(0, 5)), max_size=6),
    st.integers(0, 60),
)
def test_each_second_of_a_node_counts_once(steps, since):
    account, seconds = AccountTraffic(), set()
    for node, start, period, count in steps:  # every node receives one packet a second
        samples = [(start + n * period, Amounts(packets_in=period if n else 0)) for n in range(count + 1)]
        account.add_profile([Series(node, samples)], since)
        seconds |= {(node, second) for second in range(max(start, since), start + count * period)}
    assert account.amounts.packets_in == pytest.approx(len(seconds))


def traffic_of(*accounts):
    traffic = Traffic(datetime(2026, 1, 1, tzinfo=UTC))
    for account in accounts:
        traffic.accounts["alpha", account].jobs = 1
    return traffic


@pytest.mark.parametrize("name", ["=1+1", "+a", "-a", "@a", "\t=a", " =a"])
def test_no_cell_is_a_formula(name):
    assert list(csv.reader(traffic_csv(traffic_of(name)).splitlines()))[1][1] == f"'{name}"


def test_the_busiest_comes_first_and_no_profile_is_not_zero():
    traffic = traffic_of("idle", "lab")
    traffic.accounts["alpha", "lab"].add_profile([Series("n1", [(1, Amounts()), (2, Amounts(2048, 5, 3, 0.25))])], 0)
    assert traffic_csv(traffic).splitlines()[1:] == ["alpha,lab,1,1,2048,5,3.0,0.25", "alpha,idle,1,0,,,,"]
    assert [row["mib_in"] for row in json.loads(traffic_json(traffic))["accounts"]] == [3, None]
    assert [line.split() for line in traffic_text(traffic).splitlines()[3:5]] == [
        ["alpha", "lab", "1", "1", "2,048", "5", "3.00", "0.25"],
        ["alpha", "idle", "1", "0", "-", "-", "-", "-"],
    ]


@pytest.mark.parametrize("since", ["7", "soon", "2026-13-01", "2999-01-01", "99999999999w", "1960-01-01", ""])
def test_a_bad_since_is_wrong_usage(offline, since):
    assert "--since" in offline("network", "--since", since, code=64).stderr
