import pytest

from tests.daemon.running import Daemon, Gate, Repository


@pytest.fixture
def start():
    """Starts the daemon on a site."""
    daemons = []

    def start(site, *words):
        daemons.append(Daemon(site, *words))
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.close()


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path)


@pytest.fixture
def gate(site):
    gate = Gate(site)
    yield gate
    gate.open()
