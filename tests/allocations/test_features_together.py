"""Where two kinds of budget meet."""

import json
from dataclasses import replace

import pytest

from sacctsync.allocations.balance import Books, balances
from sacctsync.allocations.posted import binding_rows, posted_balances
from sacctsync.daemon.countdown import countdowns
from sacctsync.model.controller import Job
from sacctsync.model.state import Key
from sacctsync.render.usage.posted import balances_table
from sacctsync.status.compute import compute_status
from sacctsync.status.scope import Scope

HOURS = {"cpu": "10h", "every": "quarter"}
PRICES = {"external": [{"from": "2026-01-01", "cpu": "1"}]}
CREDIT = {"money": 10, "from": "2027-01-01"}


def running(account, hours, qos="normal"):
    return Job("1", account, "alice", qos=qos, state="running", minutes=900, seconds_left=hours * 3600, tres={"cpu": 1})


def entry_of(cluster, offline):
    [entry] = json.loads(offline("usage", "lab", *cluster.snapshot(), "--format", "json").stdout)["accounts"]
    return entry


def rows_of(cluster, *scope):
    site = cluster.site
    [found] = compute_status(site.settings, site, cluster.live, cluster.groups(site), *scope).clusters
    return found.associations


def hours_to_the_next_run(cluster):
    [countdown] = countdowns(cluster.site, cluster.live)
    return (countdown.runs_out - cluster.now.timestamp()) / 3600


def rename(cluster, entry):
    cluster.files.accounts({"new": entry | {"renamed_from": "lab"}})
    return cluster.apply()


def test_a_qos_with_a_quota_of_its_own_leaves_only_the_stop(cluster, offline):
    cluster.files.qos({"own": {"grptresmins": {"cpu": "5000h"}}})
    cluster.grant({"qos": ["normal", "own"]}, cpu="10h", node="99h")
    cluster.apply()
    cluster.jobs = (running("lab", 14, "own"),)
    told = entry_of(cluster, offline)["enforcement"]
    assert (told["by"], told["can_overdraw"]["cpu"]) == ("stopping", 4 * 60)
    assert "qos own" in told["cause"]
    [lab] = (row for row in rows_of(cluster) if row.account == "lab")
    assert {it.tres: it.enforced_by for it in lab.quotas} == {"cpu": "stopping", "node": "limit"}
    assert hours_to_the_next_run(cluster) == pytest.approx(10)
    cluster.use(10, qos="own")
    cluster.apply()
    assert cluster.values("grpjobs") == [0]


def test_money_beside_hours_is_not_said_to_have_a_limit(cluster, offline):
    cluster.files.settings(currency="EUR", prices=PRICES)
    cluster.grant({"prices": "external"}, money=10)
    cluster.apply()
    told = entry_of(cluster, offline)["enforcement"]
    assert (told["by"], told["cause"]) == ("stopping", "Slurm cannot count money")


def test_status_has_a_members_one_balance_on_each_of_their_partitions(cluster):
    users = {"alice": {"partitions": ["main", "debug"]}}
    cluster.files.accounts({"lab": {"members": {"allocation": HOURS}, "users": users}})
    cluster.apply()
    cluster.use(4)
    quotas = [quota for row in rows_of(cluster, Scope(users=frozenset({"alice"}))) for quota in row.quotas]
    assert [(it.used, it.enforced_by) for it in quotas] == [(240, "stopping")] * 2


def test_a_members_money_has_its_currency(cluster, offline):
    cluster.files.settings(currency="EUR", prices=PRICES)
    cluster.files.accounts({"lab": {"prices": "external", "members": {"allocation": CREDIT}, "users": ["alice"]}})
    cluster.apply()
    assert entry_of(cluster, offline)["currency"] == "EUR"
    assert "10.00 EUR" in offline("show", "lab").stdout


@pytest.mark.parametrize("member", ["", "alice"])
def test_jobs_that_still_run_under_the_old_name_hold_hours_of_the_new(cluster, member):
    entry = {"users": ["alice"]} | ({"members": {"allocation": HOURS}} if member else {"allocation": HOURS})
    cluster.files.accounts({"lab": entry})
    cluster.apply()
    cluster.jobs = (running("lab", 6),)
    rename(cluster, entry)
    assert cluster.state.associations[Key("alpha", "new", member)]["grptresmins"] == {"cpu": 4 * 60}
    posted = posted_balances(cluster.live, binding_rows(cluster.live, "alice"))
    assert [(it.holder.account, it.figure.left) for it in posted] == [("new", 10 * 60)]
    cluster.jobs = (running("lab", 14),)
    assert hours_to_the_next_run(cluster) == pytest.approx(10)


def test_a_new_name_keeps_what_an_idle_period_carried_over(cluster):
    entry = {"users": ["alice"], "allocation": HOURS | {"carry_over": "50%"}}
    cluster.files.accounts({"lab": entry})
    cluster.apply()
    cluster.at("2027-04-15")
    cluster.apply()
    assert cluster.values("grptresmins") == [{"cpu": 15 * 60}]
    rename(cluster, entry)
    assert cluster.values("grptresmins", account="new") == [{"cpu": 15 * 60}]


def test_an_edit_of_the_past_is_named_across_a_new_name(cluster):
    cluster.files.settings(currency="EUR", prices=PRICES)
    entry = {"users": ["alice"], "prices": "external", "allocation": HOURS | {"from": "2026-10-01"}}
    cluster.files.accounts({"lab": entry})
    cluster.apply()
    cluster.use(3, "2027-01-09")
    plan = rename(cluster, entry | {"allocation": entry["allocation"] | {"cpu": "20h"}})
    assert ["had 10 h of cpu, and now has 20 h" in it.message for it in plan.warnings] == [True]
    cluster.files.settings(prices={"external": [{"from": "2026-01-01", "cpu": "2"}]})
    [warning] = cluster.plan().warnings
    assert "of account new: on alpha, 2027-01 cost 3.00 EUR, and now costs 6.00 EUR" in warning.message


@pytest.mark.parametrize(
    ("entry", "used"),
    [
        ({"members": {"allocation": HOURS}}, 10),
        ({"allocation": HOURS | {"used_up": {"set": {"grpjobs": 1}}}}, 10),
        ({"allocation": CREDIT, "prices": "external"}, 9),
    ],
)
def test_records_that_have_vanished_give_nothing_back(cluster, entry, used):
    cluster.files.settings(currency="EUR", prices=PRICES)
    cluster.files.accounts({"lab": {"users": ["alice"], **entry}})
    cluster.apply()
    cluster.use(used)
    cluster.apply()
    cluster.lose_the_records()
    plan = cluster.plan()
    assert (plan.changes, [item.code for item in plan.held]) == ((), ["usage-unknown"])


def test_a_grant_of_nothing_is_no_sign_of_use_on_a_new_cluster(cluster):
    cluster.enforce = ("limits",)
    cluster.grant(**{"gres/gpu": "0h"})
    cluster.apply()
    assert cluster.plan().held == ()


@pytest.mark.parametrize(
    "allocation",
    [
        HOURS | {"grants": [{"cpu": "50h", "from": "2026-11-01"}]},
        HOURS | {"until": "2027-01-31", "used_up": {"set": {"grpjobs": 1}}},
    ],
)
def test_an_outage_holds_no_allocation_that_is_in_force_already(cluster, allocation):
    cluster.files.accounts({"lab": {"allocation": allocation}})
    cluster.use(30, "2026-12-01")
    cluster.apply()
    down = {"controllers": {}, "outages": {"alpha": "it does not answer"}}
    assert cluster.plan(**down).held == ()
    cluster.grant(cpu="11h")
    assert [item.code for item in cluster.plan(**down).held] == ["controller-down"]


def test_a_members_pool_has_each_cluster_on_which_they_have_it(cluster):
    pooled = {"users": ["alice"], "members": {"allocation": HOURS | {"pooled": True}}}
    cluster.files.settings(clusters=["alpha", "beta", "gamma"])
    cluster.files.accounts(
        {"lab": pooled | {"beta": {"allocation": HOURS}, "gamma": {"members": {"allocation": HOURS}}}}
    )
    cluster.apply()
    assert list(Books(cluster.site, cluster.live).meter(Key("alpha", "lab", "alice")).charges) == ["alpha", "beta"]


def test_a_pool_of_money_is_unknown_where_a_snapshots_cluster_is_left_out(cluster):
    cluster.files.settings(currency="EUR", prices=PRICES, clusters=["alpha", "beta"])
    cluster.files.accounts({"lab": {"prices": "external", "allocation": CREDIT | {"pooled": True}}})
    cluster.apply()
    cluster.jobs = (running("lab", 1),)
    site, live = cluster.site, cluster.live
    live = replace(live, controllers=dict.fromkeys(["alpha", "beta"], live.controllers["alpha"]))
    status = compute_status(site.settings, site, live, cluster.groups(site))
    assert "allocation-unknown" in {finding.code for finding in status.findings}
    assert all(found.unknown for found in balances(site, live).values())


@pytest.mark.parametrize(
    ("grant", "what", "when"),
    [(CREDIT, "of money", "no next period"), ({"cpu": "10h", "every": "year"}, "of cpu", "2028-01-01")],
)
def test_why_goes_by_the_grant_that_is_used_up(cluster, offline, grant, what, when):
    cluster.files.settings(currency="EUR", prices=PRICES)
    grants = [grant, {"gres/gpu": "5h", "every": "month"}]
    cluster.files.accounts({"lab": {"users": ["alice"], "prices": "external", "allocation": {"grants": grants}}})
    cluster.use(10)
    cluster.apply()
    job = Job("7", "lab", "alice", qos="normal", pending=True, state="pending", minutes=5, tres={"cpu": 1})
    cluster.jobs = (replace(job, reason="AssocGrpJobsLimit"),)
    said = " ".join(offline("why", "7", *cluster.snapshot()).stdout.split())
    assert f"has used up its allocation {what}" in said
    assert when in said


def test_a_members_money_needs_prices(files, offline):
    files.settings(currency="EUR", prices=PRICES)
    files.accounts("lab:\n  members: {allocation: {money: 5, every: month}}\nsub: {parent: lab, prices: external}")
    assert "accounts.yaml:2: allocation: money needs a price list" in offline("validate", code=1).stderr


def test_a_job_without_a_time_limit_does_not_shut_the_rest_of_its_pool(cluster):
    cluster.files.settings(clusters=["alpha", "beta"])
    cluster.grant(pooled=True)
    live, jobs = cluster.live, (running("lab", 6), replace(running("lab", 0), minutes=None, seconds_left=None))
    root = cluster.state.associations[Key("alpha", "root")]
    plan = cluster.plan(
        clusters=("alpha", "beta"),
        state=replace(cluster.state, associations={**cluster.state.associations, Key("beta", "root"): root}),
        controllers={**live.controllers, "beta": replace(live.controllers["alpha"], jobs=jobs)},
        job_usage=dict.fromkeys(["alpha", "beta"], live.job_usage["alpha"]),
    )
    assert plan.after.associations[Key("alpha", "lab")]["grptresmins"] == {"cpu": 994 * 60}


def test_a_members_allocation_gets_the_warnings_of_an_accounts(cluster):
    allocation = HOURS | {"pooled": True, "extra": [{"cpu": "1h", "date": "2026-06-01"}]}
    cluster.files.accounts({"lab": {"from": "2027-01-01", "users": ["alice"], "members": {"allocation": allocation}}})
    cluster.apply()
    state = replace(cluster.state, associations={**cluster.state.associations, Key("beta", "lab"): {}})
    said = " ".join(it.message for it in cluster.plan(state=state, known_clusters=("alpha", "beta")).warnings)
    assert "counts no use on beta" in said
    assert "the extra of 2026-06-01 is outside every period" in said


def test_the_login_node_names_the_qos_to_fall_back_on(cluster):
    cluster.files.qos("low:")
    cluster.files.accounts({"lab": {"users": ["alice"], "allocation": HOURS | {"used_up": {"fallback_qos": "low"}}}})
    cluster.use(11)
    cluster.apply()
    posted = posted_balances(cluster.live, binding_rows(cluster.live, "alice"))
    [row] = balances_table(posted, cluster.now, None).rows
    assert row[-1] == "used up; only jobs under qos low start"
