"""Templates, files of members, and `accounts` as a list."""

import pytest

TEMPLATES = """
    small:
      share: 5
      maxjobs: 1
      grptres: {cpu: 8, mem: 1G}
      members: {maxjobs: 2, maxwall: 60}
      beta: {share: 7, maxjobs: 3}
    big: {fairshare: 50, members: {maxjobs: 20}}
"""


def test_a_later_template_wins_and_the_account_wins_over_all(shown, templates):
    templates(TEMPLATES)
    found = shown("a: {template: [small, big]}\nb: {template: [big, Small]}\nc: {template: small, grptres: {cpu: 1}}")
    assert (found["a"]["share"], found["a"]["maxjobs"]) == (50, 1)
    assert found["a"]["members"] == {"maxjobs": 20, "maxwall": 60}
    assert (found["b"]["share"], found["b"]["members"]["maxjobs"]) == (5, 2)
    assert found["c"]["grptres"] == {"cpu": 1}


def test_overrides_merge_by_field_and_leave_the_template_as_it_is(shown, templates):
    templates(TEMPLATES)
    found = shown("a: {template: small, beta: {share: 9}}\nb: {template: small}", "beta")
    assert [(found[name]["share"], found[name]["maxjobs"]) for name in "ab"] == [(9, 3), (7, 3)]


def test_show_names_the_templates_line(files, offline, templates):
    templates(TEMPLATES)
    files.accounts("a: {template: [small, big]}")
    lines = {line.split()[0]: line for line in offline("show", "a", "--cluster", "alpha").stdout.splitlines()}
    assert "# templates.yaml:7" in lines["share"]
    assert "# templates.yaml:3" in lines["maxjobs"]


@pytest.mark.parametrize(
    ("text", "accounts", "error"),
    [
        ("small:", "a:\n  template: smal", "accounts.yaml:2: template: there is no template 'smal'; did you mean"),
        ("unused:\n  maxwal: 5", "a:", "templates.yaml:2: unknown key 'maxwal'"),
        ("t:\n  share: x", "a: {template: t}", "templates.yaml:2: share: 'x' is not a whole number"),
        ("t:\n  template: t", "a: {template: t}", "templates.yaml:2: template: only an account can have it"),
        ("t:\n  share: '{n}'", "a: {template: t}", "templates.yaml:2: share: '{n}' is not a whole number"),
    ],
)
def test_a_wrong_template_is_told_with_its_line(refused, templates, text, accounts, error):
    templates(text)
    assert error in refused(accounts)


def test_accounts_is_a_list_of_files_and_folders(files, shown, refused):
    files.settings(accounts=["accounts.yaml", "labs", "labs/one.yaml"])
    files.write("labs/one.yaml", "one: {parent: top}")
    files.write("labs/deep/two.yml", "two: {parent: one, users_file: two.txt}")
    files.write("labs/deep/two.txt", "alice")
    found = shown("top: {share: 2}")
    assert (list(found), list(found["two"]["users"])) == (["one", "top", "two"], ["alice"])
    assert "labs/one.yaml:1: 'one' is a duplicate of 'one' at accounts.yaml:2" in refused("top:\none:")
    files.settings(accounts=["accounts.yaml", "gone"])
    assert "gone: cannot read it" in refused("top:")


@pytest.mark.parametrize(
    "saved",
    [
        b"alice\nbob\n",
        b"\xef\xbb\xbfalice\r\nbob",
        b"# the class\n\n  Alice\t# auditor\nbob\nalice\n",
    ],
)
def test_a_users_file_adds_members_under_the_accounts_limits(files, shown, saved):
    (files.folder / "class.txt").write_bytes(saved)
    found = shown("a: {users_file: class.txt, members: {maxjobs: 2}, users: {bob: {maxjobs: 9}, pi: }}")
    assert found["a"]["users"] == {"alice": {"maxjobs": 2}, "bob": {"maxjobs": 9}, "pi": {"maxjobs": 2}}


@pytest.mark.parametrize(
    ("saved", "error"),
    [
        (None, "accounts.yaml:2: users_file: class.txt: cannot read it"),
        (b"alice\nbob: {maxjobs: 99}\n", "class.txt:2: expected one login name"),
        (b"alice, bob\n", "class.txt:1: expected one login name"),
        (b"alice\n-x\n", "class.txt:2: '-x' is not a name"),
        (b"alice\n# Ren\xe9\n", "class.txt:2: this is not UTF-8"),
        ("alice".encode("utf-16"), "class.txt:1: this is not UTF-8"),
        pytest.param(b"a\n" * (2**21 + 1), "larger than 4 MiB", id="too large"),
    ],
)
def test_a_users_file_can_say_nothing_else(files, refused, saved, error):
    if saved:
        (files.folder / "class.txt").write_bytes(saved)
    assert error in refused("a:\n  users_file: class.txt")
