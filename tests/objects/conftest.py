import pytest

from tests.lab.site import Site


@pytest.fixture
def keyed_lab(lab_with):
    """A Slurm that refuses a job without a valid WCKey."""
    return lab_with("AccountingStorageEnforce=associations,limits,qos,wckeys\nTrackWCKey=yes", "TrackWCKey=yes")


@pytest.fixture
def keyed_site(tmp_path, keyed_lab):
    return Site(tmp_path, keyed_lab)
