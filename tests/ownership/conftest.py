import pytest

from tests.lab.job_rows import JobRows
from tests.lab.site import Site
from tests.upgrade.marked_site import CONF, set_default_times


@pytest.fixture
def job_rows(lab):
    rows = JobRows(lab)
    yield rows
    rows.clear()


@pytest.fixture
def safe_site(lab_with, tmp_path):
    """On a cluster where an allocation steers grptresmins."""
    lab = lab_with(CONF["with_safe"])
    set_default_times(lab)
    return Site(tmp_path, lab)
