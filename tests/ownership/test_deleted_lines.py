"""Taking a line out undoes what it did, and nothing else."""

import pytest

from tests.ownership.asking import day, is_accepted, own, record_of


def declare(site, are_lines_there):
    """The same QOS, account, members and user, with or without a line of every kind."""

    def lines(**fields):
        return fields if are_lines_there else {}

    site.qos({"fast": {"gracetime": 90, **lines(priority=7, maxwall=60, maxtresperuser={"cpu": 8})}})
    account = {
        "share": 2,
        "users": {"alice": lines(maxsubmitjobs=3), "bob": {}},
        **lines(maxjobs=5, grptres={"cpu": 16}, members={"grpjobs": 2}),
        **lines(description="wet lab", organization="biology", coordinators=["bob"]),
    }
    site.accounts({"lab": account})
    site.users({"alice": {"defaultaccount": "lab", **lines(adminlevel="operator")}})


def everything(lab):
    accounts = lab.show("account withcoord format=account,descr,org,coordinators")
    return {
        "associations": lab.show("assoc woplimits format=account,user,id,share,maxjobs,maxsubmit,grpjobs,grptres"),
        "qos": lab.show("qos format=name,gracetime,priority,maxwall,maxtresperuser"),
        "accounts": [row.replace("|lab", "|") for row in accounts],  # Slurm gives a new account its name as its texts
        "users": lab.show("user format=user,adminlevel,defaultaccount"),
    }


def with_lines_applied(site):
    """Returns what Slurm had before them."""
    declare(site, are_lines_there=False)
    site.apply()
    before = everything(site.lab)
    declare(site, are_lines_there=True)
    site.apply()
    assert [part for part, rows in everything(site.lab).items() if rows == before[part]] == []
    return before


@pytest.mark.all_versions
def test_a_deleted_line_is_cleared_on_every_kind_of_object(site, lab):
    before = with_lines_applied(site)
    declare(site, are_lines_there=False)
    site.plan("--exit-code", code=2)
    site.apply()
    assert everything(lab) == before


def review_and_apply(site):
    """The review has the snapshot, and no state folder."""
    elsewhere = site.env | {"STATE_DIRECTORY": str(site.folder / "empty")}
    site.run("plan", "--state", "snapshot.json", "--out", "plan.json", "--exit-code", env=elsewhere, code=2)
    site.run("apply", "--yes", "--plan", "plan.json")
    assert site.plan()["changes"] == []


def test_a_review_from_a_snapshot_shows_the_clearing_and_lets_it_pass(site, lab):
    before = with_lines_applied(site)
    site.write("snapshot.json", site.run("snapshot").stdout)
    declare(site, are_lines_there=False)
    review_and_apply(site)
    assert everything(lab) == before


def test_a_line_that_is_deleted_after_the_review_stops_the_apply(site, lab):
    site.accounts("lab: {share: 2, maxjobs: 5}")
    site.apply()
    site.run("plan", "--out", "plan.json")
    site.accounts("lab: {share: 2}")
    site.run("apply", "--yes", "--plan", "plan.json", code=1)
    assert own(lab, "lab", "maxjobs") == "5"


@pytest.mark.all_versions
def test_what_a_person_set_stays_when_lines_go(site, lab):
    site.qos("fast: {priority: 7, maxwall: 60}")
    site.accounts("lab: {share: 2, maxjobs: 5, grpjobs: 6, description: wet lab, users: [alice]}")
    site.apply()
    site.accounts("lab: {share: 2, maxsubmitjobs: 9, users: [alice]}")
    site.run("apply", "--dry-run")  # so the 9 below is not ours
    lab.sacctmgr(
        "modify account where name=lab set maxjobs=8 maxsubmitjobs=9 description=theirs",
        "modify qos where name=fast set priority=3",
    )
    site.qos("fast:")
    site.accounts("lab: {share: 2, users: [alice]}")
    site.apply()
    assert own(lab, "lab", "maxjobs,maxsubmit,grpjobs") == "8|9|"
    assert lab.show("account lab format=descr") == ["theirs"]
    assert lab.show("qos fast format=priority,maxwall") == ["3|"]

    lab.sacctmgr("modify account where name=lab set grpjobs=6")  # what was cleared is no longer ours
    assert site.plan()["changes"] == []


@pytest.mark.all_versions
def test_deleting_closed_reopens(site, lab):
    site.accounts("lab: {share: 2, closed: true, users: [alice]}\nother: {share: 2, users: {bob: {closed: true}}}")
    site.apply()
    assert [is_accepted(lab, user) for user in ("alice", "bob")] == [False, False]
    site.accounts("lab: {share: 2, users: [alice]}\nother: {share: 2, users: [bob]}")
    site.apply()
    assert [own(lab, name, "grpjobs,grpsubmit") for name in ("lab", "other/bob")] == ["|", "|"]
    assert [is_accepted(lab, user) for user in ("alice", "bob")] == [True, True]


def declare_boosts(site, are_there):
    def boost(**fields):
        return {"temporary": [{"until": day(30), **fields}]} if are_there else {}

    site.qos({"fast": boost(priority=50, maxwall=600)})
    account = {"share": 2, "grpjobs": 4, "users": {"alice": boost(maxjobs=40)}}
    site.accounts({"lab": account | boost(grpjobs=80, maxjobs=90, maxsubmitjobs=99)})


def with_boosts_applied(site):
    """They cover declared values, values set by hand, and none. Returns what Slurm had before them."""
    declare_boosts(site, are_there=False)
    site.apply()
    site.lab.sacctmgr("modify account where name=lab set maxjobs=3", "modify qos where name=fast set priority=2")
    before = everything(site.lab)
    declare_boosts(site, are_there=True)
    site.apply()
    assert own(site.lab, "lab", "grpjobs,maxjobs,maxsubmit") == "80|90|99"
    return before


@pytest.mark.all_versions
def test_a_temporary_value_ends_when_it_is_deleted(site, lab):
    before = with_boosts_applied(site)
    declare_boosts(site, are_there=False)
    site.apply()
    assert everything(lab) == before


def test_a_temporary_value_ends_through_a_review_from_a_snapshot(site, lab):
    before = with_boosts_applied(site)
    site.write("snapshot.json", site.run("snapshot").stdout)
    declare_boosts(site, are_there=False)
    review_and_apply(site)
    assert everything(lab) == before


def test_without_the_record_a_deleted_temporary_value_ends_or_is_named(site, lab):
    with_boosts_applied(site)
    record_of(site).unlink(missing_ok=True)
    declare_boosts(site, are_there=False)
    site.apply()
    named = {name for item in site.plan()["left"] for name in item["fields"]}
    assert own(lab, "lab", "grpjobs,maxjobs") in {"4|3", "4|90"}  # never erased, since a person had set the 3
    assert lab.show("qos fast format=priority") in (["2"], ["50"])
    assert named >= {"maxjobs", "priority"}


DAMAGE = {
    "lost": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "something else": lambda path: path.write_text('["lab"]'),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_without_the_record_nothing_is_cleared_and_the_next_apply_makes_a_new_one(site, lab, damage):
    site.settings(prune=["users", "accounts", "qos"])
    with_lines_applied(site)
    applied = everything(lab)
    DAMAGE[damage](record_of(site))
    declare(site, are_lines_there=False)
    left = {name for item in site.plan()["left"] for name in item["fields"]}
    assert left >= {"maxjobs", "priority", "description", "adminlevel"}
    site.apply()
    assert everything(lab) == applied

    site.qos("fast:")
    site.apply()
    assert lab.show("qos fast format=gracetime,priority") == ["00:00:00|7"]


def test_a_record_that_has_missed_some_runs_clears_no_newer_value(site, lab):
    site.settings(prune=["users", "accounts"])
    boost = [{"until": day(30), "maxsubmitjobs": 99}]
    site.qos("fast: {priority: 7}")
    site.accounts({"lab": {"share": 2, "maxjobs": 5, "temporary": boost}, "old": {"share": 2, "closed": True}})
    site.apply()
    stale = record_of(site).read_bytes()
    site.qos("fast: {priority: 8}")
    site.accounts("lab: {share: 2, maxjobs: 6, maxsubmitjobs: 10, users: [alice]}\nold: {share: 2, grpjobs: 3}")
    site.apply()
    newer = everything(lab)

    record_of(site).write_bytes(stale)  # as from a backup, or on a second host
    site.qos("fast:")
    site.accounts("lab: {share: 2, users: [alice]}\nold: {share: 2}")
    site.apply()
    assert everything(lab) == newer
