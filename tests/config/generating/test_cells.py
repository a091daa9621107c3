"""What the cells of an export come to, as portals and spreadsheets fill them."""

import json

import pytest

from sacctsync.run.inputs import Inputs

HOURS = """
    "{id}":
      for_each: {row: grants.csv}
      template: t
      share: 2
      allocation: {cpu: "{hours}h", gres/gpu: "{gpu}h", from: 2020-01-01, until: "{end}"}
"""


def allocation(files, account, cluster="alpha"):
    found = Inputs(config=files.folder / "sacctsync.yaml").site().tree(cluster)[account].allocation
    if not found:
        return None
    [grant] = found.grants
    return {tres: minutes // 60 for tres, minutes in grant.amounts.items()}, str(grant.dates.last)


def test_an_empty_amount_is_the_templates_and_the_rows_dates_still_count(files, templates):
    templates("t: {allocation: {cpu: 100h, gres/gpu: 0h, every: year}}")
    files.write("grants.csv", "id,hours,gpu,end\na,,,2021-06-30\nb,7,,2021-06-30\nc,,3,\n")
    files.accounts(HOURS)
    assert allocation(files, "a") == ({"cpu": 100, "gres/gpu": 0}, "2021-06-30")
    assert allocation(files, "b") == ({"cpu": 7, "gres/gpu": 0}, "2021-06-30")
    assert allocation(files, "c") == ({"cpu": 100, "gres/gpu": 3}, "None")


def test_an_empty_amount_for_one_cluster_is_the_accounts(files):
    files.write("grants.csv", "id,hours\na,\n")
    files.accounts("""
        "{id}":
          for_each: {row: grants.csv}
          allocation: {cpu: 5h, every: year}
          beta: {allocation: {cpu: "{hours}h", every: year, until: 2031-01-01}}
    """)
    assert allocation(files, "a", "beta") == ({"cpu": 5}, "2031-01-01")


@pytest.mark.parametrize(
    ("row", "error"),
    [
        ("a,,1,", "grants.csv:2:2: cpu: the amount is empty"),
        ("a,1,,", "grants.csv:2:3: gres/gpu: the amount is empty"),
        ("a,144.000,1,", "grants.csv:2:2: cpu: '144.000' can mean 144000 or 144;"),
        ("a,1,1.250,", "grants.csv:2:3: gres/gpu: '1.250' can mean 1250 or 1.25;"),
    ],
)
def test_an_amount_that_is_unknown_names_its_cell(files, templates, refused, row, error):
    templates("t: {share: 2}")
    files.write("grants.csv", f"id,hours,gpu,end\n{row}\n")
    assert error in refused(HOURS)


@pytest.mark.parametrize("limit", ['{cpu: "{n}"}', '"cpu={n}"'])
def test_a_limit_with_a_dot_before_three_digits_is_not_guessed(files, refused, limit):
    files.write("grants.csv", "id,n\na,1.000\n")
    assert "can mean 1000 or 1;" in refused(f'"{{id}}": {{for_each: {{row: grants.csv}}, grptres: {limit}}}')


def test_decimals_that_cannot_be_thousands_are_read(files, templates):
    templates("t: {share: 2}")
    files.write("grants.csv", "id,hours,gpu,end\na,1440.000,144.00,\n")
    files.accounts(HOURS)
    assert allocation(files, "a") == ({"cpu": 1440, "gres/gpu": 144}, "None")


def test_whole_numbers_may_be_written_as_floats(files, shown):
    files.write("grants.csv", "id,share,cpus\na,1200.0,1e+05\n")
    found = shown('"{id}": {for_each: {row: grants.csv}, share: "{share}", grptres: {cpu: "{cpus}"}}')["a"]
    assert (found["share"], found["grptres"]) == (1200, {"cpu": 100_000})


def test_a_failed_formula_closes_nothing(files, refused):
    files.write("grants.csv", "id,inactive\na,#REF!\n")
    assert "grants.csv:2:2: closed: '#REF!'" in refused('"{id}": {for_each: {row: grants.csv}, closed: "{inactive}"}')


def test_unlimited_lifts_the_amount_and_not_the_dates(files, templates, shown):
    templates("t: {allocation: {cpu: 100h, every: year}}")
    files.write("grants.csv", "id,hours,gpu,end\na,Unlimited,-1,2999-01-01\nb,-1,-1,2021-06-30\nc,-1,5,2021-06-30\n")
    closed = {name: own.get("closed") for name, own in shown(HOURS).items()}
    assert closed == {"a": False, "b": "it ended on 2021-06-30", "c": "it ended on 2021-06-30"}
    assert [allocation(files, name) for name in "abc"] == [None, None, ({"gres/gpu": 5}, "2021-06-30")]


def test_a_flag_closes_only_when_it_says_so(files, shown):
    flags = dict.fromkeys(["0", "N", "f", "no", "FALSE", "None"], False)
    flags |= dict.fromkeys(["1", "Y", "TRUE"], "no reason is given") | {"audit": "audit"}
    files.write("grants.csv", "id,inactive\n" + "".join(f"g{n},{flag}\n" for n, flag in enumerate(flags)))
    found = shown('"{id}": {for_each: {row: grants.csv}, share: 2, closed: "{inactive}"}')
    assert [own["closed"] for own in found.values()] == list(flags.values())


def test_the_dates_of_one_export_follow_the_date_order(files, shown):
    files.settings(date_order="day-first")
    files.write("grants.csv", "id,end\na,30/06/2031\nb,01/07/2031\nc,2026-12\nd,None\n")
    found = shown('"{id}": {for_each: {row: grants.csv}, share: 2, until: "{end}"}')
    assert [own.get("until") for own in found.values()] == ["2031-06-30", "2031-07-01", "2026-12-31", None]


@pytest.mark.parametrize(
    ("last", "accounts"),
    [("sum,bob", {"g1", "sum"}), ("Total,", {"g1"}), ("Total,12", {"g1"}), ("Total", {"g1"}), ("Sum:,bob", {"g1"})],
)
def test_a_last_row_that_starts_like_sums_counts_or_is_named(files, offline, last, accounts):
    files.write("grants.csv", f"id,members\ng1,alice\n{last}\n")
    files.accounts('"{id}": {for_each: {row: grants.csv}, share: 2, users: "{members}"}')
    done = offline("show", "--format", "json")
    assert set(json.loads(done.stdout)["*"]) == accounts
    assert ("grants.csv:3: this row is passed over" in done.stderr) == (accounts == {"g1"})
