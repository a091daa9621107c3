import shutil
import tempfile

import pytest

from tests.lab.slurm import Lab


@pytest.fixture
def lab_with(labs, version):
    """Starts a lab of the test's own, with more lines in slurm.conf."""
    home = tempfile.mkdtemp(prefix="sacctsync-lab-", dir="/var/tmp")

    def start(conf):
        lab = Lab(version, home, conf)
        lab.up()
        return lab

    yield start
    Lab(version, home).down()
    shutil.rmtree(home)
