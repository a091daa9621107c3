"""A run is cut off while an account has another parent or QOS list for a moment."""

import pytest

from tests.lab.site import Site

OWN = "assoc woplimits withrawqoslevel cluster=alpha account=kid,ext-a,ext-b"
COLUMNS = "format=account,user,id,parentname,qos,defaultqos,comment"


@pytest.mark.parametrize(
    ("release", "last_line"),
    [
        ("24.11", "name=ext-a.*parent=old"),
        ("24.11", "name=ext-a.*qos=high"),
        ("26.05", "name=ext-a.* set .*qos=high"),
    ],
)
def test_the_next_run_puts_back_what_the_files_do_not_declare(labs, tmp_path, release, last_line):
    lab = labs[release]
    lab.reset()
    site = Site(tmp_path, lab)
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
