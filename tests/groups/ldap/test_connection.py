"""TLS, passwords and every way in which a real slapd can fail to give a whole answer."""

import os
import subprocess
import sys
from urllib.parse import quote

import pytest
from pydantic import ValidationError

from sacctsync.config.group_settings import LdapSource
from sacctsync.errors import SyncError
from sacctsync.groups.lookup import look_up
from tests.lab.ldap import BASE, PASSWORD, PEOPLE, SIZE_LIMIT, certificate, posix_group, user

ENTRIES = [user("alice", gid=1), posix_group("a", 1), posix_group("b", 2, ["bob"])]
MEMBERS = {"a": {"alice"}, "b": {"bob"}}


def ask(server, **settings):
    return look_up(LdapSource(**server.settings(**settings)), ["a", "b"])


def cause(server, **settings):
    """The one line with which every group failed."""
    found = ask(server, **settings)
    assert not found.members
    assert found.failures["a"] == found.failures["b"]
    assert "\n" not in found.failures["a"]
    assert PASSWORD not in repr(found)
    return found.failures["a"]


@pytest.mark.parametrize("uri", ["uri", "tls_uri"])
def test_only_a_trusted_certificate_gets_the_password(slapd, tmp_path, uri):
    server = slapd(ENTRIES)
    for ca_file in (None, certificate(tmp_path, "other")):
        assert "certificate" in cause(server, uri=getattr(server, uri), ca_file=ca_file)
    assert " BIND " not in server.log()
    assert ask(server, uri=getattr(server, uri)).members == MEMBERS
    assert "TLS established" in server.log()


def test_a_trusted_certificate_of_another_host_is_refused(slapd):
    server = slapd(ENTRIES, certified="127.0.0.9")
    assert "certificate" in cause(server)
    assert " BIND " not in server.log()


def test_a_server_without_tls_is_used_only_when_the_settings_say_so(slapd):
    server = slapd(ENTRIES, certified=None)
    assert "cannot connect" in cause(server)
    assert " BIND " not in server.log()
    assert ask(server, tls="false").members == MEMBERS


def test_the_system_chooses_whom_to_trust_but_cannot_turn_the_check_off(slapd):
    server = slapd(ENTRIES)
    script = (
        "from sacctsync.groups.lookup import look_up; from sacctsync.config.group_settings import LdapSource;"
        f"print(*look_up(LdapSource(**{server.settings(ca_file=None)}), ['a']).members)"
    )

    def found(**env):
        return subprocess.check_output([sys.executable, "-c", script], env=os.environ | env, text=True).split()

    assert found(LDAPTLS_CACERT=str(server.certificate)) == ["a"]
    assert found(LDAPTLS_REQCERT="never") == []


def test_a_unix_socket_needs_no_tls(slapd, tmp_path_factory):
    uri = "ldapi://" + quote(str(tmp_path_factory.mktemp("s") / "s"), safe="")
    assert ask(slapd(ENTRIES, also_listen=uri), uri=uri).members == MEMBERS


def test_the_password_can_be_a_systemd_credential(slapd, monkeypatch):
    server = slapd(ENTRIES)
    settings = {"password_file": None, "password_credential": "password"}
    monkeypatch.delenv("CREDENTIALS_DIRECTORY", raising=False)
    with pytest.raises(SyncError, match="LoadCredential"):
        ask(server, **settings)
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(server.folder))
    assert ask(server, **settings).members == MEMBERS


def test_unusable_password_and_certificate_files_are_errors(slapd, tmp_path):
    server = slapd(ENTRIES)
    (tmp_path / "empty").write_text("\n")
    with pytest.raises(SyncError, match="is empty"):
        ask(server, password_file=tmp_path / "empty")
    for key in ("password_file", "ca_file"):
        with pytest.raises(SyncError, match="missing: No such file"):
            ask(server, **{key: tmp_path / "missing"})


def test_a_wrong_password_is_not_repeated(slapd, tmp_path):
    (tmp_path / "wrong").write_text(PASSWORD + "!")
    assert "cannot bind as cn=reader" in cause(slapd(ENTRIES), password_file=tmp_path / "wrong")


def test_a_result_cut_short_is_a_failure(slapd):
    server = slapd([*ENTRIES, *(user(f"u{n}", gid=1) for n in range(SIZE_LIMIT + 100))], paged_total=SIZE_LIMIT)
    assert "cut short" in cause(server, page_size=100)


def test_a_referral_is_a_failure(slapd):
    dn = f"ou=remote,{PEOPLE}"
    server = slapd(
        [*ENTRIES, {"dn": dn, "objectClass": ["referral", "extensibleObject"], "ref": f"ldap://127.0.0.1:1/{dn}"}]
    )
    assert "referrals are not followed" in cause(server, user_base=PEOPLE)
    assert "Referral" in cause(server, group_base=dn)


@pytest.mark.parametrize(
    ("access", "words"),
    [
        (f'access to dn.children="{PEOPLE}" by * none', "shows no users"),
        ("access to attrs=uid by * search", "does not let uid"),
    ],
)
def test_a_lost_right_to_read_users_is_a_failure(slapd, access, words):
    assert words in cause(slapd(ENTRIES, access=access))


def test_wrong_bases_filters_and_anonymous_access_are_failures(slapd):
    server = slapd(ENTRIES)
    assert "No such object" in cause(server, user_base=f"ou=typo,{BASE}")
    assert "Bad search filter" in cause(server, user_filter="((uid=*)")
    assert "Insufficient access" in cause(server, bind_dn=None, password_file=None)


@pytest.mark.parametrize(("uri", "tls"), [("uri", "true"), ("uri", "false"), ("tls_uri", "true")])
def test_a_server_that_hangs_is_given_up(slapd, uri, tls):
    server = slapd(ENTRIES)
    server.freeze()
    assert "gave no answer in 1 s" in cause(server, uri=getattr(server, uri), tls=tls, timeout="1s")


def test_the_next_server_is_tried(slapd):
    down, up = slapd(ENTRIES), slapd(ENTRIES)
    down.stop()
    found = ask(up, uri=[down.uri, up.uri])
    assert found.members == MEMBERS
    assert down.uri in found.warnings[0]
    up.stop()
    assert cause(up, uri=[down.uri, up.uri]).count("Can't contact") == 2


def test_without_python_ldap_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "ldap", None)
    with pytest.raises(SyncError, match="install sacctsync with its ldap extra"):
        look_up(LdapSource(uri="ldap://127.0.0.1:1", base=BASE), ["a"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"uri": "ldap.example.org"}, "expected ldap://"),
        ({"uri": "ldap://me:secret@example.org"}, "expected ldap://"),
        ({"base": "example.org"}, "distinguished name"),
        ({"bind_dn": "cn=x"}, "needs either"),
        ({"password_file": "x"}, "needs bind_dn"),
        ({"user_attribute": "uid)(cn"}, "name of an attribute"),
        ({"user_filter": "uid=*"}, "parentheses"),
        ({"timeout": "0"}, "from 1s"),
        ({"page_size": "0"}, "at least one"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(ValidationError, match=words):
        LdapSource(**{"uri": "ldap://127.0.0.1:1", "base": BASE, **settings})
