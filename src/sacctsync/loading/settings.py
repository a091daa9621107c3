"""Loads the settings, which say where the other files are."""

from pathlib import Path

from sacctsync.config.base import Reading, check
from sacctsync.config.document import read_document
from sacctsync.config.settings import Settings
from sacctsync.errors import FileError, Problem

ACCOUNTS_FILE = "accounts.yaml"


def read_settings(path: Path | None, problems: list[Problem]) -> Settings:
    """The settings. What is wrong with them is left out, and added to `problems`."""
    settings = Settings()
    if path:
        node = read_document(path, problems)
        if node is None:
            raise FileError(problems)
        settings = check(Settings, node, node.place, Reading(folder=path.parent, problems=problems))
    accounts = settings.accounts or ((path.parent if path else Path()) / ACCOUNTS_FILE,)
    return settings.model_copy(update={"accounts": accounts})
