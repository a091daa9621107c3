"""Several rows for one account."""

from datetime import UTC, datetime

import pytest

from sacctsync.run.inputs import Inputs

ENTRY = """
    "{id}":
      for_each: {row: grants.csv}
      share: "{share}"
      users: "{members}"
      from: "{start}"
      until: "{end}"
      allocation:
        cpu: "{hours}h"
        grants: [{cpu: 5h, from: 2020-01-01, reason: welcome}]
"""
HEADER = "id,share,members,hours,start,end\n"
ROWS = """a,20,alice,200,2022-01-01,2022-12-31
a,10,alice,100,2021-01-01,2021-12-31
a,10,bob,100,2021-01-01,2021-12-31
a,30,carol,30,2022-03-01,2022-03-31
a,40,bob,400,2024-01-01,2024-12-31
"""


@pytest.fixture
def load(files):
    def load(rows, entry=ENTRY):
        files.settings(timezone="UTC")
        files.write("grants.csv", HEADER + rows)
        files.accounts(entry)
        return Inputs(config=files.folder / "sacctsync.yaml").site()

    return load


@pytest.mark.parametrize(
    ("day", "share", "members", "hours", "until", "is_closed"),
    [
        ("2020-06-01", 10, ["alice", "bob"], 5, "2022-12-31", True),
        ("2021-06-01", 10, ["alice", "bob"], 105, "2022-12-31", False),
        ("2022-01-01", 20, ["alice"], 205, "2022-12-31", False),
        ("2022-03-15", 30, ["alice", "carol"], 235, "2022-12-31", False),
        ("2023-06-01", 20, ["alice"], 0, "2022-12-31", True),
        ("2024-06-01", 40, ["bob"], 405, "2024-12-31", False),
    ],
)
def test_each_row_is_a_grant_and_the_one_in_force_says_the_rest(load, day, share, members, hours, until, is_closed):
    time = datetime.fromisoformat(day).replace(tzinfo=UTC)
    site = load(ROWS).at(time)
    account = site.tree("alpha")["a"]
    assert (account.fields["share"].value, sorted(account.users)) == (share, members)
    assert (account.fields["until"].value, bool(account.fields["closed"].value)) == (until, is_closed)
    assert account.allocation.granted(time) == {"cpu": hours * 60}
    assert datetime(2022, 3, 1, tzinfo=UTC) in [due.time for due in site.due]


def test_rows_whose_dates_are_the_allocations_alone(load):
    entry = """
        "{id}":
          for_each: {row: grants.csv}
          share: "{share}"
          beta: {allocation: {billing: "{hours}h", from: "{start}", until: "{end}"}}
    """
    time = datetime(2021, 6, 1, tzinfo=UTC)
    account = load(ROWS, entry).at(time).tree("beta")["a"]
    assert (account.fields["share"].value, account.allocation.granted(time)) == (10, {"billing": 6000})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,11,bob,5,2021-01-01,2021-06-30", "grants.csv:7:2: a is given twice, and share is '11'"),
        ("a,50,bob,lots,2019-01-01,2019-12-31", "grants.csv:7:4"),
        ("a,50,bob,,2019-01-01,2019-12-31", "the amount is empty"),
        ("a,50,bob,5,2019-12-01,2019-01-31", "is before from"),
    ],
)
def test_a_wrong_row_holds_the_account_though_it_is_not_in_force(load, row, cause):
    assert cause in load(f"{ROWS}{row}\n").generated.left_out["a"]
