import json

import pytest


@pytest.fixture
def shown(files, offline):
    """Writes the accounts file, and returns what `show` says of the accounts on a cluster."""

    def shown(accounts, cluster="*"):
        files.accounts(accounts)
        return json.loads(offline("show", "--format", "json").stdout)[cluster]

    return shown


@pytest.fixture
def refused(files, offline):
    """Writes the accounts file, and returns the errors of `validate`."""

    def refused(accounts):
        files.accounts(accounts)
        return offline("validate", code=1).stderr

    return refused


@pytest.fixture
def templates(files):
    files.settings(templates="templates.yaml")
    return lambda text: files.write("templates.yaml", text)
