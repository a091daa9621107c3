"""Accounts generated from a real slapd and from the real name service."""

import json
import subprocess

import pytest

from tests.lab.ldap import SIZE_LIMIT, group_of_names, posix_group, user, user_dn
from tests.lab.site import COMMAND

ACCOUNTS = '"proj-{id}": {for_each: {group: "hpc-proj-{id}"}, share: 10, grpjobs: 7}\n'
PEOPLE = [user("alice"), user("bob"), user("carol")]
ONE, TWO = posix_group("hpc-proj-1", 1, ["alice"]), group_of_names("HPC-Proj-2", user_dn("bob"), user_dn("carol"))
KEPT = "assoc cluster=alpha format=id,account,user,fairshare,grpjobs,grpsubmitjobs,comment"


def test_a_new_group_becomes_an_account_and_stopping_slapd_loses_none(site, lab, slapd):
    server = slapd([*PEOPLE, ONE])
    site.settings(groups=server.settings(), prune=["users", "accounts"], guards={"generated_grace": 0})
    site.accounts(ACCOUNTS)
    site.apply()
    assert lab.accounts() == {"proj-1": "root"}

    server.load([*PEOPLE, ONE, TWO])
    site.apply()
    assert (lab.members("proj-1"), lab.members("proj-2")) == (["alice"], ["bob", "carol"])

    before = lab.show(KEPT)
    server.stop()
    assert "none is closed or removed" in site.apply("--allow-removals", "100", code=3).stdout
    server.load(PEOPLE)  # as when the right to read the groups is withdrawn
    site.apply("--allow-removals", "100", code=3)
    assert lab.show(KEPT) == before
    assert lab.try_submit("bob").returncode == 0


@pytest.mark.parametrize("pattern", ["hpc-(*)-{id}", "{id}-hpc"])
def test_the_groups_are_found_in_the_same_few_searches_whatever_their_number(files, offline, slapd, pattern):
    searches = {}
    for count in (3, 2 * SIZE_LIMIT):
        server = slapd([*PEOPLE, *(posix_group(pattern.format(id=n), 1000 + n, ["alice"]) for n in range(count))])
        files.settings(groups=server.settings(page_size=5000))
        files.accounts(ACCOUNTS.replace("hpc-proj-{id}", pattern))
        assert offline("show", "--user", "alice").stdout.count("alice in proj-") == count
        searches[count] = server.searches()
    assert searches[2 * SIZE_LIMIT] == searches[3]


@pytest.mark.parametrize("paged_total", ["unlimited", 400])
def test_a_directory_that_stops_after_some_pages_gives_no_account(files, offline, slapd, paged_total):
    groups = (posix_group(f"hpc-proj-{n}", 1000 + n, ["alice"]) for n in range(SIZE_LIMIT + 100))
    files.settings(groups=slapd([*PEOPLE, *groups], paged_total=paged_total).settings(page_size=100))
    files.accounts(ACCOUNTS)
    done = offline("show", "--format", "json")
    is_whole = paged_total == "unlimited"
    assert len(json.loads(done.stdout)["*"]) == (SIZE_LIMIT + 100) * is_whole
    assert ("cannot be looked for" in done.stderr) != is_whole


def test_a_name_service_that_lists_no_groups_keeps_the_accounts_and_holds_the_run(site, lab, nss):
    def apply(fault="", code=0):
        command = [*nss.command(fault), *COMMAND, "apply", "--yes", "-c", "sacctsync.yaml"]
        done = subprocess.run(command, cwd=site.folder, env=site.env, capture_output=True, text=True, check=False)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    site.settings(groups={"source": "nss"}, prune=["users", "accounts"], guards={"generated_grace": 0})
    site.accounts(ACCOUNTS)
    nss.local({"alice": 9, "bob": 9}, "hpc-proj-1:x:1:alice hpc-proj-2:x:2:bob")
    assert "enumerate" not in apply()

    nss.local()
    nss.remote({"alice": 9, "bob": 9}, "hpc-proj-1:x:1:alice,bob hpc-proj-2:x:2:bob hpc-proj-3:x:3:bob")
    assert "from LDAP or a group file, or set enumerate = true in sssd" in " ".join(apply(code=3).split())
    apply("down", code=3)
    assert (set(lab.accounts()), lab.members("proj-1")) == ({"proj-1", "proj-2"}, ["alice", "bob"])

    nss.local({"alice": 9, "bob": 9}, "hpc-proj-1:x:1:alice,bob hpc-proj-2:x:2:bob")
    assert "No changes" in apply()
