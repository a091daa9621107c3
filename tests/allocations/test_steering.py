import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from sacctsync.allocations.balance import balances
from sacctsync.model.controller import Job, Partition, SlurmConf
from sacctsync.model.job_usage import Runaway
from sacctsync.model.state import Key
from sacctsync.monitoring.steering_dates import steering_dates
from sacctsync.run import hand_edits
from sacctsync.run.observe import slurm_of
from sacctsync.slurm.write.order import building_steps

GPU = {"gres/gpu": "10h"}
OUTAGE = {"controllers": {}, "outages": {"alpha": "no answer"}}


def by_hand(cluster, **values):
    key, rows = Key("alpha", "lab"), cluster.state.associations
    cluster.state = replace(cluster.state, associations={**rows, key: {**rows[key], **values}})


def test_the_limit_follows_decay_only_past_one_percent(any_cluster):
    cluster = any_cluster
    cluster.grant()
    cluster.apply()
    cluster.use(400)
    assert cluster.values("grptresmins") == [{"cpu": 60_000}]
    cluster.counts["lab"]["cpu"] -= 600
    assert cluster.plan().changes == ()
    cluster.counts["lab"]["cpu"] -= 1
    [change] = cluster.apply().changes
    assert (change.fields, change.is_routine) == ({"grptresmins": ({"cpu": 60_000}, {"cpu": 59_399})}, True)


def test_an_edit_and_a_new_period_count_however_small(cluster):
    cluster.grant()
    cluster.apply()
    cluster.grant(cpu="1001h")
    [change] = cluster.apply().changes
    assert (cluster.values("grptresmins"), change.is_routine) == ([{"cpu": 60_060}], False)
    cluster.use(1)
    cluster.at("2027-04-01")
    cluster.apply()
    assert cluster.values("grptresmins") == [{"cpu": 60_120}]


def test_running_jobs_add_one_calculation_period_and_their_steps_are_no_drift(cluster):
    cluster.files.qos({"dear": {"usagefactor": 2}})
    cluster.grant(cpu="10h")
    cluster.apply()
    cluster.jobs = (Job("1", "lab", "alice", qos="dear", tres={"cpu": 8}), Job("2", "lab", "bob", pending=True))
    cluster.grant(cpu="11h")
    cluster.apply()
    assert cluster.values("grptresmins") == [{"cpu": 660 + 8 * 2 * 5}]
    cluster.use(1.3)
    cluster.counts.clear()  # the controller has yet to count it
    assert cluster.plan().changes == ()


def test_the_cap_on_dear_jobs_follows_the_balance_and_goes_with_the_factor(any_cluster):
    cluster = any_cluster
    cluster.files.qos({"dear": {"usagefactor": 4}})
    cluster.grant({"qos": ["normal", "dear"]})
    cluster.apply()
    assert cluster.values("maxtresmins") == [{"cpu": 15_000}]
    cluster.use(500)
    assert [change.is_routine for change in cluster.apply().changes] == [True]
    assert cluster.values("maxtresmins") == [{"cpu": 7_500}]
    cluster.files.qos({"dear": {"usagefactor": 1}})
    cluster.apply()
    assert cluster.values("maxtresmins") == [None]
    assert "maxtresmins" not in cluster.state.qos["normal"]


def test_each_account_caps_its_own_dearest_qos(cluster):
    cluster.files.qos({"dear": {"usagefactor": 4}, "dearer": {"usagefactor": 8}})
    allocation = {"cpu": "1000h", "every": "quarter"}
    lists = {"lab": ["dear"], "other": ["normal", "dearer"]}
    cluster.files.accounts({name: {"share": 5, "qos": qos, "allocation": allocation} for name, qos in lists.items()})
    cluster.apply()
    assert [cluster.values("maxtresmins", account=name) for name in lists] == [[{"cpu": 15_000}], [{"cpu": 7_500}]]


@pytest.mark.parametrize(("granted", "limit"), [("40h", None), ("72h", {"cpu": 4320})])
def test_no_limit_is_set_if_a_job_without_a_time_limit_could_never_fit(cluster, granted, limit):
    cluster.partitions = (Partition("main"),)
    cluster.grant(cpu=granted)
    cluster.apply()
    assert cluster.values("grptresmins") == [limit]


def test_dear_jobs_get_no_cap_where_that_would_lift_a_limit_of_the_sites(cluster):
    cluster.files.qos({"dear": {"usagefactor": 4}})
    cluster.grant({"qos": ["normal", "dear"], "users": {"alice": {"maxtresmins": {"cpu": 90}}}})
    cluster.apply()
    assert cluster.values("maxtresmins") == [None]
    assert "maxtresmins" not in cluster.state.qos["normal"]


def test_a_limit_at_the_count_is_raised_while_anything_is_left(any_cluster):
    cluster = any_cluster
    cluster.grant()
    cluster.apply()
    cluster.use(999)
    cluster.counts["lab"]["cpu"] = 60_000
    cluster.apply()
    assert cluster.values("grptresmins") == [{"cpu": 60_060}]


@pytest.mark.parametrize("prune", [[], ["values"]])
def test_running_out_lifts_the_limit_and_keeps_declared_values(any_cluster, prune):
    cluster = any_cluster
    cluster.files.settings(prune=prune)
    cluster.grant({"grpjobs": 7, "grptresmins": {"node": 5}})
    cluster.apply()
    cluster.use(1000)
    plan = cluster.apply()
    assert cluster.values("grptresmins", "grpjobs", "grpsubmitjobs") == [{"node": 5}, 0, None]
    assert plan.changes[0].why.endswith("leaves no cpu, with 1,000 h of 1,000 h used")
    assert cluster.plan().unpruned == ()
    cluster.at("2027-04-01")
    cluster.apply()
    assert cluster.values("grptresmins", "grpjobs") == [{"cpu": 120_000, "node": 5}, 7]


def test_used_up_gpu_hours_stop_only_gpu_jobs(any_cluster):
    cluster = any_cluster
    cluster.grant({"grptres": {"cpu": 64}}, **GPU)
    cluster.apply()
    cluster.use(10, tres="gres/gpu")
    cluster.apply()
    assert cluster.values("grptresmins", "grptres", "grpjobs") == [{"cpu": 60_000}, {"cpu": 64, "gres/gpu": 0}, None]
    cluster.at("2027-04-01")
    cluster.apply()
    assert cluster.values("grptresmins", "grptres") == [{"cpu": 60_000, "gres/gpu": 1200}, {"cpu": 64}]


def test_jobs_wait_outside_the_dates(any_cluster):
    cluster = any_cluster
    cluster.grant(until="2027-05-31", **{"from": "2027-03-01"})
    for day, values in {"02-15": [None, 0], "03-01": [{"cpu": 60_000}, None], "06-01": [None, 0]}.items():
        cluster.at(f"2027-{day}")
        cluster.apply()
        assert cluster.values("grptresmins", "grpjobs") == values


def test_closing_and_running_out_do_not_undo_each_other(any_cluster):
    cluster = any_cluster
    cluster.use(1000)
    for closed, granted, values in [
        (True, "1000h", [0, 0]),
        (False, "1000h", [0, None]),
        (True, "1000h", [0, 0]),
        (True, "2000h", [0, 0]),
        (False, "2000h", [None, None]),
    ]:
        cluster.grant({"closed": closed}, cpu=granted)
        cluster.apply()
        assert cluster.values("grpjobs", "grpsubmitjobs") == values


@pytest.mark.parametrize("used", [0, 1000])
def test_nothing_changes_while_usage_or_the_controller_cannot_be_read(any_cluster, used):
    cluster = any_cluster
    cluster.files.settings(prune=["values"])
    cluster.use(used)
    cluster.grant()
    cluster.apply()
    cluster.grant(cpu="5000h")
    down = cluster.plan(controllers={}, outages={"alpha": "no answer"})
    assert down.changes == ()
    assert any("the limits stay as they are" in warning.message for warning in down.warnings)
    assert [(item.code, item.change.names.account) for item in down.held] == [("controller-down", "lab")]
    cluster.failure = "sacct failed"
    plan = cluster.plan()
    assert plan.changes == ()
    assert [(item.code, item.cause.endswith("sacct failed")) for item in plan.held] == [("usage-unknown", True)]


@pytest.mark.parametrize("terms", [{}, {"carry_over": "50%", "from": "2026-10-01"}, {"until": "2027-01-31"}])
def test_an_outage_holds_no_allocation_that_is_enforced_as_the_files_have_it(cluster, terms):
    cluster.grant(**terms)
    cluster.apply()
    assert cluster.plan(**OUTAGE).held == ()


@pytest.mark.parametrize(
    ("own", "endless", "stop"),
    [
        ({}, "grpjobs", {"grpjobs": 0}),
        ({"grpjobs": 5}, "grptres", {"grptres": {"cpu": 0}}),
        ({"grpjobs": 5, "grptres": {"cpu": 8}}, None, {"grpjobs": 0}),
    ],
)
def test_under_deny_on_limit_a_free_qos_gets_past_no_limit_on_minutes_and_none_of_the_sites(
    cluster, own, endless, stop
):
    cluster.partitions = (Partition("main"),)
    cluster.files.qos({"spare": {"usagefactor": 0}, "strict": {"flags": ["DenyOnLimit"]}})
    cluster.grant({"qos": ["normal", "spare", "strict"], "users": {"alice": own}})
    cluster.use(1000)
    plan = cluster.apply()
    assert cluster.state.qos["spare"].keys() - {"usagefactor", "description"} == {endless} - {None}
    assert cluster.values(*stop, "grptresrunmins") == [*stop.values(), None]
    for held in (plan.held, cluster.plan(**OUTAGE).held):
        assert [item.code for item in held] == ([] if endless else ["unstoppable"])


@pytest.fixture
def strict(cluster):
    """Where a QOS needs an endless grpjobs to get past a stop."""
    cluster.partitions = (Partition("main"),)
    cluster.files.qos({"spare": {"usagefactor": 0}, "cheap": {}, "strict": {"flags": ["DenyOnLimit"]}})
    return cluster


def accounts_with(cluster, **accounts):
    usable = {"share": 5, "qos": ["normal", "spare", "cheap", "strict"]}
    cluster.files.accounts({name: usable | keys for name, keys in accounts.items()})


def hours(**terms):
    return {"allocation": {"cpu": "1000h", "every": "quarter", **terms}}


def test_a_free_qos_loses_its_endless_limit_in_the_run_that_sets_one_in_place_of_a_stop(strict):
    accounts_with(strict, lab=hours(), other=hours(used_up={"set": {"grpjobs": 2}}))
    strict.apply()
    assert "grpjobs" in strict.state.qos["spare"]
    strict.use(1000, account="other")
    strict.apply()
    assert strict.values("grpjobs", account="other") == [2]
    assert "grpjobs" not in strict.state.qos["spare"]


def test_a_free_qos_loses_it_in_an_outage_too_and_the_stop_that_then_binds_it_is_named(strict):
    accounts_with(strict, lab=hours(), other={})
    strict.use(1000)
    strict.apply()
    assert strict.plan(**OUTAGE).changes == ()
    accounts_with(strict, lab=hours(), other={"grpjobs": 2})
    plan = strict.plan(**OUTAGE)
    assert "grpjobs" not in plan.after.qos["spare"]
    assert [item.code for item in plan.held] == ["unstoppable"]


@pytest.mark.parametrize(
    ("own", "endless"),
    [({}, "grpjobs"), ({"grpjobs": 5}, "grptres"), ({"grpjobs": 5, "grptres": {"cpu": 8}}, None)],
)
def test_a_fallback_gets_past_none_of_the_sites_limits(strict, own, endless):
    accounts_with(strict, lab=hours(used_up={"fallback_qos": "cheap"}), other=hours() | own)
    strict.use(1000)
    plan = strict.apply()
    assert strict.state.qos["cheap"].keys() - {"description"} == {endless} - {None}
    assert {item.code for item in plan.held} == (set() if endless else {"unstoppable"})


def test_a_stop_moves_to_another_limit_while_no_qos_overrides_either(cluster):
    def written_with(part):
        cluster.files.qos({"part": part})
        live = cluster.live
        plan = cluster.apply()
        return [step[1] for step in building_steps(plan.changes, live, plan)]

    cluster.partitions = (Partition("main", "part"),)
    cluster.files.qos({"part": {}})
    cluster.files.accounts({"over": {"share": 5, "closed": True}})
    cluster.apply()
    assert written_with({"grpjobs": 100}) == ["account", "qos"]
    assert written_with({"grptres": {"node": 9}}) == ["qos", "account"]


def test_a_qos_that_gets_a_limit_in_an_outage_may_be_a_partitions_and_override_a_stop(cluster):
    cluster.files.qos({"part": {}})
    cluster.files.accounts({"lab": {"share": 5, **hours()}, "over": {"share": 5, "closed": True}})
    cluster.use(1000)
    cluster.apply()
    cluster.files.qos({"part": {"grpjobs": 100}})
    plan = cluster.plan(**OUTAGE)
    assert [(item.change.subject.account, item.code) for item in plan.held] == [("lab", "controller-down")]
    assert plan.after.associations[Key("alpha", "over")]["grptres"] == {"node": 0}


@pytest.mark.parametrize("used", [400, 1000])
def test_records_that_have_vanished_grant_no_hours_anew(cluster, used):
    cluster.grant()
    cluster.apply()
    cluster.use(used)
    cluster.apply()
    cluster.counts["lab"]["cpu"] -= 6000
    cluster.lose_the_records()
    plan = cluster.plan()
    assert (plan.changes, [item.code for item in plan.held]) == ((), ["usage-unknown"])
    cluster.at("2027-04-01")
    assert cluster.apply().held == ()
    assert cluster.plan().held == ()


def test_records_that_have_vanished_leave_no_balance_on_the_cluster_known(cluster):
    accounts = {"lab": {"share": 5, "allocation": {"cpu": "1000h", "every": "quarter"}}, "other": {"share": 3}}
    cluster.files.accounts(accounts)
    cluster.apply()
    cluster.use(400)
    cluster.counts["lab"]["cpu"] -= 6000
    cluster.apply()
    cluster.lose_the_records()
    cluster.files.accounts(accounts | {"other": accounts["lab"] | {"share": 3}})
    assert cluster.plan().changes == ()
    assert [bool(found.unknown) for found in balances(cluster.site, cluster.live).values()] == [True, True]


def test_an_account_moves_in_on_a_cluster_that_has_been_idle(cluster):
    accounts = {"lab": {"share": 5, "allocation": {"cpu": "1000h", "every": "quarter"}}, "guest": {"share": 3}}
    cluster.files.accounts(accounts)
    cluster.apply()
    cluster.counts["guest"] = {"cpu": 9000}
    cluster.files.accounts(accounts | {"guest": {"share": 3, "parent": "lab"}})
    plan = cluster.plan()
    assert (plan.held, plan.after.associations[Key("alpha", "lab")]["grptresmins"]) == ((), {"cpu": 69_000})


def test_a_review_without_the_usage_does_not_stop_the_apply(any_cluster, offline):
    cluster = any_cluster
    cluster.files.accounts({"lab": {"share": 5}})
    cluster.apply()
    cluster.grant(every=None, **{"from": "2025-06-01"})
    review = offline("plan", *cluster.snapshot(), "--out", "plan.json", code=3).stdout
    assert "take the snapshot with --usage-since" in review
    cluster.first_day = "2025-06-01"
    done = offline("apply", "--dry-run", *cluster.snapshot(), "--plan", "plan.json")
    assert "leaves 1,000 h of cpu" in done.stdout


@pytest.mark.parametrize("code", ["usage-unknown", "controller-down"])
def test_no_account_moves_in_under_a_limit_that_cannot_be_raised(any_cluster, code):
    cluster = any_cluster
    lab = {"share": 5, "allocation": {"cpu": "1000h", "every": "quarter"}}
    accounts = {"lab": lab, "team": {"parent": "lab"}, "guest": {"share": 3}}
    cluster.files.accounts(accounts)
    cluster.apply()
    cluster.use(5000, day="2026-02-01", account="guest")
    cluster.failure = "sacct failed" if code == "usage-unknown" else ""
    live = {"controllers": {}, "outages": {"alpha": "no answer"}} if code == "controller-down" else {}

    cluster.files.accounts(accounts | {"guest": {"parent": "team", "share": 2}})
    plan = cluster.plan(**live)
    assert [change.fields for change in plan.changes] == [{"share": (3, 2)}]
    assert (plan.held[0].change.fields, plan.held[0].code) == ({"parent": ("root", "team")}, code)

    cluster.files.accounts(accounts | {"team": {"parent": "guest"}})
    assert [change.fields for change in cluster.plan(**live).changes] == [{"parent": ("lab", "guest")}]


def test_the_plan_names_the_runaway_jobs_that_an_allocation_does_not_count(cluster):
    cluster.grant()
    cluster.apply()
    runaways = (Runaway("7", "lab", "alice"), Runaway("8", "other", "bob"))
    usage = replace(cluster.live.job_usage["alpha"], runaways=runaways)
    [warning] = cluster.plan(job_usage={"alpha": usage}).warnings
    assert warning.message.startswith("not counted on alpha: job 7 (alice in lab), which")


def test_only_a_large_correction_asks_the_log_and_no_fault_there_stops_the_plan(any_cluster, monkeypatch):
    cluster, asked = any_cluster, []

    def unreadable(*question):
        asked.append(question)
        raise ValueError("a row of a new kind")

    def is_asked():
        plan = cluster.plan()
        assert plan.changes
        assert hand_edits.attributed(plan, cluster.live, cluster.site.settings, slurm_of(cluster.site.settings)) == plan
        return bool(asked)

    monkeypatch.setattr(hand_edits, "read_log", unreadable)
    cluster.grant({"grptresmins": {"node": 5}})
    cluster.apply()
    cluster.use(50)
    cluster.counts.clear()
    assert not is_asked()
    by_hand(cluster, grptresmins={"cpu": 90_000, "node": 5})
    assert is_asked()


@pytest.mark.parametrize("used", [0, 1000])
def test_the_limit_leaves_with_the_allocation_and_one_set_by_hand_returns(cluster, used):
    cluster.use(used)
    cluster.files.accounts({"lab": {"share": 5}})
    cluster.apply()
    by_hand(cluster, comment="ours", grptresmins={"cpu": 9, "node": 5})
    cluster.grant()
    cluster.apply()
    cluster.files.accounts({"lab": {"share": 5}})
    cluster.apply()
    assert cluster.values("grptresmins", "grpjobs", "comment") == [{"cpu": 9, "node": 5}, None, "ours"]


def test_without_marks_or_record_the_limit_is_named_as_left_in_place(cluster):
    cluster.without_comments()
    cluster.keeps_record = False
    cluster.grant()
    cluster.apply()
    cluster.files.accounts({"lab": {"share": 5}})
    assert [list(item.change.fields) for item in cluster.apply().unpruned] == [["grptresmins"]]


def test_without_marks_an_undeclared_value_is_not_overwritten(cluster):
    cluster.without_comments()
    cluster.grant()
    cluster.apply()
    by_hand(cluster, grpjobs=3)
    cluster.use(1000)
    assert [item.code for item in cluster.apply().held] == ["no-mark"]
    assert cluster.values("grptresmins", "grpjobs") == [{"cpu": 60_000}, 3]


def test_warn_sets_no_limit(any_cluster):
    cluster = any_cluster
    cluster.grant(**GPU)
    cluster.use(10, tres="gres/gpu")
    cluster.apply()
    cluster.grant(used_up="warn", **GPU)
    plan = cluster.apply()
    assert cluster.values("grptres", "grpjobs") == [None, None]
    if cluster.keeps_record:
        assert cluster.values("grptresmins") == [None]
    else:  # nothing tells the limit from one that was set by hand
        assert [list(item.change.fields) for item in plan.unpruned] == [["grptresmins"]]


@pytest.mark.parametrize(
    ("qos", "values", "held"),
    [
        ({"grpjobs": 9}, [None, None, {"node": 0}], []),
        ({"grpjobs": 9, "usagefactor": 0}, [None, 0, None], []),
        ({"grpjobs": 9, "grptres": {"node": 2}}, [{"cpu": 60_000}, 0, None], ["unstoppable"]),
    ],
)
def test_a_qos_that_overrides_the_stop(any_cluster, qos, values, held):
    cluster = any_cluster
    cluster.files.qos({"wide": qos})
    cluster.grant({"qos": ["normal", "wide"]})
    cluster.apply()
    cluster.use(1000)
    assert [item.code for item in cluster.apply().held] == held
    assert cluster.values("grptresmins", "grpjobs", "grptres") == values


def test_the_plan_warns_of_a_qos_quota(cluster):
    cluster.files.qos({"own": {"grptresmins": {"cpu": "5h"}}})
    cluster.grant({"qos": ["normal", "own"]})
    [quota] = (warning.message for warning in cluster.apply().warnings)
    assert "the grptresmins of qos own takes the place of the limit on cpu" in quota


def test_a_limit_that_would_end_jobs_is_lifted_even_while_the_use_is_unknown(any_cluster):
    cluster = any_cluster
    cluster.grant()
    cluster.apply()
    cluster.enforce, cluster.failure = ("limits",), "sacct failed"
    [change] = cluster.apply().changes
    assert "lacks safe" in change.why
    assert cluster.values("grptresmins", "grpjobs") == [None, None]
    cluster.failure = ""
    cluster.use(1000)
    cluster.apply()
    assert cluster.values("grptresmins", "grpjobs") == [None, 0]


def test_a_pull_request_says_what_a_change_leaves(cluster, offline):
    cluster.grant(cpu="10000h")
    cluster.use(2100)
    cluster.apply()
    cluster.grant(cpu="3300h")
    comment = offline("plan", *cluster.snapshot(), "--format", "markdown").stdout
    assert "leaves 1,200 h of cpu; runs out about 3 March" in comment


def test_a_new_usage_factor_leaves_the_balance_as_it_is(cluster):
    cluster.grant()
    cluster.use(100)
    cluster.apply()
    cluster.files.qos({"normal": {"usagefactor": 2}})
    assert [list(change.fields) for change in cluster.plan().changes] == [["usagefactor"], ["maxtresmins"]]


def test_routine_corrections_are_one_line(cluster, offline):
    names = [f"lab{number}" for number in range(5)]
    cluster.files.accounts({name: {"share": 2, "allocation": {"cpu": "100h", "every": "year"}} for name in names})
    cluster.apply()
    for number, name in enumerate(names):
        cluster.use(10 + number, account=name)
    cluster.counts.clear()
    [line] = [line for line in offline("plan", *cluster.snapshot()).stdout.splitlines() if "grptresmins" in line]
    assert "grptresmins of 5 accounts" in line
    assert offline("plan", "-v", *cluster.snapshot()).stdout.count("grptresmins") == 5


@pytest.mark.parametrize("is_new", [True, False])
def test_a_reviewed_allocation_may_move_its_limits_but_not_be_edited(any_cluster, offline, is_new):
    cluster = any_cluster

    def refused():
        words = ("apply", "--dry-run", *cluster.snapshot(), "--plan", "plan.json", "--format", "json")
        return json.loads(cluster.files.in_process(*words, code=None)).get("unreviewed")

    if not is_new:
        cluster.grant(cpu="500h")
        cluster.apply()
    cluster.grant({"maxjobs": 3})
    offline("plan", *cluster.snapshot(), "--out", "plan.json")
    cluster.use(100)
    cluster.counts.clear()
    assert not refused()
    cluster.use(900)
    assert not refused()
    cluster.grant({"maxjobs": 3, "grptresmins": {"node": 1}})
    assert refused()
    cluster.grant({"maxjobs": 3}, cpu="9000h")
    assert refused()


def test_the_daemon_runs_at_a_periods_start_and_after_a_usage_reset(cluster):
    cluster.grant()
    assert list(steering_dates(cluster.site, cluster.live, cluster.now)) == [datetime(2027, 4, 1, tzinfo=UTC)]
    controller = replace(cluster.live.controllers["alpha"], usage_rules=SlurmConf(0, 300, "daily"))
    live, midnight = replace(cluster.live, controllers={"alpha": controller}), datetime(2027, 2, 16).astimezone()
    for now in (midnight - timedelta(hours=1), midnight + timedelta(minutes=1)):
        assert min(steering_dates(cluster.site, live, now)) == midnight + timedelta(seconds=330)
