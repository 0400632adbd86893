import pytest


@pytest.fixture(autouse=True)
def scratch_folder(scratch_folder):
    """Every test here has one."""
