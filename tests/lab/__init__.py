import pytest

pytest.register_assert_rewrite("tests.lab.database", "tests.lab.random_sites")
