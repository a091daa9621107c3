"""A run is cut off while an account has another parent or QOS list for a moment."""

import pytest

OWN = "assoc woplimits withrawqoslevel cluster=alpha account=kid,ext-a,ext-b"
COLUMNS = "format=account,user,id,parentname,qos,defaultqos,comment"


@pytest.mark.versions(since="23.11", before="25.05.1")
def test_the_next_run_puts_back_an_account_that_had_stepped_aside(site, lab):
    assert_put_back(site, lab, "name=ext-a.*parent=old")


@pytest.mark.versions(since="23.02")
def test_the_next_run_puts_back_a_qos_list(site, lab):
    assert_put_back(site, lab, "name=ext-a.* set .*qos=high")


def assert_put_back(site, lab, last_line):
    site.settings(ignore={"accounts": ["ext-b"]})
    site.qos({"high": {"priority": 9}, "low": {"priority": 1}})
    tree = "old: {share: 2}\nnew: {share: 2, qos: [high]}\nkid: {parent: host}\n"
    site.accounts(tree + "host: {parent: old}")
    site.run("apply", "--yes")
    lab.sacctmgr(
        "add account ext-a cluster=alpha parent=host",
        "add account ext-b cluster=alpha parent=ext-a",
        "add user guest cluster=alpha account=ext-b",
        "modify account ext-b where cluster=alpha set qos=+low comment='not yours'",
    )
    before = lab.show(f"{OWN} {COLUMNS}")

    site.accounts(tree + "host: {parent: new}")
    cut = f'[ "$*" = -i ] || exec $REAL "$@"; sed "/{last_line}/q" | $REAL -i; kill -KILL $PPID'
    site.wrap("sacctmgr", cut)
    site.run("apply", "--yes", code=-9)
    site.unwrap("sacctmgr")
    assert lab.show(f"{OWN} {COLUMNS}") != before

    site.apply()
    assert lab.accounts()["host"] == "new"
    assert lab.show(f"{OWN} {COLUMNS}") == before
