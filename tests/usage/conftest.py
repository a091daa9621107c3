import pytest

from tests.usage.asking import Asking


@pytest.fixture
def asking(site, lab):
    asking = Asking(site)
    yield asking
    if not lab.spoiled:
        asking.rows.clear()
