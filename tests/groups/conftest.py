import pytest

from tests.groups.private_nss import PrivateNss, build_module, why_no_private_nss
from tests.lab.ldap import Slapd, why_no_slapd


@pytest.fixture
def slapd(tmp_path):
    """Starts a server with the given entries."""
    if reason := why_no_slapd():
        pytest.skip(reason)
    servers = []

    def start(entries, **options):
        servers.append(Slapd(tmp_path / f"slapd{len(servers)}", entries, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="session")
def nss_module(tmp_path_factory):
    if reason := why_no_private_nss():
        pytest.skip(reason)
    return build_module(tmp_path_factory.mktemp("nss"))


@pytest.fixture
def nss(tmp_path, nss_module):
    return PrivateNss(tmp_path / "nss", nss_module)
