import pytest

from tests.why.asking import EAGER


@pytest.fixture
def lab(lab_with):
    return lab_with(EAGER)
