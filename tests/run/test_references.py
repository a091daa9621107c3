"""Reservations and partitions that name what is to be removed."""

import pytest

from tests.lab.slurm import within
from tests.run.planned import planned, rows, snapshot


def reserve(lab, name, access):
    lab.spoiled = True
    when = ("starttime=now+1days", "duration=10", "nodes=n1", "flags=overlap")
    lab.run("scontrol", "create", "reservation", f"reservationname={name}", *when, access)


@pytest.mark.all_versions
def test_an_account_that_a_reservation_or_a_partition_needs_is_held(site, lab, version):
    site.settings(prune=["users", "accounts"])
    site.accounts({name: {"share": 2, "users": ["alice", "bob"]} for name in ("phys", "old", "barred", "only", "out")})
    site.apply()
    reserve(lab, "shared", "accounts=phys,old")
    reserve(lab, "people", "users=alice,bob")
    needed = {"old": "reservation", "only": "partition"}
    if not within(version, "23.02", "26.05"):
        reserve(lab, "others", "accounts=-barred")
        needed["barred"] = "reservation"
    lab.run("scontrol", "update", "partitionname=debug", "allowaccounts=only")
    lab.run("scontrol", "update", "partitionname=main", "denyaccounts=out")
    site.accounts("phys: {share: 2, users: [alice]}")
    said = site.apply("--allow-removals", 99, code=3).stdout
    assert "reservation shared names account old" in said
    assert "partition main of alpha still names the removed account out" in said
    assert {item["account"]: item["code"] for item in site.plan(code=3)["held"]} == needed
    assert set(lab.accounts()) == {"phys", *needed}
    assert lab.members("old") == ["alice", "bob"]

    lab.run("scontrol", "update", "reservationname=shared", "accounts=phys")
    lab.run("scontrol", "update", "partitionname=debug", "allowaccounts=only,phys")
    if "barred" in needed:
        lab.run("scontrol", "delete", "reservationname=others")
    assert "reservation people of alpha names bob, who leaves" in site.apply().stdout
    assert set(lab.accounts()) == {"phys"}
    lab.run("scontrol", "reconfigure")
    reservations = lab.run("scontrol", "-o", "show", "reservation").stdout.splitlines()
    assert sorted(line.split()[0] for line in reservations) == ["ReservationName=people", "ReservationName=shared"]


@pytest.mark.versions(since="26.05")
def test_a_qos_that_a_reservation_names_stays(site, lab):
    site.settings(prune=["qos"])
    site.accounts("lab: {share: 2, qos: [+vip], users: [alice]}")
    site.qos("vip:")
    site.apply()
    reserve(lab, "few", "qos=vip")
    site.accounts("lab: {share: 2, qos: [normal], users: [alice]}")
    site.qos("normal:")
    assert "qos vip is not in the files, but stays: reservation few of alpha uses it" in site.apply().stdout
    assert lab.show("qos format=name") == ["normal", "vip"]


def test_an_excluded_user_leaves_an_account_that_a_reservation_holds(files):
    files.accounts("keep: {share: 2}\nold: {share: 2, users: [alice, bob]}")
    snapshot(files, {"reservations": [{"name": "course", "accounts": ["old"]}]})
    files.accounts("keep: {share: 2}")
    files.settings(exclude_users=["bob"])
    plan = planned(files, "--prune", code=3)
    assert rows(plan["changes"]) == {("remove", "old/bob")}
    assert rows(plan["held"]) == {("remove", "old"), ("remove", "old/alice")}
