import pytest


@pytest.fixture(params=["fast", "tick"])
def engine(request):
    return request.param
