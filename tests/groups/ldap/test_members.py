"""Who is in a group, asked of a real slapd."""

import re

import pytest

from sacctsync.config.group_settings import LdapSource
from sacctsync.groups.lookup import look_up
from tests.lab.ldap import BASE, GROUPS, PEOPLE, SIZE_LIMIT, group_dn, group_of_names, posix_group, user, user_dn

TRIO = [user("alice"), user("bob"), user("carol")]


def ask(server, *names, discover=False, **settings):
    return look_up(LdapSource(**server.settings(**settings)), names, discover=discover)


def test_the_three_kinds_of_group(slapd):
    unique = {"dn": group_dn("unique"), "objectClass": "groupOfUniqueNames", "cn": "unique"}
    server = slapd(
        [
            *TRIO,
            posix_group("posix", 1, ["alice", "elsewhere"]),
            group_of_names("names", user_dn("bob"), "UID=Carol, OU=People, DC=example, DC=org"),
            {**unique, "uniqueMember": [user_dn("alice"), user_dn("bob") + "#'0101'B"]},
            group_of_names("empty", ""),
        ]
    )
    found = ask(server, "posix", "names", "unique", "empty")
    assert found.members == {
        "posix": {"alice", "elsewhere"},
        "names": {"bob", "carol"},
        "unique": {"alice", "bob"},
        "empty": set(),
    }
    assert not found.failures
    assert not found.warnings


def test_nested_groups_with_a_cycle(slapd):
    server = slapd(
        [
            *TRIO,
            group_of_names("top", user_dn("alice"), group_dn("middle"), group_dn("top")),
            group_of_names("middle", user_dn("bob"), group_dn("top"), group_dn("bottom")),
            posix_group("bottom", 1, ["carol"]),
        ]
    )
    assert ask(server, "top").members == {"top": {"alice", "bob", "carol"}}
    assert ask(server, "middle", "bottom").members == {"middle": {"alice", "bob", "carol"}, "bottom": {"carol"}}
    assert ask(server, "top", nested="false").members == {"top": {"alice"}}


def test_primary_and_secondary_groups_both_count(slapd):
    server = slapd([user("u1", gid=1), posix_group("a", 1), posix_group("b", 2, ["u1"])])
    assert ask(server, "a", "b").members == {"a": {"u1"}, "b": {"u1"}}
    assert ask(server, "a", "b", primary_groups="false").members == {"a": set(), "b": {"u1"}}


def test_names_match_in_any_case_and_members_keep_their_spelling(slapd):
    server = slapd([user("UserOne", gid=1, uid=["alias", "UserOne"]), posix_group("HPC-Lab", 1)])
    found = ask(server, "hpc-lab", "Hpc-LAB", "hpc-lap")
    assert found.members == {"hpc-lab": {"UserOne"}, "Hpc-LAB": {"UserOne"}}
    assert found.failures["hpc-lap"].startswith(f"not found in LDAP under {BASE}; did you mean")


def test_names_stay_text_in_filters(slapd):
    odd = "lab (a*), \\é"
    odd_dn = f"cn=lab (a*)\\, \\\\é,{GROUPS}"
    server = slapd([*TRIO, posix_group(odd, 1, ["alice"], dn=odd_dn), group_of_names("outer", odd_dn)])
    found = ask(server, odd, "outer", "*", "outer)(cn=*")
    assert found.members == {odd: {"alice"}, "outer": {"alice"}}
    assert set(found.failures) == {"*", "outer)(cn=*"}


def test_members_that_slurm_cannot_carry_or_that_are_gone_are_skipped(slapd):
    server = slapd(
        [*TRIO, group_of_names("lab", user_dn("bob"), user_dn("gone"), memberUid=["a,b", "x\nexit", " u1 "])]
    )
    found = ask(server, "lab")
    assert found.members == {"lab": {"bob", "u1"}}
    for warning, name in zip(found.warnings, ("a,b", "x\nexit", user_dn("gone")), strict=True):
        assert repr(name) in warning


def test_user_filter_applies_to_every_way_of_being_a_member(slapd):
    locked = [user(name, gid, loginShell="/bin/false") for name, gid in (("x1", 1), ("x2", 9), ("x3", 9))]
    lab = group_of_names("lab", user_dn("alice"), user_dn("x2"), memberUid=["bob", "x3"], gidNumber=1)
    server = slapd([*TRIO, *locked, lab])
    assert ask(server, "lab").members == {"lab": {"alice", "bob", "x1", "x2", "x3"}}
    found = ask(server, "lab", user_filter="(!(loginShell=/bin/false))")
    assert (found.members, found.warnings) == ({"lab": {"alice", "bob"}}, ())


def test_other_attributes_can_hold_the_names(slapd):
    server = slapd([user("e123", description="alice"), group_of_names("g1", user_dn("e123"), description="lab")])
    found = ask(server, "lab", user_attribute="DESCRIPTION", group_attribute="description")
    assert found.members == {"lab": {"alice"}}


def test_two_groups_of_one_name_are_not_guessed_between(slapd):
    server = slapd([*TRIO, posix_group("lab", 1, ["alice"]), posix_group("lab", 2, ["bob"], dn=f"cn=lab,{PEOPLE}")])
    assert "is shared by" in ask(server, "lab").failures["lab"]
    assert ask(server, "lab", group_base=GROUPS).members == {"lab": {"alice"}}


def test_discovery_gives_each_group_once(slapd):
    server = slapd([*TRIO, posix_group("Lab", 1, ["alice"]), group_of_names("Other", user_dn("bob"))])
    assert ask(server, "LAB", discover=True).members == {"LAB": {"alice"}, "Other": {"bob"}}


def test_more_users_and_groups_than_the_size_limit(slapd):
    names = [f"u{n}" for n in range(2 * SIZE_LIMIT + 200)]
    own = {f"g{n}": {name} for n, name in enumerate(names)}
    entries = [entry for n, name in enumerate(names) for entry in (user(name, gid=n), posix_group(f"g{n}", n))]
    server = slapd([*entries, group_of_names("all", *map(user_dn, names))])
    assert ask(server, "all", *own).members == {"all": set(names), **own}


def test_the_number_of_searches_does_not_depend_on_the_users(slapd):
    def searches(count):
        names = [f"u{n}" for n in range(count)]
        inner = group_of_names("inner", *map(user_dn, names))
        server = slapd([*map(user, names), inner, group_of_names("outer", group_dn("inner"))])
        assert ask(server, "outer").members == {"outer": set(names)}
        return server.searches()

    assert searches(2) == searches(400) == 4


def ad_user(name, primary=513, kind="user"):
    entry = {"dn": f"cn=Doe\\, {name},{PEOPLE}", "objectClass": kind, "cn": f"Doe, {name}"}
    return {**entry, "sAMAccountName": name, "primaryGroupID": primary}


def ad_group(name, rid, *members):
    sid = bytes.fromhex("010500000000000515000000" + "a1b2c3d4" * 3) + rid.to_bytes(4, "little")
    entry = {"dn": group_dn(f"The {name}"), "objectClass": "group", "cn": f"The {name}", "sAMAccountName": name}
    return {**entry, "objectSid": sid, "member": [member["dn"] for member in members]}


def test_active_directory_classes_and_primary_groups(slapd):
    alice, bob, host = ad_user("Alice"), ad_user("bob", 70000), ad_user("host$", 70000, "computer")
    inner = ad_group("inner", 1200, alice)
    partitions = [
        {"dn": dn, "objectClass": ["referral", "extensibleObject"], "ref": f"ldap://127.0.0.1:1/{dn}"}
        for dn in (f"DC=DomainDnsZones,{BASE}", f"DC=ForestDnsZones,{BASE}", f"CN=Configuration,{BASE}")
    ]
    server = slapd([alice, bob, host, inner, ad_group("lab", 70000, inner), *partitions])
    assert ask(server, "lab", active_directory="true").members == {"lab": {"Alice", "bob"}}


@pytest.fixture
def in_ranges(slapd, monkeypatch):
    """slapd has no ranges, so its answers are cut up here as Active Directory documents it, three values a piece."""

    def start(count, lose_from=None):
        from sacctsync.groups.ldap.connection import Connection
        from sacctsync.groups.ldap.probe import probe

        search = Connection.search

        def ranged(self, base, condition, attributes, subtree=True):
            asked = re.fullmatch(r"member;range=(\d+)-\*", attributes[0])
            first = int(asked[1]) if asked else 0
            entries = search(self, base, condition, ["member"] if asked else attributes, subtree)
            for entry in entries:
                if len(values := entry.attributes.get("member", [])) > 3:
                    entry.attributes["member"] = []
                    last = "*" if first + 3 >= len(values) else first + 2
                    if first != lose_from:
                        entry.attributes[f"member;range={first}-{last}"] = values[first : first + 3]
            return entries

        monkeypatch.setattr(Connection, "search", ranged)
        users = [ad_user(f"u{n}") for n in range(count)]
        big = ad_group("big", 1, *users)
        server = slapd([*users, big, ad_group("outer", 2, big), ad_group("small", 3, users[0])])
        return probe(server.settings(active_directory="true"), ["big", "outer", "small"], patterns=[])

    return start


@pytest.mark.parametrize("count", [4, 6, 10])
def test_a_long_member_list_is_read_range_by_range(in_ranges, count):
    everyone = {f"u{n}" for n in range(count)}
    assert in_ranges(count).members == {"big": everyone, "outer": everyone, "small": {"u0"}}


def test_a_lost_range_fails_the_group_and_those_that_contain_it(in_ranges):
    found = in_ranges(10, lose_from=6)
    assert found.members == {"small": {"u0"}}
    assert found.failures == dict.fromkeys(
        ["big", "outer"], f"the members of {group_dn('The big')!r} were cut short after 6"
    )
