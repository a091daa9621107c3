"""A user who names no file is not stopped by files that are not for them."""

import os
from contextlib import contextmanager

import pytest

from sacctsync.errors import SyncError
from sacctsync.run.inputs import SETTINGS_FILE, Inputs


@contextmanager
def without_root():
    user = os.geteuid()
    os.seteuid(user or 1)
    try:
        yield
    finally:
        os.seteuid(user)


@pytest.mark.parametrize("private", [".", "sacctsync.yaml", "accounts.yaml"])
def test_unreadable_files_count_as_none_unless_they_are_named(tmp_path, monkeypatch, private):
    (tmp_path / "sacctsync.yaml").write_text("accounts: accounts.yaml\n")
    (tmp_path / "accounts.yaml").write_text("physics: {}\n")
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    assert Inputs().without_unreadable_files().optional_site()
    (tmp_path / private).chmod(0)
    with without_root():
        inputs = Inputs().without_unreadable_files()
        assert (inputs.optional_site(), inputs.settings().clusters) == (None, ())
        with pytest.raises(SyncError, match="ermission denied"):
            Inputs(config=SETTINGS_FILE).without_unreadable_files().optional_site()
    (tmp_path / private).chmod(0o700)
