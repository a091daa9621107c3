"""Exports that are wrong in part, or half written, on real Slurm."""

import os
import stat

import pytest

ACCOUNTS = """
    "{id}":
      for_each: {row: grants.csv}
      share: 2
      description: "{title}"
      users: "{members}"
      grptres: {cpu: "{cpus}"}
"""
HEADER = "id,title,members,cpus\n"
KEPT = "assoc cluster=alpha format=id,account,user,grptres,grpjobs,grpsubmitjobs"


@pytest.fixture
def export(site):
    """Writes the export as a portal did a while ago."""
    site.settings(prune=["users", "accounts"], guards={"generated_grace": 0})
    site.accounts(ACCOUNTS)
    return lambda rows: os.utime(site.write("grants.csv", HEADER + rows), (1e9, 1e9))


def test_a_bad_row_holds_only_its_own_account(site, lab, export):
    export("g1,One,alice;bob,8\ng2,Two,carol,8\n")
    site.apply()
    title = "lab \U0001f469\u200d\U0001f52c"
    export(f"g1,{title},alice,8\ng2,a\\b,dave,16\nroot,Root,dave,1\ng3,New,dave,x\n")
    said = site.apply(code=3).stdout
    assert all(f"grants.csv:{cell}: " in said for cell in ("3:2", "4:1", "5:4"))
    assert (lab.members("g1"), lab.members("g2"), set(lab.accounts())) == (["alice"], ["carol"], {"g1", "g2"})
    assert lab.show('assoc cluster=alpha account=g2 user="" format=grptres,grpjobs') == ["cpu=8|"]
    assert lab.show("account name=g1 format=description") == [title]
    site.run("validate", code=1)


def test_an_export_that_loses_its_line_break_is_held_here_and_in_a_review(site, lab, export):
    export("g1,One,alice,512\n")
    site.run("apply", "--dry-run")
    assert not list(site.folder.glob("state/export-*"))
    site.apply()
    before, [record] = lab.show(KEPT), site.folder.glob("state/export-*")
    assert not record.stat().st_mode & stat.S_IRWXO
    site.write("snapshot.json", site.run("snapshot").stdout)

    export("g1,One,alice,5")
    assert str(record) in site.apply(code=3).stdout
    assert lab.show(KEPT) == before
    record.unlink()
    assert site.plan("--state", "snapshot.json", code=3)["changes"] == []
    site.apply()
    assert lab.show('assoc cluster=alpha account=g1 user="" format=grptres') == ["cpu=5"]


def test_an_export_that_never_ends_in_a_line_break_is_an_ordinary_one(site, lab, export):
    export("g1,One,alice;bob,8\ng2,Two,carol,8")
    site.apply()
    export("g1,One,alice,8")
    site.apply()
    assert (set(lab.accounts()), lab.members("g1")) == ({"g1"}, ["alice"])


def test_a_users_file_that_is_still_being_written_neither_adds_nor_removes_anyone(site, lab):
    site.settings(prune=["users"])
    site.accounts("lab: {users_file: members.txt}")
    os.utime(site.write("members.txt", "alice\nbob\n"), (1e9, 1e9))
    site.apply()
    site.write("members.txt", "alice\nb")
    site.wrap("sacctmgr", f'printf o >>{site.folder}/members.txt; exec $REAL "$@"')
    assert "members.txt is still being written" in site.run("apply", "--yes", code=3).stdout
    assert lab.members("lab") == ["alice", "bob"]


def test_an_export_that_is_still_being_written_is_held(site, lab, export):
    export("g0,Zero,bob,1\n")
    # Slurm is read after the export, so the portal goes on writing in the middle of the run.
    site.wrap("sacctmgr", f'printf 1 >>{site.folder}/grants.csv; exec $REAL "$@"')
    assert "grants.csv is still being written" in site.run("apply", "--yes", code=3).stdout
    assert lab.accounts() == {}

    site.unwrap("sacctmgr")
    export("g1,One,alice,512")
    site.apply()
    assert lab.show('assoc cluster=alpha account=g1 user="" format=grptres') == ["cpu=512"]
