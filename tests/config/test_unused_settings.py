"""Settings that are passed over or empty are never so in silence."""

import json

import pytest

from tests.review.states import write_snapshot

WARNING = "the settings in {0} are not used; add -c {0}"


@pytest.mark.parametrize(
    "words",
    [
        ("validate",),
        ("show",),
        ("history",),
        ("plan", "--state", "snapshot.json"),
        ("status", "--state", "snapshot.json"),
    ],
    ids=lambda words: words[0],
)
def test_each_command_warns_once(files, offline, words):
    files.accounts("lab:")
    write_snapshot(files)
    assert offline(*words, "-f", "accounts.yaml").stderr.count(WARNING.format("sacctsync.yaml")) == 1
    assert offline(*words, "-f", "accounts.yaml", "-c", "sacctsync.yaml").stderr == ""


@pytest.mark.parametrize("given", ["site/accounts.yaml", "site/accounts"])
def test_settings_beside_the_accounts_count_from_any_folder(files, offline, given):
    (files.folder / "sacctsync.yaml").unlink()
    files.write("site/accounts.yaml", "lab:")
    files.write("site/accounts/a.yaml", "lab:")
    assert offline("validate", "-f", given).stderr == ""
    files.write("site/sacctsync.yaml", "exclude_users: [carol]")
    assert WARNING.format("site/sacctsync.yaml") in offline("validate", "-f", given).stderr


def test_nothing_is_written_past_the_settings_unless_that_is_asked_for(site, lab):
    site.accounts("lab: {share: 2, users: [alice, bob]}")
    site.settings(exclude_users=["bob"])
    for words in (["apply", "--yes"], ["daemon", "--once"]):
        said = site.bare(*words, "-f", "accounts.yaml", code=1).stderr
        assert "add -c sacctsync.yaml to use them, or --no-settings to run without them" in said
        assert lab.accounts() == {}
    assert "not used" not in site.bare("apply", "--yes", "-f", "accounts.yaml", "--no-settings").stderr
    assert lab.members("lab") == ["alice", "bob"]
    site.bare("plan", "--exit-code", "--no-settings")


def test_a_daemon_that_only_plans_logs_the_warning(files):
    files.accounts("lab: [")
    first = files.bare("daemon", "--once", "--dry-run", "-f", "accounts.yaml", code=1).stderr.splitlines()[0]
    assert WARNING.format("sacctsync.yaml") in json.loads(first)["event"]


def test_empty_settings_stop_what_writes_and_are_otherwise_a_warning(files):
    warning = "sacctsync.yaml is empty, so every setting has its default"
    files.write("sacctsync.yaml", "")
    files.accounts("lab:")
    for words in (["daemon"], ["daemon", "--once"], ["apply", "--yes"]):
        assert "sacctsync.yaml: it is empty; restore it" in files.run(*words, code=1, timeout=60).stderr
    assert warning in files.run("validate").stderr
