import subprocess
import sys
from pathlib import Path

import pytest

from sacctsync import __version__
from sacctsync.cli.main import COMMANDS


@pytest.mark.parametrize("command", [command.name for command in COMMANDS])
def test_each_command_has_an_example(offline, command):
    assert f"sacctsync {command}" in offline(command, "--help").stdout.partition("Example")[2]


def test_an_option_before_the_command_is_told_where_it_goes(offline):
    assert "sacctsync COMMAND -c" in offline("-c", "sacctsync.yaml", "plan", code=64).stderr
    assert "COMMAND --hepl" not in offline("--hepl", code=64).stderr


def test_outside_a_site_the_error_says_how_to_get_one(files, offline):
    (files.folder / "sacctsync.yaml").unlink()
    said = offline("validate", code=1).stderr
    assert "with -c" in said
    assert "sacctsync import" in said


def test_version(offline):
    assert offline("--version").stdout == f"sacctsync {__version__}\n"


def test_help_imports_nothing_heavy(files):
    imported = files.bare("--help", env={**files.env, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "click" in imported
    assert [
        name for name in ("pydantic", "yaml", "structlog", "rich", "apscheduler", "cronsim") if name in imported
    ] == []


def test_the_shell_completes_commands_and_options(files):
    def completions(*words):
        env = {"_SACCTSYNC_COMPLETE": "bash_complete", "COMP_WORDS": " ".join(("sacctsync", *words))}
        env["COMP_CWORD"] = str(len(words))
        program = Path(sys.executable).with_name("sacctsync")
        return subprocess.run([program], env=files.env | env, capture_output=True, text=True, check=True).stdout

    assert completions("pl") == "plain,plan\n"
    assert completions("apply", "--dry") == "plain,--dry-run\n"
