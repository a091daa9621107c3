"""Members from a real slapd and from the real name service, applied to real Slurm."""

import select
import socket
import subprocess
import threading
from contextlib import contextmanager

from tests.lab.ldap import PASSWORD, SIZE_LIMIT, group_dn, group_of_names, posix_group, user, user_dn
from tests.lab.site import COMMAND

ACCOUNTS = "a: {share: 5, groups: [hpc-a]}\nb: {share: 5, groups: [hpc-b]}\n"
BYSTANDERS = [user(f"other{n}") for n in range(SIZE_LIMIT + 100)]


def directory(*in_b):
    return [
        *BYSTANDERS,
        user("alice", gid=1),
        user("bob"),
        user("UserOne"),
        posix_group("hpc-a", 1, ["UserOne"]),
        group_of_names("hpc-b", user_dn("alice"), group_dn("team")),
        group_of_names("team", *map(user_dn, in_b)),
    ]


def test_members_come_from_ldap(site, lab, slapd):
    server = slapd(directory("bob", "UserOne"))
    site.settings(groups=server.settings(), prune=["users"])
    site.accounts(ACCOUNTS)
    done = site.apply()
    assert (lab.members("a"), lab.members("b")) == (["alice", "userone"], ["alice", "bob", "userone"])
    assert PASSWORD not in done.stdout + done.stderr + site.run("snapshot").stdout
    server.load(directory("UserOne"))
    site.apply()
    assert (lab.members("a"), lab.members("b")) == (["alice", "userone"], ["alice", "userone"])


@contextmanager
def stopping_at(server, answer):
    """A relay to slapd, which stops it once it has sent this much of an answer."""

    def relay():
        with listener.accept()[0] as client, socket.create_connection(("127.0.0.1", server.port)) as upstream:
            seen = b""
            while answer not in seen:
                for ready in select.select([client, upstream], [], [], 60)[0]:
                    if not (data := ready.recv(4096)):
                        return
                    (client if ready is upstream else upstream).sendall(data)
                    seen += data
            server.stop()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        thread = threading.Thread(target=relay)
        thread.start()
        yield f"ldap://127.0.0.1:{listener.getsockname()[1]}"
        thread.join()


def test_stopping_slapd_in_the_middle_of_a_run_removes_no_one(site, lab, slapd):
    server = slapd(directory("bob"))
    site.settings(groups=server.settings(), prune=["users"])
    site.accounts(ACCOUNTS)
    site.apply()

    site.accounts(ACCOUNTS + "c: {share: 5, users: [carol]}\n")
    with stopping_at(server, b"uid=other200,") as uri:  # the groups are read, and a part of the users
        site.settings(groups=server.settings(uri=uri, tls="false", page_size=100))
        done = site.run("apply", "--yes", "--allow-removals", "100", code=3)
    assert "cannot search" in done.stdout + done.stderr
    assert [lab.members(account) for account in "abc"] == [["alice", "userone"], ["alice", "bob"], ["carol"]]

    site.settings(groups=server.settings())
    assert site.plan(code=3)["changes"] == []
    server.start()
    assert site.plan()["changes"] == []


def test_a_name_service_that_lists_nothing_and_then_fails_removes_no_one(site, lab, nss):
    def apply(fault=""):
        command = [*nss.command(fault), *COMMAND, "apply", "--yes", "-c", "sacctsync.yaml"]
        done = subprocess.run(command, cwd=site.folder, env=site.env, capture_output=True, text=True, check=False)
        assert "Traceback" not in done.stderr
        return done.returncode, lab.members("a"), lab.members("b")

    lab.sacctmgr("add account a", "add user alice,gone account=a")
    nss.remote({"alice": 1, "bob": 1}, "hpc-a:x:1: hpc-b:x:2:bob")
    site.settings(groups={"source": "nss"}, prune=["users"])
    site.accounts(ACCOUNTS)
    members = (["alice", "bob"], ["bob"])
    assert apply() == (0, *members)
    assert apply("dies") == apply("down") == (3, *members)
    plan = [*nss.command(), *COMMAND, "plan", "--exit-code", "-c", "sacctsync.yaml"]
    assert subprocess.run(plan, cwd=site.folder, env=site.env, check=False).returncode == 0


def test_a_name_service_that_lists_only_some_members_makes_no_false_leaver(site, lab, nss):
    def run(*words, fault="lists-one-member"):
        command = [*nss.command(fault), *COMMAND, *words, "-c", "sacctsync.yaml"]
        return subprocess.check_output(command, cwd=site.folder, env=site.env, text=True)

    users = dict.fromkeys(["alice", "bob", "carol", "dave"], 9)
    nss.remote(users, "hpc-a:x:1:alice,bob,carol hpc-b:x:2:dave,alice staff:x:3:alice,bob,carol,dave")
    site.settings(groups={"source": "nss"}, prune=["users"], require_group="staff")
    site.accounts(ACCOUNTS)
    run("apply", "--yes", fault="")

    nss.remote(users, "hpc-a:x:1:alice,bob hpc-b:x:2:dave,alice staff:x:3:alice,bob,carol,dave")
    run("apply", "--yes")
    assert (lab.members("a"), lab.members("b")) == (["alice", "bob"], ["alice", "dave"])
    assert "No changes" in run("plan", "--exit-code")
    assert "in group hpc-a" in run("show", "--user", "bob")

    site.settings(prune=["users", "accounts"], require_group=None)
    site.accounts(ACCOUNTS.replace("a: {", "renamed: {"))
    run("apply", "--yes", "--allow-removals", "10")
    assert lab.members("renamed") == ["alice", "bob"]
