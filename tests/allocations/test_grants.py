"""Several grants, money and edits of the past, as the commands tell them."""

import json

import pytest

from sacctsync.allocations.balance import balances
from sacctsync.allocations.letters import letters
from sacctsync.monitoring.metrics import _of_status
from sacctsync.review.saved_plan import digests
from sacctsync.status.compute import compute_status

MONTHLY = {"cpu": "100h", "every": "month", "from": "2026-12-01"}
PAID = {"cpu": "50h", "from": "2027-01-10", "reason": "order 77"}
PRICES = [{"from": "2026-01-01", "cpu": "0.02", "gres/gpu": "0.80"}, {"from": "2027-02-10", "cpu": "0.025"}]


def granting(cluster, *grants, **keys):
    cluster.files.accounts({"lab": {"share": 5, "allocation": {"grants": [*grants], **keys}}})


@pytest.fixture
def usage(cluster, offline):
    def usage(*words):
        [entry] = json.loads(offline("usage", "lab", *words, *cluster.snapshot(), "--format", "json").stdout)[
            "accounts"
        ]
        return entry

    return usage


def in_hours(figures):
    return [figures[name] / 60 for name in ("granted", "used", "left")]


def warnings(cluster):
    return [str(warning) for warning in cluster.plan().warnings if "this edit" in str(warning)]


def test_free_hours_go_first_and_paid_ones_outlast_the_period(cluster, usage, offline):
    granting(cluster, PAID, MONTHLY)
    cluster.apply()
    cluster.use(120, "2027-01-20")
    cluster.use(10, "2027-02-02")
    cpu = usage()["tres"]["cpu"]
    assert (in_hours(cpu), cpu["carried"]) == ([100, 10, 120], 30 * 60)
    assert [
        (it["from"][:10], it["until"] and it["until"][:10], it["reason"], *in_hours(it)) for it in cpu["grants"]
    ] == [
        ("2027-02-01", "2027-03-01", None, 100, 10, 90),
        ("2027-01-10", None, "order 77", 50, 20, 30),
    ]
    assert [in_hours(it) for it in usage("--at", "2027-01-01")["tres"]["cpu"]["grants"]] == [
        [100, 100, 0],
        [50, 20, 30],
    ]
    for words in (["lab"], [], ["lab", "--format", "html"]):
        assert "order 77" in offline("usage", *words, *cluster.snapshot()).stdout
    assert "leaves 120 h of cpu" in offline("plan", *cluster.snapshot()).stdout
    assert "= 50 h of cpu, from 2027-01-10 (order 77)" in offline("show", "lab").stdout


def test_an_overdraft_does_not_eat_credit_that_is_bought_later(any_cluster, usage, offline):
    cluster = any_cluster
    granting(cluster, MONTHLY, PAID | {"from": "2027-02-16"})
    cluster.apply()
    cluster.use(170, "2027-02-02")
    cluster.apply()
    assert (cluster.values("grpjobs"), in_hours(usage()["tres"]["cpu"])) == ([0], [100, 170, -70])

    cluster.at("2027-02-17")
    cluster.apply()
    assert cluster.values("grpjobs", "grptresmins") == [None, {"cpu": (170 + 50) * 60}]
    assert (in_hours(usage()["tres"]["cpu"]), usage()["overdraft"]) == ([150, 170, 50], {"cpu": 70 * 60})
    assert "allocation-used-up" not in offline("status", *cluster.snapshot(), "--format", "json").stdout


def test_contacts_are_told_afresh_after_a_new_grant(cluster):
    topics = []
    cluster.use(170, "2027-02-02")
    for grants in ([MONTHLY], [MONTHLY, PAID | {"from": "2027-02-01 12:00", "cpu": "1h"}]):
        cluster.files.accounts({"lab": {"contact": "pi@example.org", "allocation": {"grants": grants}}})
        topics += [letter.topic for letter in letters(cluster.site, ("alpha",), balances(cluster.site, cluster.live))]
    assert len(set(topics)) == 2


@pytest.mark.parametrize(
    ("time", "stops"),
    [
        ("2026-11-15", [0, None]),
        ("2027-01-15", [None, None]),
        ("2027-02-15", [None, None]),
        ("2027-03-15", [None, {"gres/gpu": 0}]),
        ("2027-04-15", [None, None]),
    ],
)
def test_a_tres_binds_from_its_first_grant_on_unless_one_lifts_it(cluster, time, stops):
    gpus = {"gres/gpu": "5h", "from": "2027-02-01", "until": "2027-02-28"}
    granting(cluster, MONTHLY, gpus, {"gres/gpu": "unlimited", "from": "2027-04-01"})
    cluster.at(time)
    cluster.apply()
    assert cluster.values("grpjobs", "grptres") == stops


def test_use_before_the_first_grant_of_a_tres_is_shown_and_not_charged(cluster, usage, offline):
    granting(cluster, MONTHLY, {"gres/gpu": "5h", "from": "2027-02-10"})
    cluster.use(30, "2027-02-02", tres="gres/gpu")
    cluster.use(1, "2027-02-11", tres="gres/gpu")
    assert in_hours(usage()["tres"]["gres/gpu"]) == [5, 31, 4]
    assert usage()["users"][0]["tres"]["gres/gpu"]["used"] == 31 * 60
    text = offline("usage", "lab", *cluster.snapshot()).stdout
    assert "20%" in text
    assert "30 h of gres/gpu of its use is not charged" in text


@pytest.mark.parametrize(
    ("template", "own", "hours"),
    [
        (MONTHLY, {"grants": [PAID]}, 150),
        ({"grants": [MONTHLY]}, {"grants": [PAID]}, 150),
        ({"grants": [MONTHLY]}, PAID, 150),
        ({"grants": [MONTHLY]}, PAID | {"grants": []}, 50),
        ({"grants": [MONTHLY]}, {"extra": [{"cpu": "7h", "date": "2027-02-03"}]}, 107),
        (MONTHLY, PAID, 50),
    ],
)
def test_a_templates_grants_and_an_accounts_add_up(cluster, usage, template, own, hours):
    cluster.files.settings(templates="templates.yaml")
    cluster.files.write("templates.yaml", {"base": {"allocation": template}})
    cluster.files.accounts({"lab": {"template": "base", "allocation": own}})
    assert usage()["tres"]["cpu"]["left"] == hours * 60


def test_credit_is_unknown_while_use_since_its_start_is(cluster):
    granting(cluster, MONTHLY, PAID)
    cluster.first_day = "2027-01-05"  # after the start of the month whose hours went before the credit
    assert [hold.code for hold in cluster.plan().held] == ["usage-unknown"]


def test_an_edit_of_a_past_period_is_named_once_and_next_years_amount_is_not(cluster, offline):
    granting(cluster, MONTHLY)
    cluster.apply()
    granting(cluster, MONTHLY | {"until": "2027-02-28"}, MONTHLY | {"cpu": "200h", "from": "2027-03-01"})
    assert warnings(cluster) == []
    granting(cluster, MONTHLY | {"cpu": "200h"})
    figures = "2 past periods of account lab: the one from 2027-01-01 had 100 h of cpu, and now has 200 h of cpu"
    assert figures in "".join(offline("plan", *cluster.snapshot()).__dict__.values())
    cluster.apply()
    assert warnings(cluster) == []


def test_an_edit_of_a_members_past_period_is_named(cluster):
    def members(everyone, **own):
        users = {"ann": None, "bob": None, "eve": None} | {user: {"allocation": it} for user, it in own.items()}
        cluster.files.accounts({"lab": {"members": {"allocation": everyone}, "users": users}})

    less, more, unlimited = MONTHLY | {"cpu": "50h"}, MONTHLY | {"cpu": "200h"}, {"cpu": "unlimited"}
    members(MONTHLY, eve=unlimited)
    cluster.apply()
    assert warnings(cluster) == []
    members(MONTHLY, eve=less, newcomer=less)  # neither had an allocation
    assert warnings(cluster) == []
    members(more, ann=less, eve=unlimited)
    had = "of account lab: the one from 2027-01-01 had 100 h of cpu, and now has"
    assert sorted(warning.partition("this edit changes ")[2] for warning in warnings(cluster)) == [
        f"2 past periods of member ann {had} 50 h of cpu",
        f"2 past periods of the members {had} 200 h of cpu",
    ]
    cluster.apply()
    assert warnings(cluster) == []


@pytest.fixture
def customer(cluster):
    cluster.files.settings(currency="EUR", prices={"external": PRICES, "cheap": [{"from": "2026-01", "cpu": "0.001"}]})
    lab = {"prices": "external", "allocation": {"money": "50.00", "from": "2027-01-01"}}
    cluster.files.accounts({"lab": lab, "sub": {"parent": "lab"}, "poor": {"parent": "lab", "prices": "cheap"}})
    cluster.apply()
    return cluster


def test_money_is_weighted_hours_at_the_price_of_their_day_and_stops_jobs(customer, usage, offline):
    customer.use(100.25, "2027-01-09")  # 2.005, which rounds up
    customer.use(100, "2027-02-10", account="sub")
    customer.use(10, "2027-02-11", tres="gres/gpu")  # its price has stayed
    customer.use(1000, "2027-02-11", account="poor")
    entry = usage()
    assert [entry["tres"]["money"][name] for name in ("granted", "used", "left")] == [50, 13.51, 36.49]
    assert {it["account"]: it["tres"]["money"]["used"] for it in entry["sub_accounts"]} == {"sub": 2.5, "poor": 1}
    assert (entry["currency"], entry["enforcement"]["by"]) == ("EUR", "stopping")
    assert "36.49" in offline("usage", "lab", *customer.snapshot(), "--format", "html").stdout
    assert not any(change.fields for change in customer.apply().changes)
    assert customer.values("grpjobs", "grptresmins") == [None, None]

    customer.use(1459.6, "2027-02-12")
    assert "leaves no money, with 50.00 of 50.00 EUR used" in offline("plan", *customer.snapshot()).stdout
    customer.apply()
    assert customer.values("grpjobs") == [0]
    assert "50.00 of 50.00 EUR are used" in offline("status", *customer.snapshot()).stdout
    site = customer.site
    status = compute_status(site.settings, site, customer.live, customer.groups(site))
    samples = (sample for metric in _of_status(status) for sample in metric.samples)
    of_money = {sample.name: sample.value for sample in samples if sample.labels.get("tres") == "money"}
    assert of_money["sacctsync_allocation_money_granted"] == of_money["sacctsync_allocation_money_used"] == 50
    assert "sacctsync_quota_used_seconds" not in of_money


def test_a_review_sees_edits_of_grants_pools_and_prices(customer):
    credit = {"money": 5, "from": "2027-01-01"}
    allocations = [credit, credit | {"pooled": True}, *({"grants": [credit, PAID | {"cpu": h}]} for h in ("1h", "2h"))]
    seen = set()
    for prices in (PRICES, PRICES[:1]):
        customer.files.settings(prices={"external": prices})
        for allocation in allocations:
            customer.files.accounts({"lab": {"prices": "external", "allocation": allocation}})
            seen.add(digests(customer.site, ("alpha",))["allocation alpha lab"])
    assert len(seen) == 8


def test_an_edit_of_a_past_price_is_named_with_both_costs(customer):
    customer.use(100, "2027-01-09", account="sub")
    customer.files.settings(prices={"external": [*PRICES, {"from": "2027-02-01", "cpu": "9"}], "cheap": PRICES[:1]})
    assert warnings(customer) == []  # poor has used nothing
    customer.files.settings(prices={"external": [PRICES[0] | {"cpu": "0.03"}], "cheap": PRICES})
    [warning] = warnings(customer)
    assert "the past cost of account sub: on alpha, 2027-01 cost 2.00 EUR, and now costs 3.00 EUR" in warning
    customer.first_day = "2027-01-01"
    assert "cpu cost 0.02 and now costs 0.03; the cost on alpha is unknown" in "".join(warnings(customer))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  allocation: {money: '5,000', from: 2026-01-01}", "not an amount of money"),
        ("  allocation: {money: 1.005, from: 2026-01-01}", "not an amount of money"),
        ("  allocation: {money: -5, from: 2026-01-01}", "negative"),
        ("  allocation: {money: 5, from: 2026-01-01}", "needs a price list"),
        ("  prices: externl", "did you mean 'external'"),
        ("  allocation: {grants: [{cpu: 5h}]}", "add 'from'"),
        ("  allocation: {grants: [{cpu: 5, every: year}]}", "has no unit"),
        ("  allocation: {grants: [{cpu: 5h, from: 2026-02-30}]}", "is not a day"),
        ("  allocation: {grants: [{cpu: 5h, from: 2026-02-02, until: 2026-02-01}]}", "is before from"),
        ("  allocation: {grants: [{cpu: 5h, every: year, pooled: true}]}", "move it out of this grant"),
        ("  allocation: {every: year, grants: [{cpu: 5h, from: 2026-01-01}]}", "every belongs to a grant"),
        ("  allocation: {grants: []}", "grants nothing"),
        ("  allocation: {grants: {cpu: 5h}}", "expected a list"),
        ("  beta: {allocation: {cpu: 5h, every: year, pooled: true}}", "move it out of this override"),
    ],
)
def test_a_bad_grant_is_named_with_its_line(files, offline, line, message):
    files.settings(currency="EUR", prices={"external": PRICES})
    files.accounts(f"lab:\n{line}\n")
    problems = offline("validate", code=1).stderr.splitlines()
    assert any("accounts.yaml:2" in problem and message in problem for problem in problems), problems


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("[{from: 2026-01-01, cpu: '0,02'}]", "expected the price of an hour"),
        ("[{from: 2026-01-01, cpu: -1}]", "expected the price of an hour"),
        ("[{from: 2026-01-01, cpu: .nan}]", "expected the price of an hour"),
        ("[{from: 2026-01-01, gpu: 1}]", "did you mean 'gres/gpu'"),
        ("[{from: 2026-13-01, cpu: 1}]", "is not a day"),
        ("[{from: 2026-01-01 12:00, cpu: 1}]", "leave out the time"),
        ("[{cpu: 1}]", "from: this key is required"),
        ("[{from: 2026-01-01, cpu: 1}, {from: 2026-01, cpu: 2}]", "two lines are from 2026-01-01"),
        ("[]", "expected lines with a day and prices"),
        ("[{from: 2026-01-01, cpu: 1}]", "say in which currency"),
    ],
)
def test_a_bad_price_is_named_with_its_line(files, offline, lines, message):
    files.accounts("lab:\n")
    files.write("sacctsync.yaml", f"timezone: UTC\nprices: {{external: {lines}}}\n")
    problems = offline("validate", code=1).stderr.splitlines()
    assert any("sacctsync.yaml:2" in problem and message in problem for problem in problems), problems


@pytest.mark.parametrize(
    ("home", "other", "default"),
    [({}, ["alice"], "other"), ({}, [], "sub"), ({"users": ["alice"], "closed": True}, [], "home")],
)
def test_a_default_moves_to_a_priced_account_only_if_the_user_has_no_other(cluster, home, other, default):
    cluster.files.settings(currency="EUR", prices={"external": PRICES}, prune=["users"])
    accounts = {
        "home": {"share": 5, "users": ["alice"]},
        "other": {"share": 2, "users": other},
        "acme": {"share": 90, "prices": "external"},
        "sub": {"parent": "acme", "share": 90, "users": ["alice"]},
    }
    cluster.files.accounts(accounts)
    cluster.apply()
    assert cluster.state.defaults["alpha", "alice"] == "home"
    cluster.files.accounts(accounts | {"home": {"share": 5, **home}})
    cluster.apply()
    assert cluster.state.defaults["alpha", "alice"] == default
