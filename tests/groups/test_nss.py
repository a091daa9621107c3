"""Groups through glibc's real name service."""

import pickle
import subprocess
import sys

import pytest

_LOOK_UP = """
import pickle, sys
from sacctsync.config.group_settings import NssSource
from sacctsync.groups.lookup import look_up
names, known, present, discover, timeout = pickle.load(sys.stdin.buffer)
found = look_up(NssSource(timeout=timeout), names, known_users=known, present=present, discover=discover)
pickle.dump(found, sys.stdout.buffer)
"""


def ask(nss, *names, known=(), present=(), discover=False, fault="", timeout="60"):
    question = pickle.dumps((names, known, present, discover, timeout))
    return pickle.loads(subprocess.check_output([*nss.command(fault), sys.executable, "-c", _LOOK_UP], input=question))


def test_local_groups(nss):
    nss.local({"u1": 1, "UserOne": 1}, "a:x:1: b:x:2:u1,no=name 1:x:3:u3 b:x:2:u2 empty:x:4:")
    found = ask(nss, "A", "b", "1", "empty", "2", "nul\0")
    assert found.members == {"A": {"u1", "UserOne"}, "b": {"u1", "u2"}, "1": {"u3"}, "empty": set()}
    assert set(found.failures) == {"2", "nul\0"}
    assert found.failures["2"] == "not found in the name service"
    assert "'no=name'" in found.warnings[0]


def test_members_are_found_when_nothing_can_be_listed(nss):
    nss.remote({"u1": 1, "u2": 1, "u3": 9}, "a:x:1:u3 b:x:2:u2")
    listing = subprocess.check_output([*nss.command(), "sh", "-c", "getent group; getent passwd"], text=True)
    assert listing == "root:x:0:0::/:/bin/sh\n"
    assert ask(nss, "a", "b", known=["u1", "gone"]).members == {"a": {"u1", "u2", "u3"}, "b": {"u2"}}


def test_a_user_whom_slurm_has_in_lower_case_keeps_the_primary_group(nss):
    nss.remote({"UserOne": 1}, "a:x:1: b:x:2:UserOne")
    assert ask(nss, "a", "b", known=["userone"]).members["a"] == {"UserOne"}
    assert ask(nss, "a", known=["userone"], fault="ignores-case").members["a"] == {"UserOne"}


def test_known_users_stay_when_groups_hide_their_members(nss):
    nss.remote({"u1": 1, "u2": 9, "u3": 9}, "a:x:1:u2")
    assert ask(nss, "a", known=["u1", "u2", "u3"], fault="hides-members").members == {"a": {"u1", "u2"}}


@pytest.mark.parametrize("users_are", ["local", "remote"])
def test_only_those_who_would_leave_are_asked_for_their_own_groups(nss, users_are):
    users = dict.fromkeys(["u1", "U2", "u3", "u4"], 9)
    nss.local(users if users_are == "local" else {})
    nss.remote(users if users_are == "remote" else {}, "a:x:1:u1,U2,u3 b:x:2:u3")
    present = [(["A"], ["u1", "u2", "u4"]), (["A", "b"], ["u3"])]
    found = ask(nss, "A", "b", known=list(users), present=present, fault="lists-one-member")
    assert found.members == {"A": {"u1", "U2"}, "b": {"u3"}}


def test_discovery_finds_listed_groups_and_those_of_known_users(nss):
    nss.local(groups="local:x:5:u2")
    nss.remote({"u1": 1, "u2": 7}, "a:x:1: b:x:2:u1,u9 unrelated:x:3:u9")
    found = ask(nss, known=["u1", "u2"], discover=True)
    assert found.members == {"local": {"u2"}, "a": {"u1"}, "b": {"u1", "u9"}}


def test_one_failed_look_up_loses_no_one(nss):
    nss.remote({"u1": 1, "u2": 1}, "a:x:1:u3")
    assert ask(nss, "a", known=["u1", "u2"], fault="stumbles").members == {"a": {"u1", "u2", "u3"}}


@pytest.mark.parametrize(
    ("fault", "words"),
    [("down", "not found"), ("dies", "stopped answering"), ("crashes", "exit code 9"), ("hangs", "no answer in 1 s")],
)
def test_a_failing_service_gives_no_members(nss, fault, words):
    nss.remote({"u1": 1, "u2": 1}, "a:x:1:u3")
    found = ask(nss, "a", known=["u1", "u2"], fault=fault, timeout="1" if fault == "hangs" else "60")
    assert not found.members
    assert words in found.failures["a"]


def test_a_local_group_is_not_trusted_while_its_remote_users_are_unknown(nss):
    users = {f"u{n}": 1 for n in range(10)}
    nss.local(groups="a:x:1:root")
    nss.remote(users)
    assert ask(nss, "a", known=list(users)).members == {"a": {"root", *users}}
    assert "seems to be down" in ask(nss, "a", known=list(users), fault="down").failures["a"]


@pytest.mark.parametrize(("ports", "words"), [("[389, 0]", "between 1 and 65535"), ("ldap", "not a whole number")])
def test_a_wrong_port_is_refused(files, offline, ports, words):
    files.accounts("physics: {}\n")
    files.write("sacctsync.yaml", f"groups: {{source: nss, ldap_ports: {ports}}}\n")
    said = offline("validate", code=1).stderr
    assert "sacctsync.yaml:1: groups.ldap_ports" in said
    assert words in said
