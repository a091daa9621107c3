import pytest

from sacctsync.config import side_files
from sacctsync.config.group_settings import FileSource
from sacctsync.groups.lookup import look_up


@pytest.fixture(autouse=True)
def no_wait(monkeypatch):
    monkeypatch.setattr(side_files, "QUIET_SECONDS", 0)


@pytest.fixture
def ask(tmp_path):
    def ask(content, *names, **options):
        (tmp_path / "group").write_bytes(content if isinstance(content, bytes) else content.encode())
        return look_up(FileSource(path=str(tmp_path / "group")), names, **options)

    return ask


@pytest.mark.parametrize(
    "content",
    [
        "lab:x:1:alice,Bob\nnone:x:2:\n",
        "\ufefflab:x:1:alice,Bob\r\nnone:x:2:\r\n",
        "lab:x:1:alice,Bob\rnone:x:2:",
        "# who: is: who\n\n  lab : x : 1 : alice , Bob,  # since May\n\t\nnone:::",
        "lab:x:1:alice\nnone:x:2:\nlab:x:1:Bob,alice\n",
        "# Zürich\nlab:x:1:alice,Bob\nnone:x:2:\n".encode("latin-1"),
    ],
)
def test_a_file_as_people_save_it(ask, content):
    found = ask(content, "lab", "none")
    assert (found.members, found.failures, found.warnings) == ({"lab": {"alice", "Bob"}, "none": set()}, {}, ())


@pytest.mark.parametrize("line", ["lab:x:1", "carol,dave", "lab:x:carol:", "lab:x:1:a:b", ":x:1:a", "lab:x:1:a\0\0"])
def test_a_broken_line_fails_every_group(ask, tmp_path, line):
    found = ask(f"lab:x:1:alice,\n{line}\nother:x:2:bob\n", "lab", "other")
    assert not found.members
    assert found.failures["lab"] == found.failures["other"]
    assert found.failures["lab"].startswith(f"{tmp_path}/group:2: ")


def test_a_file_that_is_still_being_written_fails_every_group(ask, tmp_path, monkeypatch):
    monkeypatch.setattr(side_files.time, "sleep", lambda _: (tmp_path / "group").write_text("lab:x:1:alice,bob\n"))
    found = ask("lab:x:1:alice", "lab")
    assert (found.members, found.failures) == ({}, {"lab": f"{tmp_path}/group is still being written"})


def test_a_huge_file_is_refused_without_being_read(tmp_path):
    with (tmp_path / "group").open("wb") as sparse:
        sparse.truncate(2**40)
    assert look_up(FileSource(path=str(tmp_path / "group")), ["lab"]).failures["lab"].endswith("larger than 64 MiB")


def test_utf16_is_refused(ask):
    assert "group:1: " in ask("lab:x:1:alice\n".encode("utf-16"), "lab").failures["lab"]


def test_an_unreadable_file_fails_every_group(tmp_path):
    found = look_up(FileSource(path=str(tmp_path / "gone")), ["a", "b"], discover=True)
    assert found.failures == dict.fromkeys("ab", f"cannot read {tmp_path}/gone: No such file or directory")
    assert "no groups were discovered" in found.warnings[0]


def test_a_group_is_looked_up_as_written_then_in_lower_case(ask):
    found = ask("Lab:x:1:alice\nlab:x:2:bob\n", "Lab", "LAB", "labs")
    assert found.members == {"Lab": {"alice"}, "LAB": {"bob"}}
    assert found.failures["labs"].endswith("did you mean 'lab'?")


def test_a_name_that_slurm_cannot_carry_is_skipped(ask):
    found = ask("lab:x:1:alice,alice maxjobs=1,-i,no body,josé\n", "lab", known_users=["alice"])
    assert found.members == {"lab": {"alice"}}
    assert len(found.warnings) == 4


@pytest.mark.parametrize("members", ["Alice bob", "carol,alice;bob", "alice\tbob", "alice;"])
def test_a_missing_comma_makes_no_one_a_leaver(ask, members):
    found = ask(f"other:x:2:dave\nlab:x:1:{members}\n", "lab", "other", known_users=["alice"])
    assert found.members == {"other": {"dave"}}
    assert "group:2: put commas between" in found.failures["lab"]


def test_discovery_adds_the_other_groups(ask):
    assert ask("a:x:1:alice\nb:x:2:bob\n", "A", discover=True).members == {"A": {"alice"}, "b": {"bob"}}


def test_a_broken_line_of_a_million_spaces_is_refused(files):
    files.accounts("lab: {groups: [lab]}")
    files.write("group", "lab:x:" + " " * 1_000_000 + "alice")
    assert "group:1: expected NAME" in files.run("show", "--user", "alice").stderr
