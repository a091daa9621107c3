"""for_each over groups and over the members of one."""

import pytest

PROJECTS = '"proj-{id}":\n  for_each: {group: "hpc-proj-{id}"}\n  share: 10\n'


def test_each_matching_group_gives_an_account_with_its_members(files, shown):
    files.groups({"hpc-proj-1": "alice", "HPC-Proj-Two": "bob", "hpc-proj-": "x", "old-hpc-proj-3": "x"})
    found = shown(PROJECTS + "proj-1: {generated: true, share: 50}")
    assert {name: (own["share"], own["groups"]) for name, own in found.items()} == {
        "proj-1": (50, ["hpc-proj-1"]),
        "proj-two": (10, ["hpc-proj-two"]),
    }


def test_several_placeholders_fill_a_template_and_a_generated_parent(files, shown, templates):
    templates('lab: {parent: "{dept}", description: "Lab {lab} {{new}}", groups: ["l-{dept}-{lab}", "{dept}-staff"]}')
    files.groups({"d-bio": "", "l-bio-fly-room": "alice", "bio-staff": "bob"})
    found = shown("""
        "{dept}_{lab}": {for_each: {group: "l-{dept}-{lab}"}, template: lab}
        "{dept}": {for_each: {group: "d-{dept}"}, share: 9}
    """)["bio_fly-room"]
    assert (found["parent"], found["description"]) == ("bio", "lab fly-room {new}")
    assert found["groups"] == ["bio-staff", "l-bio-fly-room"]


def test_each_admitted_member_gets_a_personal_account(files, shown):
    files.groups(users="Alice,bob,svc-backup,guest", staff="alice,bob,svc-backup")
    files.settings(require_group="staff", ignore={"users": ["svc-*"]})
    found = shown('"p_{user}": {for_each: {user_in: users}, share: 2, coordinators: "{user}"}')
    assert {name: list(own["users"]) for name, own in found.items()} == {"p_alice": ["alice"], "p_bob": ["bob"]}


@pytest.mark.parametrize(
    ("group", "keys", "cause"),
    [
        ("g-a b", "", "'a b' is not a name"),
        ("g-root", "", "root is never generated"),
        ("g-{id}", "", "'{id}' is not a name"),
        ("g-x", "maxjobs: '{id}'", "maxjobs: 'x' is not a whole number"),
        ("g-x", "parent: 'dept{id}'", "its parent 'deptx' is not declared"),
        ("g-2020", "from: 2026-01-01, until: '{id}-06-30'", "until: 2020-06-30 is before from"),
        ("g-x", "users_file: '{id}.txt'", "x.txt: cannot read it"),
        ("g-x..", "users_file: '{id}.txt'", "would lead to another folder"),
    ],
)
def test_an_odd_group_is_skipped_and_the_others_go_on(files, offline, shown, group, keys, cause):
    files.groups({group: "alice", "g-2030": "bob"})
    files.write("2030.txt", "carol")
    found = shown(f"dept2030: {{share: 2}}\n'{{id}}': {{for_each: {{group: 'g-{{id}}'}}, share: 2, {keys}}}")
    assert set(found) == {"2030", "dept2030"}
    warning = offline("show").stderr
    assert f"group {group} is skipped" in warning
    assert cause in warning


def test_a_new_group_cannot_take_over_a_declared_account(files, offline, shown):
    files.groups({"hpc-proj-1": "guest", "hpc-proj-2": "bob"})
    found = shown(PROJECTS + "proj-1: {share: 99, users: [alice]}\nproj-9: {generated: true, share: 3}")
    assert (found["proj-1"]["share"], found["proj-1"]["groups"], "proj-9" in found) == (99, [], False)
    warnings = offline("show").stderr
    assert "accounts.yaml:4: group hpc-proj-1 gives proj-1 too, but this entry wins whole" in warnings
    assert "accounts.yaml:5: proj-9 is not generated at present" in warnings


def test_one_name_from_two_generators_is_an_error_with_both_lines(files, offline):
    files.groups({"hpc-proj-1": "", "x-proj-1": ""})
    files.accounts(PROJECTS + '"{name}": {for_each: {group: "x-{name}"}}')
    error = offline("show", code=1).stderr
    assert "accounts.yaml:4: group x-proj-1 gives proj-1, and so does group hpc-proj-1 through accounts.yaml:1" in error


BAD_ENTRIES = {
    "'p{id}':\n  share: 2": "1: 'p{id}' has a placeholder, but no for_each",
    "p:\n  for_each: {user_in: g}": "1: 'p' has for_each, so its name needs a placeholder",
    "'p {user}':\n  for_each: {user_in: g}": "1: 'p {user}' can give no name",
    "'p{usr}':\n  for_each: {user_in: g}": "1: unknown placeholder {usr}; did you mean 'user'?",
    "'p{id}':\n  for_each: {group: 'g{id}'}\n  description: '{title}'": "3: unknown placeholder {title}",
    "'p{id}':\n  for_each: {group: g}": "2: group: 'g' needs placeholders",
    "'p{a}':\n  for_each: {group: 'g{a}{b}'}": "2: group: 'g{a}{b}' needs placeholders, each once and with text",
    "'p{id}':\n  for_each: {group: 'g{id}', row: a.csv}": "2: for_each: expected one of group, user_in and row",
    "'p{id}':\n  for_each:": "2: for_each: expected one of group, user_in and row",
    "'p{id}':\n  for_each: {grop: 'g{id}'}": "2: unknown key 'grop'; did you mean 'group'?",
    "'p{user}':\n  for_each: {user_in: g}\n  users: {user}": "3: users: YAML reads {user} as a mapping; write a",
    "'p{user}':\n  for_each: {user_in: g}\n  '{user}': 5": "3: '{user}' is a key, and placeholders are filled only",
    "'p{user}':\n  for_each: {user_in: g}\n  maxwal: '{user}'": "3: unknown key 'maxwal'",
    "'p{user}':\n  for_each: {user_in: g}\n  allocation: {cpu: '{user}', evry: year}": "3: unknown key 'evry'",
    "'p{user}':\n  for_each: {user_in: g}\n  allocation: {cpu: 5h}": "3: allocation: say from when use counts",
    "'p{user}':\n  for_each: {user_in: g}\n  parent: nowhere": "3: p{user}: its parent 'nowhere' is not declared",
    "'p{user}':\n  for_each: {user_in: g}\n  generated: true": "3: generated: an entry with for_each cannot have it",
    "'p{user}':\n  for_each: {user_in: g}\nq1: {generated: true}": "3: generated: no entry with for_each can make q1",
}


@pytest.mark.parametrize("accounts", BAD_ENTRIES)
def test_a_wrong_entry_is_told_without_asking_for_any_group(refused, accounts):
    assert f"accounts.yaml:{BAD_ENTRIES[accounts]}" in refused(accounts)
