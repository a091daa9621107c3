import base64
import os

import pytest

from sacctsync.config.revision import revision_of
from sacctsync.daemon.repository import fetch
from sacctsync.errors import SyncError
from sacctsync.run.inputs import Inputs
from tests.daemon.running import git


@pytest.fixture
def fetched(files):
    """Fetches with these git settings, and returns the commit and the accounts file."""

    def fetched(**source):
        path = files.settings(git={"url": "origin.git", **source}, state_dir="state")
        settings = Inputs(config=path).settings()
        fetch(settings, settings.git)
        return revision_of(settings).commit, settings.accounts[0].read_text()

    return fetched


def test_a_ref_is_a_branch_a_tag_or_a_commit(repository, fetched):
    old = repository.push({"accounts.yaml": "old:"})
    git(repository.work, "tag", "--message=One", "v1")
    new = repository.push({"accounts.yaml": "new:"})
    assert fetched() == fetched(ref="main") == (new, "new:")
    assert fetched(ref="v1") == (old, "old:")
    assert fetched(ref=new) == (new, "new:")
    with pytest.raises(SyncError, match="couldn't find remote ref nowhere"):
        fetched(ref="nowhere")


def test_a_forced_push_and_a_killed_fetch_leave_nothing_behind(files, repository, fetched):
    first = repository.push({"accounts.yaml": "one:"})
    repository.push({"accounts.yaml": "two:", "more.yaml": ""})
    fetched()
    git(repository.work, "reset", "--hard", first)
    third = repository.push({"accounts.yaml": "three:"})
    (files.folder / "state/git/new/repository").mkdir(parents=True)
    assert fetched() == fetched() == (third, "three:")
    kept = {str(path.relative_to(files.folder / "state/git")) for path in (files.folder / "state/git").rglob("*")}
    assert kept == {"files", "lock", third, f"{third}/accounts.yaml"}


def test_a_link_among_the_files_is_refused_and_one_elsewhere_is_not(files, repository, fetched):
    (repository.work / "readme").symlink_to("accounts.yaml")
    good = repository.push({"accounts.yaml": "one:"})
    assert fetched() == (good, "one:")
    (repository.work / "accounts.yaml").unlink()
    (repository.work / "accounts.yaml").symlink_to(files.folder / "group")
    repository.push({})
    with pytest.raises(SyncError, match=r"accounts\.yaml is a symbolic link"):
        fetched()
    assert (files.folder / "state/git/files/accounts.yaml").read_text() == "one:"


@pytest.mark.parametrize(("status", "words"), [(403, "403"), (None, "did not finish in 3 s")])
def test_a_password_reaches_the_server_and_nothing_else(files, fetched, chat, monkeypatch, status, words):
    chat.status = status
    monkeypatch.setenv("GIT_TRACE", str(files.folder / "state/trace"))  # every command line that git runs
    files.write("url", f"http://me:top%2Fsecret@{chat.address}/r.git\n")
    with pytest.raises(SyncError, match=words) as raised:
        fetched(url=None, url_file="url", timeout=3)
    assert chat.logins == [f"Basic {base64.b64encode(b'me:top/secret').decode()}"]
    stored = "".join(path.read_text() for path in (files.folder / "state").rglob("*") if path.is_file())
    assert chat.address in stored
    assert "secret" not in f"{raised.value}{stored}"


def test_only_the_owner_of_the_state_folder_fetches(files, fetched, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: files.folder.stat().st_uid + 1)
    with pytest.raises(SyncError, match="may fetch into it"):
        fetched()


def test_templates_members_and_exports_come_from_the_repository(files, repository, fetched):
    files.settings(templates="templates.yaml")
    repository.push(
        {
            "accounts.yaml": "'{id}': {for_each: {row: feeds/a.csv}, template: t}",
            "templates.yaml": "t: {users_file: 'members/{id}.txt'}",
            "feeds/a.csv": "id\nlab\n",
            "members/lab.txt": "alice\n",
        }
    )
    fetched()
    assert list(Inputs(config=files.folder / "sacctsync.yaml").site().tree("alpha")["lab"].users) == ["alice"]


@pytest.mark.parametrize(
    ("entry", "error"),
    [
        ("a: {users_file: ../../../local.txt}", "is outside the repository"),
        ("a: {users_file: FOLDER/local.txt}", "is outside the repository"),
        ("'{id}': {for_each: {row: FOLDER/local.txt}}", "is outside the repository"),
        ("a: {users_file: link.txt}", "link.txt: cannot read it"),
    ],
)
def test_no_path_leaves_the_repository(files, repository, fetched, entry, error):
    (repository.work / "link.txt").symlink_to(files.write("local.txt", "id\nalice\n"))
    repository.push({"accounts.yaml": entry.replace("FOLDER", str(files.folder))})
    fetched()
    with pytest.raises(SyncError, match=error):
        Inputs(config=files.folder / "sacctsync.yaml").site()
