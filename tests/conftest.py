import os
import shutil
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from sacctsync.cli import main
from tests.daemon.running import Chat
from tests.lab.people import People
from tests.lab.site import Site
from tests.lab.slurm import INSTALLED, NEWEST, SLURMS, Lab, why_no_lab, within

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


# Whatever starts Slurm, slapd or a namespace depends on one of these fixtures.
_SYSTEM_FIXTURES = {"labs", "slapd", "nss_module"}


def pytest_itemcollected(item):
    if not _SYSTEM_FIXTURES.isdisjoint(item.fixturenames):
        item.add_marker("system")


def pytest_generate_tests(metafunc):
    if "version" in metafunc.fixturenames:
        chosen = metafunc.definition.get_closest_marker("versions")
        everywhere = chosen or INSTALLED or metafunc.definition.get_closest_marker("all_versions")
        bounds = chosen.kwargs if chosen else {}
        metafunc.parametrize("version", [name for name in SLURMS if within(name, **bounds)] if everywhere else [NEWEST])


def pytest_collection_modifyitems(config, items):
    """A test for releases that are not among the labs is left out, since a skip would fail in CI."""
    absent = [
        item for item in items if "version" in item.fixturenames and item.callspec.params["version"] not in SLURMS
    ]
    config.hook.pytest_deselected(items=absent)
    items[:] = [item for item in items if item not in absent]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"a skip is a failure in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def lock_of_its_own():
    """Each test process is a host to itself, so that runs on different labs do not wait for one another."""
    with tempfile.TemporaryDirectory(prefix="sacctsync-locks-") as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o1777)
        patch.setenv("SACCTSYNC_LOCK_DIR", folder)
        yield


@pytest.fixture(scope="session")
def labs():
    """This process's lab of each version. One is started when a test first needs it."""
    if reason := why_no_lab():
        pytest.skip(reason)
    home = tempfile.mkdtemp(prefix="sacctsync-lab-", dir="/var/tmp")
    labs = {version: Lab(version, home) for version in SLURMS}
    yield labs
    for lab in labs.values():
        lab.down()
    shutil.rmtree(home)


@pytest.fixture
def lab(labs, version):
    """Real Slurm with two empty clusters. Set `lab.spoiled` after changing more than accounts, users and QOS."""
    labs[version].reset()
    return labs[version]


@pytest.fixture
def lab_with(labs, version):
    """Starts a lab of the test's own, with more lines in slurm.conf or slurmdbd.conf."""
    home = tempfile.mkdtemp(prefix="sacctsync-lab-", dir="/var/tmp")

    def start(conf="", dbd_conf=""):
        lab = Lab(version, home, conf, dbd_conf)
        lab.up()
        return lab

    yield start
    Lab(version, home).down()
    shutil.rmtree(home)


@pytest.fixture
def site(tmp_path, lab):
    return Site(tmp_path, lab)


@pytest.fixture
def people(site, lab):
    return People(site, lab)


@pytest.fixture
def files(tmp_path):
    """A site without Slurm."""
    return Site(tmp_path)


@pytest.fixture
def offline(files, capsys, monkeypatch):
    """Runs a command in this process, in the folder of `files`: `offline("validate", code=1).stderr`."""
    monkeypatch.chdir(files.folder)

    def run(*words, code=0):
        actual = main.run([str(word) for word in words])
        stdout, stderr = capsys.readouterr()
        assert actual == code, stdout + stderr
        return SimpleNamespace(stdout=stdout, stderr=stderr)

    return run


@pytest.fixture
def chat(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    server = Chat()
    yield server
    server.close()
