from datetime import UTC, datetime, timedelta

import pytest

from sacctsync.allocations.balance import balances


def cpu(cluster):
    [balance] = balances(cluster.site, cluster.live).values()
    return balance.tres["cpu"]


@pytest.mark.parametrize(
    ("keys", "time", "start", "end"),
    [
        ({}, "2027-02-15T00:00Z", "2027-01-01T00:00+01:00", "2027-04-01T00:00+02:00"),
        ({}, "2027-03-31T22:00Z", "2027-04-01T00:00+02:00", "2027-07-01T00:00+02:00"),
        ({"every": "year", "from": "2025-10-01"}, "2027-02-15T00:00Z", "2026-10-01T00:00+02", "2027-10-01T00:00+02"),
        ({"every": "month", "from": "2027-01-31"}, "2027-03-05T00:00Z", "2027-02-28T00:00+01", "2027-03-31T00:00+02"),
        ({"until": "2027-02-20"}, "2027-02-15T00:00Z", "2027-01-01T00:00+01:00", "2027-02-21T00:00+01:00"),
    ],
)
def test_periods_follow_the_sites_calendar(cluster, keys, time, start, end):
    cluster.files.settings(timezone="Europe/Berlin")
    cluster.grant(**keys)
    period = cluster.site.tree("alpha")["lab"].allocation.period(datetime.fromisoformat(time))
    assert period == (datetime.fromisoformat(start), datetime.fromisoformat(end))


@pytest.mark.parametrize(("used_before", "carried"), [(0, 250), (900, 100), (1200, 0)])
def test_what_is_carried_is_capped_and_never_negative(cluster, used_before, carried):
    cluster.grant(carry_over="25%", **{"from": "2026-07-01"})  # the first period is unused, and is not carried twice
    cluster.use(used_before, "2026-12-31")
    cluster.use(40, "2027-01-01")
    assert (cpu(cluster).carried, cpu(cluster).left) == (carried * 60, (960 + carried) * 60)


def test_nothing_is_carried_into_the_first_period(cluster):
    cluster.grant({"from": "2027-01-01"}, carry_over="100%")
    assert cpu(cluster).carried == 0


def test_an_older_accounts_first_allocation_carries_only_from_its_own_first_period(cluster):
    cluster.files.accounts({"lab": {"share": 5}})
    cluster.apply()
    cluster.use(100, "2026-11-01")
    cluster.grant(carry_over="100%")
    for _ in range(2):
        assert cpu(cluster).carried == 0
        cluster.apply()
    cluster.at("2027-04-01")
    assert cpu(cluster).carried == 1000 * 60


def test_an_extra_counts_in_the_period_of_its_date(cluster):
    dates = {"2026-12-31": "7h", "2027-01-01": "100h", "2027-03-31": "-30min", "2027-04-01": "9h"}
    cluster.grant(extra=[{"cpu": amount, "date": date} for date, amount in dates.items()])
    assert cpu(cluster).granted == 1100 * 60 - 30


def test_the_forecast_goes_by_the_last_four_weeks_and_ends_with_the_period(cluster):
    cluster.grant()
    cluster.use(280, "2027-02-01")
    assert cpu(cluster).runs_out is None
    cluster.use(620, "2027-01-02")
    assert cpu(cluster).runs_out == datetime(2027, 2, 15, tzinfo=UTC) + timedelta(days=10)


def test_an_override_and_a_template_give_an_allocation(cluster):
    cluster.files.settings(templates="templates.yaml")
    cluster.files.write("templates.yaml", "small: {allocation: {cpu: 1.5h, mem: 2G h, every: Year}}")
    cluster.files.accounts("lab: {template: small, beta: {allocation: {billing: 90 minutes, every: month}}}")
    assert cluster.site.tree("alpha")["lab"].allocation.grants[0].amounts == {"cpu": 90, "mem": 2048 * 60}
    assert cluster.site.tree("beta")["lab"].allocation.grants[0].amounts == {"billing": 90}


def test_show_gives_the_terms_with_their_line(files, offline):
    files.accounts("lab:\n  from: 2026-10-01\n  contact: pi@example.org\n  allocation: {cpu: 1000h, every: year}\n")
    lines = [" ".join(line.split()) for line in offline("show", "lab").stdout.splitlines()]
    assert "allocation = 1,000 h of cpu, every year, from 2026-10-01 # accounts.yaml:4" in lines
    assert "contact = pi@example.org # accounts.yaml:3" in lines


def test_the_fields_in_tres_minutes_take_hours(cluster):
    cluster.files.accounts("lab: {grptresmins: {cpu: 10h, gres/gpu: 90, mem: 1G}, maxtresmins: cpu=0.5h}")
    cluster.apply()
    assert cluster.values("grptresmins", "maxtresmins") == [{"cpu": 600, "gres/gpu": 90, "mem": 1024}, {"cpu": 30}]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("    node: 1000", "write 1000h or 1000min"),
        ("    node: 100k h", "not an amount of use"),
        ("    node: 1,500h", "not an amount of use"),
        ("    node:", "expected one amount"),
        ("    node: -5h", "only an extra may be"),
        ("    gpu: 5h", "did you mean 'gres/gpu'"),
        ("    energy: 5h", "cannot be granted"),
        ("    carry_over: 101%", "more than 100%"),
        ("    carry_over: 0.25", "not a percentage"),
        ("    cary_over: 5%", "did you mean 'carry_over'"),
        ("    warn: [0%]", "above 0%"),
        ("    used_up: kill", "expected stop, warn"),
        ("    until: 2026-01-01", "is before from"),
        ("    extra: [{cpu: 5h, date: 2026-09-30}]", "outside every period"),
        ("    extra: [{cpu: 5h}]", "date: this key is required"),
        ("    extra: [{cpu: 5, date: 2026-10-01}]", "has no unit"),
        ("    extra: [{node: 5h, date: 2026-10-01}]", "does not grant"),
        ("    extra: [{cpu: -11h, date: 2026-10-01}]", "take away more"),
        ("  grptresmins: {cpu: 5}", "covers cpu"),
        ("  temporary: [{grptresmins: {cpu: 5}, until: 2030-01-01}]", "covers cpu"),
        ("  contact: [pi]", "not a mail address"),
        ('  contact: "pi@example.org\\nBcc: x@example.org"', "not a mail address"),
    ],
)
def test_bad_input_is_named_with_its_line(files, offline, line, message):
    files.accounts(f"lab:\n  allocation:\n    cpu: 10h\n    every: year\n    from: 2026-10-01\n{line}\n")
    [problem] = offline("validate", code=1).stderr.splitlines()
    assert "accounts.yaml:6" in problem
    assert message in problem


@pytest.mark.parametrize(
    ("allocation", "message"),
    [
        ("{cpu: 5h}", "add 'from'"),
        ("{every: year}", "grants nothing"),
        ("{cpu: 5h, from: 2026-10-01, carry_over: 5%}", "needs a next period"),
        ("1000h", "expected a mapping"),
    ],
)
def test_an_incomplete_allocation_is_refused(files, offline, allocation, message):
    files.accounts(f"lab:\n  allocation: {allocation}\n")
    [problem] = offline("validate", code=1).stderr.splitlines()
    assert "accounts.yaml:2" in problem
    assert message in problem


def test_an_untracked_tres_is_named_with_its_line(cluster, offline):
    cluster.files.accounts("lab:\n  allocation:\n    every: year\n    gres/fpga: 5h\n")
    problem = offline("plan", *cluster.snapshot(), code=1).stderr
    assert "accounts.yaml:4: allocation: Slurm does not track gres/fpga" in problem
