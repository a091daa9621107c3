"""Nothing that a person set is lost to something temporary."""

import pytest

from tests.ownership.asking import allocation, day, own, ten_hours


@pytest.mark.all_versions
def test_limits_stay_until_a_boost_begins_and_are_back_after_it(site, lab):
    def boost(start, end):
        item = {"from": day(start), "until": day(end), "grptres": {"cpu": 1024}}
        site.qos({"fast": {"temporary": [item]}})
        site.accounts({"lab": {"share": 2, "temporary": [item], "users": {"alice": {"temporary": [item]}}}})
        site.apply()
        return {own(lab, "lab", "grptres"), own(lab, "lab/alice", "grptres"), *lab.show("qos fast format=grptres")}

    site.qos("fast:")
    site.accounts("lab: {share: 2, users: [alice]}")
    site.apply()
    names = {"account": "lab", "user": "alice", "qos": "fast"}
    lab.sacctmgr(*(f"modify {kind} where name={name} set grptres=cpu=16,mem=100G" for kind, name in names.items()))
    assert boost(30, 60) == {"cpu=16,mem=100G"}
    assert boost(-2, 2) == {"cpu=1024,mem=100G"}
    assert boost(-60, -30) == {"cpu=16,mem=100G"}


def assert_a_quota_outlasts_an_allocation(site):
    lab = site.lab
    site.accounts("stopped: {share: 2}\nwarned: {share: 2}")
    site.apply()
    lab.sacctmgr("modify account where name=stopped,warned set grptresmins=cpu=9000,node=500")
    stopping, warning = allocation(cpu="100h"), allocation(cpu="100h", used_up="warn")
    site.accounts({"stopped": {"share": 2, "allocation": stopping}, "warned": {"share": 2, "allocation": warning}})
    site.apply()
    assert own(lab, "warned", "grptresmins") == "cpu=9000,node=500"
    assert own(lab, "stopped", "grptresmins").endswith(",node=500")
    site.accounts("stopped: {share: 2}\nwarned: {share: 2}")
    site.apply()
    assert [own(lab, name, "grptresmins") for name in ("stopped", "warned")] == ["cpu=9000,node=500"] * 2


def test_a_quota_outlasts_an_allocation_without_safe(site):
    assert_a_quota_outlasts_an_allocation(site)


@pytest.mark.all_versions
def test_a_quota_outlasts_an_allocation_with_safe(safe_site):
    assert_a_quota_outlasts_an_allocation(safe_site)


@pytest.mark.all_versions
def test_a_limit_that_is_set_while_gpus_are_used_up_stays(site, lab, job_rows):
    def grant(hours):
        site.accounts({"lab": {"share": 2, "users": ["alice"], "allocation": allocation(gres_gpu=hours)}})
        site.apply()
        return own(lab, "lab", "grptres")

    assert grant("10h") == ""
    job_rows.add(ten_hours("lab", gres_gpu=1))
    assert grant("10h") == "gres/gpu=0"
    lab.sacctmgr("modify account where name=lab set grptres=cpu=50")
    assert grant("10h") == "cpu=50,gres/gpu=0"
    assert grant("20h") == "cpu=50"
