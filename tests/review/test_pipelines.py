"""The CI examples' own commands, against a local git repository and real Slurm."""

import shlex
from pathlib import Path

import pytest
import yaml

from tests.lab.job_rows import JobRows, job
from tests.lab.slurm import SAFE
from tests.review.forges import GitHub, GitLab, git
from tests.usage.asking import ago, day

DUMP = "assoc format=cluster,account,user,fairshare"


@pytest.fixture
def lab(lab_with):
    """Under `safe` an allocation sets a limit, which needs routine corrections."""
    return lab_with(SAFE)


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, site):
    settings = {"groups": {"source": "file", "path": str(site.folder / "group")}, "prune": ["users"]}
    repository = site.write("repository/sacctsync.yaml", settings).parent
    git(repository, "init", "-q", "-b", "main")
    forge = request.param(site, repository)
    yield forge
    forge.close()


def commit(forge, accounts):
    (forge.repository / "accounts.yaml").write_text(accounts)
    git(forge.repository, "add", ".")
    git(forge.repository, "commit", "-qm", "Change the accounts")
    return git(forge.repository, "rev-parse", "HEAD")


def propose(forge, accounts):
    git(forge.repository, "checkout", "-qB", "change", "main")
    head = commit(forge, accounts)
    git(forge.repository, "checkout", "-q", "main")
    return head


def merge(forge, head):
    git(forge.repository, "merge", "-q", "--no-ff", "-m", "Merge", head)
    merged = git(forge.repository, "rev-parse", "HEAD")
    forge.merged[merged] = head
    return merged


def run(forge, name, at, code=0):
    actual, log = forge.run(name, at)
    assert actual == code, log
    return log


def test_review_merge_apply_and_an_unreviewed_change_is_refused(forge, site, lab):
    site.groups(phys="alice,bob", admins="mallory")
    tree = "physics:\n  share: {}\n  groups: [{}]\n\n\n\noptics:\n  share: {}\n"
    main = commit(forge, tree.format(10, "phys", 5))
    run(forge, "snapshot", main)
    assert "no commit was reviewed yet" in forge.run("scheduled", main)[1]

    log = run(forge, "review", propose(forge, "physics:\n  shaer: 10\n"), code=1)
    assert "accounts.yaml:2: unknown key 'shaer'" in log
    assert ("::error file=accounts.yaml,line=2::" in log) == isinstance(forge, GitHub)

    head = propose(forge, tree.format(20, "phys", 5))
    run(forge, "review", head)
    assert forge.comments[-1].startswith("### Plan: 4 to add, 0 to change, 0 to remove.")
    site.groups(phys="alice,carol", admins="mallory")
    main = merge(forge, head)
    run(forge, "apply", main)
    assert lab.show("assoc account=physics format=user,fairshare") == ["alice|1", "carol|1", "|20"]
    assert "No changes" in run(forge, "drift", main)

    run(forge, "snapshot", main)
    head = propose(forge, tree.format(20, "phys", 6))
    run(forge, "review", head)
    assert "share = 5 -> 6" in forge.comments[-1]
    before = lab.show(DUMP)
    pushed = commit(forge, tree.format(20, "phys, admins", 5))
    assert "this commit came from no" in forge.run("apply", pushed)[1]
    main = merge(forge, head)
    assert "+ user mallory in physics on alpha" in run(forge, "apply", main, code=1)
    assert lab.show(DUMP) == before
    assert "mallory" in run(forge, "drift", main, code=2)

    # Between merges the groups are followed, by the files that last passed a review.
    site.groups(phys="alice,bob,carol", admins="mallory")
    run(forge, "scheduled", main)
    assert lab.show(DUMP) == sorted([*before, "alpha|physics|bob|1"])
    assert (site.folder / "state/history.db").exists()

    head = propose(forge, tree.format(20, "phys", 6))
    run(forge, "review", head)
    main = merge(forge, head)
    run(forge, "apply", main)
    assert "No changes" in run(forge, "drift", main)


def test_the_review_of_a_new_allocation_shows_what_it_leaves_and_its_corrections_are_no_drift(forge, site, lab):
    site.groups()
    lab.sacctmgr("add account physics cluster=alpha")
    lab.sacctmgr("add user alice account=physics cluster=alpha")
    rows = JobRows(lab)
    rows.add(job(ago(300), ago(300, 7)))
    run(forge, "snapshot", commit(forge, "physics: {users: [alice]}\n"))

    terms = f"allocation: {{cpu: 100h, every: year, from: {day(364)}}}"
    head = propose(forge, f"physics: {{users: [alice], {terms}}}\noptics: {{{terms}}}\n")
    run(forge, "review", head)
    assert "leaves 93 h of cpu" in forge.comments[-1]
    assert "leaves 100 h of cpu" in forge.comments[-1]
    main = merge(forge, head)
    run(forge, "apply", main)
    assert lab.show("assoc account=physics,optics format=grptresmins") == sorted(["", "cpu=5580", "cpu=6000"])
    assert "No changes" in run(forge, "drift", main)

    # The controller has not counted this job, as after decay, so the limit needs a routine correction.
    rows.add(job(ago(1), ago(1, 3)))
    (site.folder / "state/usage-alpha.cache").unlink(missing_ok=True)  # it has that day already
    assert "routine correction" in run(forge, "drift", main)
    run(forge, "scheduled", main)
    assert lab.show("assoc account=physics format=grptresmins") == ["", "cpu=5400"]
    assert "No changes" in run(forge, "drift", main)


def test_the_pre_commit_hook_checks_the_files(files, offline):
    (hook,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    program, *words = shlex.split(hook["entry"])
    assert (program, hook["pass_filenames"]) == ("sacctsync", False)
    files.accounts("physics: {share: 10}")
    assert "valid" in offline(*words).stdout
    files.accounts("physics: {share: ten}")
    assert "accounts.yaml:1" in offline(*words, code=1).stderr
